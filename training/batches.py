"""The batches of an epoch. They depend only on the seed and the epoch, which is what makes resuming exact."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from cutplane.training.augmentation import Augmentation
from cutplane.training.examples import AUGMENTATION, ORDER, Examples

BATCHES_AHEAD = 4

Item = TypeVar("Item")
Made = TypeVar("Made")
Batch = tuple[NDArray[np.float32], NDArray[np.int32]]


def prefetched(make: Callable[[Item], Made], items: Iterable[Item]) -> Iterator[Made]:
    """Like `map`, with a thread working a few items ahead."""
    with ThreadPoolExecutor(1) as pool:
        waiting: deque[Future[Made]] = deque()
        for item in items:
            waiting.append(pool.submit(make, item))
            if len(waiting) > BATCHES_AHEAD:
                yield waiting.popleft().result()
        yield from (future.result() for future in waiting)


@dataclass(frozen=True)
class Feed:
    examples: Examples
    batch_size: int
    augment: Augmentation
    seed: int

    @property
    def steps(self) -> int:
        return -(-len(self.examples) // self.batch_size)

    def epoch(self, number: int) -> Iterator[Batch]:
        """The last batch is filled up from the first, so one shape is compiled and no batch is tiny."""
        order = np.random.default_rng([self.seed, ORDER, number]).permutation(len(self.examples))
        steps = np.resize(order, (self.steps, min(self.batch_size, len(order))))

        def batch(step: int) -> Batch:
            chosen = self.examples[steps[step]]
            rng = np.random.default_rng([self.seed, AUGMENTATION, number, step])
            return self.augment(chosen.pixels(), rng), chosen.labels.astype(np.int32)

        return prefetched(batch, range(self.steps))
