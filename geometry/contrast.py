"""Comparing the geometric means of a few groups of independent repeats."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri, stdtrit

TAIL = 0.025


@dataclass(frozen=True)
class Mean:
    """The mean of a group's logarithms, the variance of that mean, and the variance's degrees of freedom."""

    value: float
    variance: float
    freedom: float

    @classmethod
    def of_repeats(cls, values: ArrayLike) -> "Mean":
        logs = np.log(np.asarray(values, np.float64))
        return cls(float(logs.mean()), float(logs.var(ddof=1)) / len(logs), len(logs) - 1)

    @classmethod
    def of_one(cls, value: float, low: float, high: float) -> "Mean":
        """From a single measurement and its own 95% interval."""
        return cls(float(np.log(value)), float(np.log(high / low) / (2 * ndtri(1 - TAIL))) ** 2, np.inf)


def combined(means: Sequence[Mean], weights: ArrayLike) -> Mean:
    """A weighted sum of independent means, with Welch and Satterthwaite's degrees of freedom."""
    values, variances, freedoms = np.array([(mean.value, mean.variance, mean.freedom) for mean in means]).T
    parts = np.square(weights) * variances
    shares = parts / (parts.sum() or 1)
    return Mean(float(np.dot(weights, values)), float(parts.sum()), 1 / max((shares**2 / freedoms).sum(), 1e-9))


def contrast(means: Sequence[Mean], weights: ArrayLike) -> tuple[float, float, float]:
    """The product of the means to the powers `weights`, and its 95% interval.

    Where no repeat differs from another, nothing is known of the noise, and the interval is NaN.
    """
    total = combined(means, weights)
    reach = stdtrit(total.freedom, 1 - TAIL) * np.sqrt(total.variance) if total.variance > 1e-24 else np.nan
    return float(np.exp(total.value)), float(np.exp(total.value - reach)), float(np.exp(total.value + reach))


def doubling_weights(levels: ArrayLike) -> np.ndarray:
    """They make a contrast the factor for each doubling of the level, by least squares on logarithms."""
    centred = np.log2(levels) - np.log2(levels).mean()
    return np.asarray(centred / (centred @ centred))
