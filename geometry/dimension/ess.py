"""Expected simplex skewness (Johnsson et al. 2015): the mean sine between directions in a neighbourhood."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

from cutplane.geometry.dimension.fit import Fit, mean_of
from cutplane.geometry.dimension.sample import Sample, inner_products

MAX_DIMENSION = 10_000


def _skewness(offsets: NDArray[Any]) -> NDArray[Any]:
    """Twice the areas of the triangles on the centre and two neighbours, over what right angles would give.

    The columns after the first say how much of that is due to each neighbour.
    """
    offsets -= offsets.mean(axis=1, keepdims=True)
    offsets /= np.abs(offsets[:, -1]).max(axis=1)[:, None, None] + np.abs(offsets[:, 0]).max(axis=1)[:, None, None]
    areas = inner_products(offsets)
    squares = np.einsum("aii->ai", areas).copy()
    areas *= areas
    areas -= squares[:, :, None] * squares[:, None, :]
    np.sqrt(np.abs(areas, out=areas), out=areas)
    lengths = np.sqrt(squares)
    area, most = areas.sum(axis=2), lengths * (lengths.sum(axis=1, keepdims=True) - lengths)
    skewness = area.sum(axis=1, keepdims=True) / most.sum(axis=1, keepdims=True)
    return np.column_stack([skewness, 2 * (area - skewness * most) / most.sum(axis=1, keepdims=True)])


def ess(sample: Sample, k: int) -> Fit:
    dimensions = np.arange(1, MAX_DIMENSION + 1)
    expected = np.exp(2 * gammaln(dimensions / 2) - gammaln((dimensions + 1) / 2) - gammaln((dimensions - 1) / 2))
    found = sample.each_neighbourhood(k, _skewness, np.float32)
    local = np.interp(found[:, 0], expected, dimensions, right=np.nan)
    # A point moves every neighbourhood that holds it, and in high dimension those lie all over the data.
    slopes = np.interp(local, dimensions, 1 / np.gradient(expected))
    moves = np.nan_to_num(found[:, 1:] * slopes[:, None].astype(np.float32), copy=False)
    by_point = np.bincount(sample.indices[:, :k].ravel(), moves.ravel()) / len(local)
    return mean_of(sample, local, k, least_error=float(np.linalg.norm(by_point)))
