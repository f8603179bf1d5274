"""The curve p(d) = A + B / (1 + exp(-log(d/C) / S)), fitted to many sets of means at once.

An interval needs hundreds of fits for each target and round of planes, which is too many for one call of
scipy.optimize each.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

Array = NDArray[np.float64]

PARAMETER_NAMES = ("A", "B", "C", "S")
ITERATIONS = 40
SMALLEST_PROBABILITY = 1e-30
MAX_SCALE = 20.0
# A rise steeper than the grid can resolve would fit anywhere between two dimensions.
MIN_SCALE_IN_GRID_STEPS = 0.15
# The midpoint C may lie this many e-folds outside the measured dimensions, to describe a curve's tail.
MIDPOINT_MARGIN = 6.0


@dataclass(frozen=True)
class Curves:
    """One curve a row, as A, A + B, log C and log S, whose bounds are independent of each other."""

    values: Array

    @classmethod
    def from_parameters(cls, parameters: Array) -> "Curves":
        a, b, c, s = np.atleast_2d(parameters).T
        with np.errstate(invalid="ignore", divide="ignore"):
            return cls(np.stack([a, a + b, np.log(c), np.log(s)], axis=1))

    @property
    def parameters(self) -> Array:
        """A, B, C and S."""
        floor, top, log_midpoint, log_scale = self.values.T
        return np.stack([floor, top - floor, np.exp(log_midpoint), np.exp(log_scale)], axis=1)

    def at(self, dims: Array, *, loss: bool = False) -> Array:
        return _evaluate(self.values, np.log(dims), loss)[0]

    def crossing(self, threshold: float) -> Array:
        """The d at which each curve rises through `threshold`: 0 if it lies above, infinity if below."""
        floor, top, log_midpoint, log_scale = self.values.T
        with np.errstate(all="ignore"):
            dims = np.exp(log_midpoint + np.exp(log_scale) * logit((threshold - floor) / (top - floor)))
        return np.where(top <= threshold, np.inf, np.where(floor >= threshold, 0.0, dims))


def _evaluate(values: Array, log_dims: Array, loss: bool) -> tuple[Array, Array]:
    """The curves at each dimension, and their derivatives by each of the four values."""
    floor, top, log_midpoint, log_scale = values.T[..., None]
    position = (log_dims - log_midpoint) * np.exp(-log_scale)
    rise = expit(position)
    slope = (top - floor) * rise * (1 - rise)
    probability = floor + (top - floor) * rise
    jacobian = np.stack([1 - rise, rise, -slope * np.exp(-log_scale), -slope * position], axis=-1)
    if not loss:
        return probability, jacobian
    probability = np.maximum(probability, SMALLEST_PROBABILITY)
    return -np.log(probability), -jacobian / probability[..., None]


def _first_guess(log_dims: Array, probabilities: Array) -> Array:
    floor, top = probabilities.min(axis=1), probabilities.max(axis=1)
    remaining = (top[:, None] - probabilities) / np.maximum(top - floor, 1e-12)[:, None]
    log_midpoint = log_dims[0] + np.trapezoid(remaining, log_dims, axis=1)
    scale = np.maximum(np.trapezoid(remaining * (1 - remaining), log_dims, axis=1), 0.1)
    return np.stack([floor, top, log_midpoint, np.log(scale)], axis=1)


def fit_curves(dims: Array, means: Array, *, loss: bool = False) -> Curves:
    """Least squares by Levenberg-Marquardt, one fit to each row of `means`. With `loss`, of -log p(d)."""
    log_dims, means = np.log(dims), np.atleast_2d(means)
    min_scale = MIN_SCALE_IN_GRID_STEPS * np.diff(log_dims).min(initial=1.0)
    lower = np.array([0, 0, log_dims[0] - MIDPOINT_MARGIN, np.log(min_scale)])
    upper = np.array([1, 1, log_dims[-1] + MIDPOINT_MARGIN, np.log(MAX_SCALE)])
    found = _first_guess(log_dims, np.exp(-means) if loss else means).clip(lower, upper)
    active, damping = np.arange(len(means)), np.full(len(means), 0.1)
    for _ in range(ITERATIONS):
        values, wanted = found[active], means[active]
        fitted, jacobian = _evaluate(values, log_dims, loss)
        descent = ((wanted - fitted)[:, None] @ jacobian)[:, 0]
        free = ~(((values <= lower) & (descent < 0)) | ((values >= upper) & (descent > 0)))
        jacobian = jacobian * free[:, None]
        normal = jacobian.mT @ jacobian
        normal += np.eye(4) * (damping[:, None, None] * normal + 1e-12)
        trial = (values + np.linalg.solve(normal, (descent * free)[..., None])[..., 0]).clip(lower, upper)
        before = ((wanted - fitted) ** 2).sum(axis=1)
        after = ((wanted - _evaluate(trial, log_dims, loss)[0]) ** 2).sum(axis=1)
        better = after < before
        found[active[better]] = trial[better]
        unsettled = np.abs(after - before) > 1e-6 * before + 1e-20
        active, damping = active[unsettled], np.where(better, damping / 4, damping * 8).clip(1e-9, 1e9)[unsettled]
        if len(active) == 0:
            break
    return Curves(found)


def covariance(curve: Curves, dims: Array, observations: Array, *, loss: bool = False) -> Array:
    """Of A, B, C and S, had every plane's observation (planes × dims) been an independent point."""
    fitted, jacobian = _evaluate(curve.values, np.log(dims), loss)
    _, _, c, s = curve.parameters[0]
    by_parameter = jacobian[0] @ np.array([[1, 0, 0, 0], [1, 1, 0, 0], [0, 0, 1 / c, 0], [0, 0, 0, 1 / s]])
    variance = ((observations - fitted) ** 2).sum() / max(observations.size - 4, 1)
    # Columns differ by many orders of magnitude when A is tiny, which the pseudo-inverse would take for rank loss.
    norms = np.maximum(np.linalg.norm(by_parameter, axis=0), 1e-12)
    inverse = np.linalg.pinv(by_parameter / norms, rcond=1e-6) / norms[:, None]
    return variance / len(observations) * inverse @ inverse.T
