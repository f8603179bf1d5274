"""Correlation across models, where the seeds of one configuration count as one point."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats

Array = NDArray[np.float64]
# Of the variables in the last axis but one, over the points in the last axis.
Statistic = Callable[[Array], Array]

MIN_POINTS = 4
LEVEL = 0.05
BATCH_VALUES = 2**21
# Up to here, comparing all pairs in one array beats a call of SciPy for each resample.
MAX_PAIRWISE_POINTS = 128
ROUNDING = 1e-9


@dataclass(frozen=True)
class Correlation:
    """With its 95% interval and two-sided p-value. There is no `value` where a variable does not vary."""

    method: str
    is_partial: bool
    value: float | None = None
    low: float | None = None
    high: float | None = None
    p_value: float | None = None

    @property
    def sign(self) -> int:
        """0 unless both the permutations and the interval rule out no correlation."""
        if self.p_value is None or self.low is None or self.high is None or self.p_value > LEVEL:
            return 0
        return (self.low > 0) - (self.high < 0)


def _unit(values: Array) -> Array:
    """Centred and of length 1. NaN if nothing but rounding is left."""
    centred = values - values.mean(axis=-1, keepdims=True)
    length = np.linalg.norm(centred, axis=-1, keepdims=True)
    return centred / np.where(length > 1e-14 * np.linalg.norm(values, axis=-1, keepdims=True), length, np.nan)


def _along(values: Array, direction: Array) -> Array:
    return np.vecdot(values, direction)[..., None] * direction


def _pearson(data: Array) -> Array:
    """Of the first two variables, with any third held fixed."""
    x, y, *held = np.moveaxis(_unit(data), -2, 0)
    for control in held:
        x, y = x - _along(x, control), y - _along(y, control)
    lengths = np.stack([np.linalg.norm(x, axis=-1), np.linalg.norm(y, axis=-1)])
    return np.asarray(np.vecdot(x, y) / np.where(lengths > ROUNDING, lengths, np.nan).prod(axis=0))


def _ranks(data: Array) -> Array:
    return np.asarray(stats.rankdata(data, axis=-1))


def _kendall(data: Array) -> Array:
    if data.shape[-1] > MAX_PAIRWISE_POINTS:
        return np.asarray(stats.kendalltau(data[..., 0, :], data[..., 1, :], axis=-1).statistic)
    first, second = np.triu_indices(data.shape[-1], 1)
    x, y = np.moveaxis(np.sign(data[..., first] - data[..., second]), -2, 0)
    untied = np.vecdot(x, x) * np.vecdot(y, y)
    return np.asarray(np.vecdot(x, y) / np.sqrt(np.where(untied > 0, untied, np.nan)))


@dataclass(frozen=True)
class Method:
    """Fisher's z of the statistic has a variance of `spread` / (points - `lost`) (Fieller et al. 1957)."""

    prepare: Statistic
    statistic: Statistic
    spread: float
    lost: int


METHODS = {
    "pearson": Method(np.asarray, _pearson, 1.0, 3),
    "spearman": Method(_ranks, _pearson, 1.06, 3),
    "kendall": Method(np.asarray, _kendall, 0.437, 4),
}


def _batches(total: int, points: int) -> Iterator[int]:
    size = max(1, BATCH_VALUES // (points * min(points, MAX_PAIRWISE_POINTS if points <= MAX_PAIRWISE_POINTS else 4)))
    return (min(size, total - done) for done in range(0, total, size))


def _p_value(method: Method, data: Array, resamples: int, rng: np.random.Generator) -> float:
    """With a control, only what it leaves unexplained of x is permuted (Freedman and Lane 1983)."""
    data = method.prepare(data)
    points, observed = data.shape[-1], abs(method.statistic(data))
    explained = _along(data[0] - data[0].mean(), _unit(data[2])) if len(data) > 2 else 0.0
    as_large = 0
    for size in _batches(resamples, points):
        shuffled = np.repeat(data[None], size, axis=0)
        shuffled[:, 0] = explained + rng.permuted(shuffled[:, 0] - explained, axis=-1)
        as_large += int((np.abs(method.statistic(shuffled)) >= observed - ROUNDING).sum())
    return (as_large + 1) / (resamples + 1)


def _interval(method: Method, data: Array, value: float, resamples: int, rng: np.random.Generator) -> Array:
    """The bootstrap's, widened to Fisher's: resamples of a few points in perfect order are all in perfect order."""
    points = data.shape[-1]
    if (freedom := points - method.lost - (len(data) - 2)) < 1:
        return np.array([-1.0, 1.0])
    drawn = (data[:, rng.integers(points, size=(size, points))].swapaxes(0, 1) for size in _batches(resamples, points))
    resampled = np.concatenate([method.statistic(method.prepare(batch)) for batch in drawn])
    largest = 1 - 1 / points**2
    reach = stats.norm.isf(LEVEL / 2) * np.sqrt(method.spread / freedom)
    fisher = np.tanh(np.arctanh(np.clip(value, -largest, largest)) + np.array([-reach, reach]))
    ends = np.concatenate([np.nanquantile(resampled, [LEVEL / 2, 1 - LEVEL / 2]), fisher, [value]])
    return np.clip([ends.min(), ends.max()], -1, 1)


def configuration_means(variables: ArrayLike, configurations: ArrayLike) -> Array:
    """Variables × models, reduced to variables × configurations."""
    index = np.unique(np.asarray(configurations), return_inverse=True)[1]
    means = [np.bincount(index, values) / np.bincount(index) for values in np.asarray(variables, np.float64)]
    # Means of equal numbers must stay tied, however many went into each.
    return np.array([[float(f"{mean:.13g}") for mean in row] for row in means])


def correlation(data: Array, method: str = "pearson", resamples: int = 2000, seed: int = 0) -> Correlation:
    """`data` is x, y and optionally a control to hold fixed, each with one value for each configuration."""
    chosen, is_partial = METHODS[method], len(data) > 2
    if method == "kendall" and is_partial:
        raise ValueError("Kendall's tau has no partial form that is 0 under conditional independence.")
    value = float(np.clip(chosen.statistic(chosen.prepare(data)), -1, 1)) if data.shape[-1] >= MIN_POINTS else np.nan
    if np.isnan(value):
        return Correlation(method, is_partial)
    rng = np.random.default_rng(seed)
    low, high = _interval(chosen, data, value, resamples, rng).tolist()
    return Correlation(method, is_partial, value, low, high, _p_value(chosen, data, resamples, rng))
