"""Projected gradient descent (Madry et al., 2018): the worst change found within a small bound."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cutplane.probes.classifier import Classifier
from cutplane.probes.robustness.scores import is_correct, valid_range
from cutplane.training.backend import HAS_GPU, Tensor, compiled, ops, value_and_gradient
from cutplane.training.examples import Examples

# The steps add up to this many bounds, which is enough to cross the ball from any start.
TRAVEL = 2.5
BATCH_VALUES = 2**22 if HAS_GPU else 2**17
MAX_BATCH = 512 if HAS_GPU else 64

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
            log_probs, gradient = self._gradients(moved[left], batch.labels[left])
            direction = np.sign(gradient) if self.norm == "linf" else gradient / _lengths(gradient)
            change = self._project(moved[left] - clean[left] + TRAVEL * self.epsilon / self.steps * direction)
            moved[left] = (clean[left] + change).clip(low[left], high[left])
            left = left[is_correct(log_probs, batch.labels[left])]
        return len(left)

    def _project(self, change: NDArray[Any]) -> NDArray[Any]:
        if self.norm == "linf":
            return change.clip(-self.epsilon, self.epsilon)
        return change * (self.epsilon / np.maximum(_lengths(change), self.epsilon))

    def _gradients(self, points: Flat, labels: NDArray[np.int64]) -> tuple[Flat, Flat]:
        size = int(np.clip(BATCH_VALUES // self.classifier.input_dim, 1, MAX_BATCH))
        # Repeating rows fills the last batch, so that one shape is compiled.
        batches = np.resize(np.arange(len(points)), (-(-len(points) // size), size))
        is_label = labels[:, None] == np.arange(self.classifier.class_count)
        outputs = [self._gradient(points[rows].astype(np.float32), is_label[rows]) for rows in batches]
        log_probs, gradient = (np.concatenate(part)[: len(points)] for part in zip(*outputs, strict=True))
        return log_probs, gradient

    @cached_property
    def _gradient(self) -> Any:
        def gradient(points: Tensor, is_label: Tensor) -> tuple[Tensor, Tensor]:
            def log_odds_of_error(at: Tensor) -> tuple[Tensor, Tensor]:
                # Its gradient points where the cross-entropy's does, but does not vanish for a confident model.
                log_probs = self.classifier.log_probs(at)
                others = ops.logsumexp(ops.where(is_label, -np.inf, log_probs), axis=1)
                return ops.sum(others) - ops.sum(ops.where(is_label, log_probs, 0)), log_probs

            return value_and_gradient(log_odds_of_error, points)

        return compiled(gradient)
