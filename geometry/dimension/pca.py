"""Linear dimensions: counts of principal components (Fukunaga and Olsen 1971), and the participation ratio."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cutplane.geometry.dimension.fit import Z_95, Fit, mean_of, with_error
from cutplane.geometry.dimension.sample import Sample, inner_products

# A component counts if its variance is above this share of the largest.
CUTOFF = 0.05
ERROR_POINTS = 1000


def _count(variances: NDArray[Any], cutoff: float = CUTOFF) -> Any:
    return (variances > cutoff * variances.max(axis=-1, keepdims=True)).sum(axis=-1)


def pca(sample: Sample, k: int) -> Fit:
    variances = sample.spectrum.variances
    # For Gaussian data, the logarithm of a ratio of two variances has a standard error of 2 / √n.
    doubt = math.exp(Z_95 * 2 / math.sqrt(len(sample.anchors)))
    value, low, high = (float(_count(variances, CUTOFF * factor)) for factor in (1, doubt, 1 / doubt))
    return Fit(value, low, high)


def participation_ratio(sample: Sample, k: int) -> Fit:
    spectrum = sample.spectrum
    total, of_squares = np.trace(spectrum.matrix), np.vdot(spectrum.matrix, spectrum.matrix)
    value = total**2 / of_squares
    lengths, weighted = spectrum.contributions(spectrum.points.spaced(ERROR_POINTS))
    error = 2 * value * np.std(lengths / total - weighted / of_squares) * math.sqrt(len(sample.anchors))
    return with_error(value, error)


def local_pca(sample: Sample, k: int) -> Fit:
    def count(offsets: NDArray[Any]) -> Any:
        offsets -= offsets.mean(axis=1, keepdims=True)
        return _count(np.linalg.eigvalsh(inner_products(offsets if k < offsets.shape[2] else offsets.swapaxes(1, 2))))

    return mean_of(sample, sample.each_neighbourhood(k, count, np.float32).astype(np.float64), k)
