"""What an estimator gives back, and how its interval is found."""

import math
from dataclasses import dataclass

import numpy as np

from cutplane.geometry.dimension.sample import Sample
from cutplane.geometry.points import Floats

Z_95 = 1.96
# The anchors whose neighbours show how much the terms of nearby anchors move together.
COVARIANCE_ANCHORS = 8192
# Distances whose ratio is this close to 1 are equal but for rounding.
TIE = 1e-5
TIED = "Too many neighbours are equally far away. Try a larger k."


class UndefinedError(Exception):
    """The estimator has no answer for this data. The message says why."""

    def __init__(self, status: str, reason: str) -> None:
        super().__init__(reason)
        self.status = status


@dataclass(frozen=True, eq=False)
class Fit:
    """A value with its 95% interval. `local` holds a value for each anchor, if the estimator has one."""

    value: float
    low: float
    high: float
    local: Floats | None = None


def with_error(value: float, error: float, local: Floats | None = None) -> Fit:
    """The interval is symmetric in the logarithm, since a dimension is positive."""
    if not (value > 0 and math.isfinite(value) and Z_95 * error < 10 * value):
        raise UndefinedError("fit_failed", "The data does not follow this estimator's model. Try another k.")
    factor = math.exp(Z_95 * error / value)
    return Fit(float(value), float(value / factor), float(value * factor), local)


def standard_error(sample: Sample, influence: Floats, k: int) -> float:
    """Of a statistic that moves as the mean of `influence`, which has one term an anchor.

    Anchors that are neighbours share most of their k neighbours, so their covariances are added to the variance.
    """
    centred = influence - influence.mean()
    by_point = centred
    if not sample.is_whole:
        by_point = np.zeros(len(sample.points))
        by_point[sample.anchors] = centred
    some = slice(None, None, len(centred) // COVARIANCE_ANCHORS + 1)
    shared = (centred[some] * by_point.take(sample.indices[some, :k]).sum(axis=1)).mean()
    return math.sqrt(((centred**2).mean() + max(shared, 0)) / len(centred))


def require_most(usable: np.ndarray) -> None:
    if 2 * np.count_nonzero(usable) <= len(usable):
        raise UndefinedError("tied_distances", TIED)


def mean_of(sample: Sample, local: Floats, k: int, least_error: float = 0.0) -> Fit:
    """The mean of the anchors' own estimates. Those that ties leave without one are left out."""
    usable = np.isfinite(local)
    require_most(usable)
    value = local[usable].mean()
    influence = np.where(usable, local - value, 0) / usable.mean()
    return with_error(value, max(standard_error(sample, influence, k), least_error), np.where(usable, local, np.nan))
