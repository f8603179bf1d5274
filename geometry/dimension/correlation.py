"""The correlation dimension (Grassberger and Procaccia 1983): how the count of close pairs grows with distance."""

import math

import numpy as np

from cutplane.geometry.dimension.fit import TIE, TIED, Fit, UndefinedError, standard_error, with_error
from cutplane.geometry.dimension.sample import Sample
from cutplane.geometry.points import Indices


def _counts(sample: Sample, radius: float) -> Indices:
    # Rounding must not decide for pairs at exactly this distance, of which a lattice has many.
    radius *= 1 - TIE
    counts = (sample.distances < radius).sum(axis=1)
    crowded = np.flatnonzero(sample.distances[:, -1] < radius)
    if len(crowded):
        counts[crowded] = sample.settings.search.quietly().count_within(sample.points, sample.anchors[crowded], radius)
    return counts


def correlation(sample: Sample, k: int) -> Fit:
    """Between the median distances to neighbours k / 2 and k."""
    inner, outer = (float(np.median(sample.distances[:, j - 1])) for j in (k // 2, k))
    span = math.log(outer / inner)
    if span < TIE or not (few := _counts(sample, inner)).any():
        raise UndefinedError("tied_distances", TIED)
    many = _counts(sample, outer)
    value = math.log(many.mean() / few.mean()) / span
    return with_error(value, standard_error(sample, (many / many.mean() - few / few.mean()) / span, k))
