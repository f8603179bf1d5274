"""GeoMLE (Gomtsyan et al. 2019): each anchor's MLE, as a polynomial in the radius, followed back to radius 0."""

import math

import numpy as np
from numpy.typing import NDArray

from cutplane.geometry.dimension.fit import TIE, Fit, mean_of
from cutplane.geometry.dimension.sample import Sample
from cutplane.geometry.points import Floats
from cutplane.specs.intrinsic_estimators import Request

RESAMPLES = 20
# The chance that a bootstrap resample holds a given point.
KEPT = 1 - 1 / math.e
PATTERNS = 64
DEGREES = np.array([1, 2])
RIDGE = 5e-3


def _resampled_ranks(k: int, available: int, seed: int) -> NDArray[np.intp]:
    """Sets of resamples, as the ranks of the k nearest neighbours that each keeps. So no new search is needed."""
    gaps = np.random.default_rng(seed).geometric(KEPT, (2 * PATTERNS * RESAMPLES, k))
    ranks = gaps.cumsum(axis=1) - 1
    return ranks[ranks[:, -1] < available][: PATTERNS * RESAMPLES].reshape(PATTERNS, RESAMPLES, k)


def _intercepts(radii: Floats, estimates: Floats, weights: Floats) -> Floats:
    """Of weighted ridge regressions, one a row."""
    powers = radii[:, :, None] ** DEGREES
    shares = weights / weights.sum(axis=1, keepdims=True)
    centre = np.einsum("ak,akp->ap", shares, powers)
    powers -= centre[:, None]
    weighted = (powers * weights[:, :, None]).swapaxes(1, 2)
    slopes = np.linalg.solve(weighted @ powers + RIDGE * np.eye(len(DEGREES)), weighted @ estimates[:, :, None])
    return (shares * estimates).sum(axis=1) - (centre * slopes[:, :, 0]).sum(axis=1)


def geomle(sample: Sample, k: int) -> Fit:
    """Over neighbourhoods of k / 4 to k points."""
    available = Request("geomle", k).neighbours
    ranks = _resampled_ranks(k, available, sample.settings.seed)
    first = max(k // 4, 4)
    sizes = np.arange(first, k + 1)

    def local(block: slice) -> Floats:
        # In units of each anchor's own radius, the ridge means the same at any scale.
        distances = sample.distances[block, :available] / sample.distances[block, k - 1 : k]
        rows = np.arange(block.start, block.stop)
        kept = np.take_along_axis(distances[:, None], ranks[rows % PATTERNS], axis=2)
        logs = np.log(kept)
        sums = (np.arange(1, k + 1) * logs - logs.cumsum(axis=2))[:, :, first - 1 :]
        estimates = (sizes - 2) / np.maximum(sums, TIE)
        weights = 1 / np.maximum(estimates.std(axis=1, ddof=1), TIE)
        intercepts = _intercepts(kept[:, :, first - 1 :].mean(axis=1), estimates.mean(axis=1), weights)
        return np.where((sums > TIE).all(axis=(1, 2)), intercepts, np.nan)

    return mean_of(sample, sample.each_block(local, RESAMPLES * k), k)
