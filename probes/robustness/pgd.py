"""Projected gradient descent (Madry et al., 2018): the worst change found within a small bound."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cutplane.probes.batching import Batched
from cutplane.probes.classifier import Classifier
from cutplane.probes.robustness.scores import is_correct, valid_range
from cutplane.training.examples import Examples
from cutplane.training.runtime import Tensor

# The steps add up to this many bounds, which is enough to cross the ball from any start.
TRAVEL = 2.5
# The most input values in a batch, and the most images.
BATCH_LIMITS = {"gpu": (2**22, 512), "cpu": (2**17, 64)}

Flat = NDArray[np.float32]


def _lengths(rows: Flat) -> Flat:
    return np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), np.finfo(np.float32).tiny)


@dataclass(frozen=True, eq=False)
class Attack:
    classifier: Classifier
    norm: str
    epsilon: float
    steps: int

    def accuracy(self, examples: Examples, seed: int) -> float:
        """The share of images classified correctly at the clean image, at a random start and after every step."""
        rng = np.random.default_rng(seed)
        return sum(self._survivors(batch, rng) for batch in examples.batches()) / len(examples)

    def _survivors(self, batch: Examples, rng: np.random.Generator) -> int:
        clean = batch.pixels().reshape(len(batch), -1)
        low, high = valid_range(batch.split, clean)
        moved = (clean + self._project(rng.uniform(-self.epsilon, self.epsilon, clean.shape))).clip(low, high)
        left = np.flatnonzero(is_correct(self.classifier.predict(clean), batch.labels))
        for _ in range(self.steps + 1):
            if not len(left):
                break
            is_label = batch.labels[left, None] == np.arange(self.classifier.class_count)
            log_probs, gradient = self._gradient(moved[left].astype(np.float32), is_label)
            direction = np.sign(gradient) if self.norm == "linf" else gradient / _lengths(gradient)
            change = self._project(moved[left] - clean[left] + TRAVEL * self.epsilon / self.steps * direction)
            moved[left] = (clean[left] + change).clip(low[left], high[left])
            left = left[is_correct(log_probs, batch.labels[left])]
        return len(left)

    def _project(self, change: NDArray[Any]) -> NDArray[Any]:
        if self.norm == "linf":
            return change.clip(-self.epsilon, self.epsilon)
        return change * (self.epsilon / np.maximum(_lengths(change), self.epsilon))

    @cached_property
    def _gradient(self) -> Batched:
        runtime, ops = self.classifier.runtime, self.classifier.runtime.ops

        def gradient(points: Tensor, is_label: Tensor) -> tuple[Tensor, Tensor]:
            def log_odds_of_error(at: Tensor) -> tuple[Tensor, Tensor]:
                # Its gradient points where the cross-entropy's does, but does not vanish for a confident model.
                log_probs = self.classifier.log_probs(at)
                others = ops.logsumexp(ops.where(is_label, -np.inf, log_probs), axis=1)
                return ops.sum(others) - ops.sum(ops.where(is_label, log_probs, 0)), log_probs

            return runtime.value_and_gradient(log_odds_of_error, points)

        values, most = BATCH_LIMITS["gpu" if runtime.has_gpu else "cpu"]
        return Batched(runtime, gradient, int(np.clip(values // self.classifier.input_dim, 2, most)))
