"""The ratio of two models' critical dimensions, from planes that both were searched on."""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from scipy.special import stdtr, stdtrit

from cutplane.geometry.contrast import TAIL, Mean, combined
from cutplane.geometry.critical import Measurement, Status

LEVEL = 2 * TAIL
LEAP = 0.98


class Verdict(StrEnum):
    """Of the second model against the first."""

    HIGHER = "higher"
    LOWER = "lower"
    UNDECIDED = "undecided"


@dataclass(frozen=True)
class Ratio:
    """Second over first, with its 95% interval. If a d* is off the grid there is no value, and at most one bound."""

    value: float | None
    low: float | None
    high: float | None
    p_value: float

    def verdict(self, p_value: float | None = None) -> Verdict:
        """A `p_value` that allows for other tests replaces the ratio's own."""
        if (self.p_value if p_value is None else p_value) >= LEVEL:
            return Verdict.UNDECIDED
        return Verdict.HIGHER if (self.low or 0) > 1 else Verdict.LOWER


@dataclass(frozen=True, eq=False)
class Pair:
    """Entry for entry, the two measurements are of the same planes."""

    first: Measurement
    second: Measurement

    def __post_init__(self) -> None:
        if self.first.scores.shape != self.second.scores.shape or (self.first.dims != self.second.dims).any():
            raise ValueError("A pair needs the same planes and dimensions on both sides.")
        # One seed draws one set of resamples, so each of them takes a plane for both models or for neither.
        object.__setattr__(self, "second", dataclasses.replace(self.second, seed=self.first.seed))

    def log_ratio(self, threshold: float) -> Mean:
        planes = len(self.first.scores)
        logs = np.log(self.second.crossings(threshold) / self.first.crossings(threshold))
        variance = max(float(logs[1:].var()) * planes / (planes - 1), self._unseen_variance())
        return Mean(float(logs[0]), variance, planes - 1)

    def _unseen_variance(self) -> float:
        """A score that leaps from 0 to 1 hides any shift within that step of the grid.

        Such planes may all agree by luck. The interval then keeps the width that the rule of three gives.
        """
        leaps = (np.diff(self.first.scores) > LEAP) & (np.diff(self.second.scores) > LEAP)
        return float(2 * (leaps @ np.diff(np.log(self.first.dims)) ** 2).sum() / len(leaps) ** 3)

    def standard_error(self, threshold: float) -> float:
        """Of the log ratio."""
        return math.sqrt(self.log_ratio(threshold).variance)

    def unpaired_error(self, threshold: float) -> float:
        """What the standard error would be, had each model been given planes of its own."""
        return math.hypot(self.first.standard_error(threshold), self.second.standard_error(threshold))


def _known_bounds(measurement: Measurement, threshold: float) -> tuple[bool, bool]:
    """Whether the crossing, which is held to the grid, bounds d* from below and from above. Below d = 1 counts as 1."""
    status = measurement.status(threshold)
    if status is Status.OK or (status is Status.BELOW_GRID and measurement.dims[0] == 1):
        return True, True
    return status is Status.NOT_REACHED, status is Status.BELOW_GRID


def ratio(pairs: Sequence[Pair], threshold: float) -> Ratio:
    """The geometric mean over targets, whose planes are independent of each other."""
    first_low, first_high, second_low, second_high = np.all(
        [_known_bounds(pair.first, threshold) + _known_bounds(pair.second, threshold) for pair in pairs], axis=0
    )
    has_low, has_high = second_low and first_high, second_high and first_low
    mean = combined([pair.log_ratio(threshold) for pair in pairs], np.full(len(pairs), 1 / len(pairs)))
    error = max(math.sqrt(mean.variance), 1e-9)
    reach = stdtrit(mean.freedom, 1 - TAIL) * error
    can_differ = has_low if mean.value > 0 else has_high
    return Ratio(
        math.exp(mean.value) if has_low and has_high else None,
        math.exp(mean.value - reach) if has_low else None,
        math.exp(mean.value + reach) if has_high else None,
        float(2 * stdtr(mean.freedom, -abs(mean.value) / error)) if can_differ else 1.0,
    )


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjusted so that, all together, they raise a false alarm no more often than one test does."""
    order = np.argsort(p_values)
    adjusted = np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1))
    return list(map(float, np.minimum(adjusted, 1)[np.argsort(order)]))
