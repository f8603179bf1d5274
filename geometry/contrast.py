"""Comparing the geometric means of a few groups of independent repeats."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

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
        return cls(float(np.log(value)), float(np.log(high / low) / (2 * stats.norm.isf(TAIL))) ** 2, np.inf)


def contrast(means: Sequence[Mean], weights: ArrayLike) -> tuple[float, float, float]:
    """The product of the means to the powers `weights`, and its 95% interval by Welch and Satterthwaite.

    Where no repeat differs from another, nothing is known of the noise, and the interval is NaN.
    """
    values, variances, freedoms = np.array([(mean.value, mean.variance, mean.freedom) for mean in means]).T
    centre, shares = float(np.dot(weights, values)), np.square(weights) * variances
    if not shares.sum() > 1e-24:
        return float(np.exp(centre)), np.nan, np.nan
    freedom = shares.sum() ** 2 / max((shares**2 / freedoms).sum(), 1e-9 * shares.sum() ** 2)
    reach = stats.t.isf(TAIL, freedom) * np.sqrt(shares.sum())
    return float(np.exp(centre)), float(np.exp(centre - reach)), float(np.exp(centre + reach))


def doubling_weights(levels: ArrayLike) -> np.ndarray:
    """They make a contrast the factor for each doubling of the level, by least squares on logarithms."""
    centred = np.log2(levels) - np.log2(levels).mean()
    return np.asarray(centred / (centred @ centred))
