"""Expected simplex skewness (Johnsson et al. 2015): the mean sine between directions in a neighbourhood."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

from cutplane.geometry.dimension.fit import Fit, mean_of
from cutplane.geometry.dimension.sample import Sample, inner_products

MAX_DIMENSION = 10_000


def _skewness(offsets: NDArray[Any]) -> NDArray[Any]:
    """Twice the areas of the triangles on the centre and two neighbours, over what right angles would give."""
    offsets -= offsets.mean(axis=1, keepdims=True)
    offsets /= np.abs(offsets[:, -1]).max(axis=1)[:, None, None] + np.abs(offsets[:, 0]).max(axis=1)[:, None, None]
    areas = inner_products(offsets)
    squares = np.einsum("aii->ai", areas).copy()
    areas *= areas
    areas -= squares[:, :, None] * squares[:, None, :]
    np.sqrt(np.abs(areas, out=areas), out=areas)
    return areas.sum(axis=(1, 2)) / (np.sqrt(squares).sum(axis=1) ** 2 - squares.sum(axis=1))


def ess(sample: Sample, k: int) -> Fit:
    dimensions = np.arange(1, MAX_DIMENSION + 1)
    expected = np.exp(2 * gammaln(dimensions / 2) - gammaln((dimensions + 1) / 2) - gammaln((dimensions - 1) / 2))
    skewness = sample.each_neighbourhood(k, _skewness, np.float32)
    return mean_of(sample, np.interp(skewness, expected, dimensions, right=np.nan), k)
