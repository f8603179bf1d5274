"""The critical dimension: where a mean curve crosses a threshold, and how sure that is."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

import numpy as np
from scipy.special import ndtri, stdtrit

from cutplane.geometry.curve import Array, Curves, covariance, fit_curves

THRESHOLDS = (25, 50, 75, 90)
RESAMPLES = 400
TAILS = (0.025, 0.975)


class Status(StrEnum):
    OK = "ok"
    BELOW_GRID = "below_grid"
    NOT_REACHED = "not_reached"
    FIT_FAILED = "fit_failed"


@dataclass(frozen=True)
class Estimate:
    """A d* with its 95% interval. Off the grid there is no value, and only the one bound that is known."""

    status: Status
    value: float | None = None
    low: float | None = None
    high: float | None = None


def _interval(value: float, resampled: Array, planes: int) -> tuple[float, float]:
    """Percentile intervals are too narrow for few planes, so each side is widened as Student's t would be."""
    widening = np.sqrt(planes / (planes - 1)) * stdtrit(planes - 1, TAILS[1]) / ndtri(TAILS[1])
    low, high = value * (np.quantile(resampled, TAILS) / value) ** widening
    return min(float(low), value), max(float(high), value)


@dataclass(frozen=True, eq=False)
class Measurement:
    """`scores` is planes × dims. With `nested`, a row is one plane; otherwise every entry is its own plane."""

    dims: Array
    scores: Array
    nested: bool
    seed: Sequence[int] = (0,)

    @cached_property
    def means(self) -> Array:
        """The mean curve, followed by those of the resamples."""
        planes, dims = self.scores.shape
        rng = np.random.default_rng(self.seed)
        counts = rng.multinomial(planes, np.full(planes, 1 / planes), (1 if self.nested else dims, RESAMPLES))
        resampled = (counts @ self.scores.T[..., None])[..., 0].T / planes
        return np.vstack([self.scores.mean(axis=0), resampled])

    @cached_property
    def curves(self) -> Curves:
        return fit_curves(self.dims, self.means)

    @property
    def curve(self) -> Curves:
        return Curves(self.curves.values[:1])

    @cached_property
    def covariance(self) -> Array:
        return covariance(self.curve, self.dims, self.scores)

    def _clip(self, dims: Array) -> Array:
        return np.clip(dims, self.dims[0], self.dims[-1])

    def crossings(self, threshold: float) -> Array:
        """d* of each curve in `means`, held to the measured range."""
        fitted = np.where(self.means.max(axis=1) < threshold, np.inf, self.curves.crossing(threshold))
        return self._clip(np.where(self.means[:, 0] >= threshold, 0, fitted))

    def status(self, threshold: float) -> Status:
        if self.means[0, 0] >= threshold:
            return Status.BELOW_GRID
        if self.means[0].max() < threshold:
            return Status.NOT_REACHED
        return Status.OK if 0 < self.curve.crossing(threshold)[0] < np.inf else Status.FIT_FAILED

    def estimate(self, threshold: float) -> Estimate:
        status, crossings = self.status(threshold), self.crossings(threshold)
        if status is Status.FIT_FAILED:
            return Estimate(status)
        value = float(crossings[0])
        low, high = self._clip(np.array(_interval(value, crossings[1:], len(self.scores)))).tolist()
        if status is Status.OK:
            return Estimate(status, value, low, high)
        return Estimate(status, high=high) if status is Status.BELOW_GRID else Estimate(status, low=low)

    def standard_error(self, threshold: float) -> float:
        """Of log d*."""
        planes = len(self.scores)
        return float(np.log(self.crossings(threshold)[1:]).std() * np.sqrt(planes / (planes - 1)))

    def covariance_interval(self, threshold: float) -> tuple[float, float] | None:
        """The paper's interval: the crossings of curves drawn from the fit's covariance."""
        if self.status(threshold) is not Status.OK:
            return None
        rng = np.random.default_rng(self.seed)
        drawn = rng.multivariate_normal(self.curve.parameters[0], self.covariance, RESAMPLES, check_valid="ignore")
        crossings = Curves.from_parameters(drawn).crossing(threshold)
        valid = crossings[(crossings > 0) & np.isfinite(crossings)]
        if len(valid) == 0:
            return None
        low, high = self._clip(np.quantile(valid, TAILS))
        return float(low), float(high)


def mean_estimate(measurements: Sequence[Measurement], threshold: float) -> Estimate:
    """The mean d* of independently measured targets. One already reached at d = 1 counts as 1.

    If any other has no value, neither has the mean: leaving the hardest targets out would flatter it.
    """
    for measurement in measurements:
        status = measurement.status(threshold)
        if status is not Status.OK and not (status is Status.BELOW_GRID and measurement.dims[0] == 1):
            return Estimate(status)
    crossings = np.mean([measurement.crossings(threshold) for measurement in measurements], axis=0)
    value = float(crossings[0])
    low, high = _interval(value, crossings[1:], min(len(measurement.scores) for measurement in measurements))
    return Estimate(Status.OK, value, max(low, 1.0), high)
