"""TwoNN (Facco et al. 2017): the ratio of the two nearest distances has a Pareto law whose exponent is d."""

import numpy as np

from cutplane.geometry.dimension.fit import TIE, Fit, UndefinedError, require_most, standard_error, with_error
from cutplane.geometry.dimension.sample import Sample


def twonn(sample: Sample, k: int) -> Fit:
    log_ratios = np.log(sample.distances[:, 1] / sample.distances[:, 0])
    require_most(log_ratios > TIE)
    count = len(log_ratios)
    # The largest ratio always goes: the empirical law reaches 1 there.
    kept = min(int(count * (1 - sample.settings.twonn_trim)), count - 1)
    if kept < 2:
        raise UndefinedError("too_few_points", "Fewer than 2 ratios are left after trimming.")
    order = np.argsort(log_ratios)
    x, y = log_ratios[order[:kept]], -np.log1p(-np.arange(1, kept + 1) / count)
    value = np.sum(x * y) / np.sum(x * x)
    # The slope is a weighted sum of order statistics. An anchor moves it by the weights of the gaps below it.
    moved = np.cumsum(np.diff(x, prepend=0) * y) * count * value**2 / np.sum(y * y)
    influence = np.full(count, moved[-1])
    influence[order[:kept]] = moved
    return with_error(value, standard_error(sample, influence, 2))
