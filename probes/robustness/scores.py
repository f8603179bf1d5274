"""Accuracy, clean and under Gaussian noise, and calibration."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from cutplane.probes.classifier import Classifier
from cutplane.training.data.dataset import Split
from cutplane.training.examples import Examples

CALIBRATION_BINS = 15


def valid_range(split: Split, clean: NDArray[np.float32]) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """How far each value may move. Pixels stay in [0, 1], unless they began outside. Other vectors have no limit."""
    low, high = (0, 1) if len(split.shape) == 3 or split.white == 255 else (-np.inf, np.inf)
    return np.minimum(clean, np.float32(low)), np.maximum(clean, np.float32(high))


def predict(classifier: Classifier, examples: Examples) -> NDArray[np.float32]:
    return np.concatenate([classifier.predict(batch.pixels()) for batch in examples.batches()])


def is_correct(log_probs: NDArray[np.float32], labels: NDArray[np.int64]) -> NDArray[np.bool_]:
    """An output of NaN is wrong, although its argmax is class 0."""
    return (log_probs.argmax(axis=1) == labels) & ~np.isnan(log_probs).any(axis=1)


def accuracy(classifier: Classifier, examples: Examples) -> float:
    return float(is_correct(predict(classifier, examples), examples.labels).mean())


def noise_accuracies(
    classifier: Classifier, examples: Examples, stds: Iterable[float], seed: int
) -> dict[float, float]:
    """Every level scales the same draw, so their differences are not blurred by sampling."""
    correct = dict.fromkeys(sorted(stds), 0)
    rng = np.random.default_rng(seed)
    for batch in examples.batches():
        clean = batch.pixels()
        noise, limits = rng.standard_normal(clean.shape, np.float32), valid_range(examples.split, clean)
        for std in correct:
            correct[std] += int(is_correct(classifier.predict((clean + std * noise).clip(*limits)), batch.labels).sum())
    return {std: count / len(examples) for std, count in correct.items()}


def calibration_error(log_probs: NDArray[np.float32], labels: NDArray[np.int64]) -> float:
    """The expected gap between confidence and accuracy, over equal-width bins of confidence."""
    confidence = np.exp(log_probs.max(axis=1).astype(np.float64))
    bins = np.minimum((confidence * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    return float(np.abs(np.bincount(bins, confidence - is_correct(log_probs, labels))).sum() / len(labels))
