"""Calling a model on any number of rows, in batches of one shape that shrink if the device cannot hold them."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cutplane import console
from cutplane.errors import CutplaneError
from cutplane.training.runtime import Runtime


def smaller_batch(size: int) -> int:
    if size == 1:
        raise CutplaneError("The device ran out of memory on a single input. Free it, or use a larger one.") from None
    console.note(f"The device ran out of memory, so batches shrink from {size} to {size // 2}.")
    return size // 2


class Batched:
    """`function` takes and gives tuples of tensors, with one row for each input."""

    def __init__(self, runtime: Runtime, function: Callable[..., tuple[Any, ...]], size: int) -> None:
        self.runtime, self.function, self.size = runtime, runtime.compiled(function), size

    def __call__(self, *arrays: NDArray[Any]) -> list[NDArray[Any]]:
        count, done, outputs = len(arrays[0]), 0, []
        while done < count:
            # Repeating a row fills the last batch.
            rows = np.minimum(np.arange(done, done + self.size), count - 1)
            try:
                parts = self.function(*(array[rows] for array in arrays))
                outputs.append([self.runtime.ops.convert_to_numpy(part) for part in parts])
                done += self.size
            except Exception as error:
                if not self.runtime.is_out_of_memory(error):
                    raise
                self.size = smaller_batch(self.size)
        return [np.concatenate(parts)[:count] for parts in zip(*outputs, strict=True)]
