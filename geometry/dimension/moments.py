"""Two closed forms in an anchor's distances: MOM (Amsaleg et al. 2018) and MADA (Farahmand et al. 2007)."""

import numpy as np

from cutplane.geometry.dimension.fit import TIE, Fit, mean_of
from cutplane.geometry.dimension.sample import Sample


def mom(sample: Sample, k: int) -> Fit:
    """In a ball of dimension d, the mean distance is d / (d + 1) of the radius."""
    share = sample.distances[:, :k].mean(axis=1) / sample.distances[:, k - 1]
    return mean_of(sample, np.where(share < 1 - TIE, share / (1 - share), np.nan), k)


def mada(sample: Sample, k: int) -> Fit:
    """Twice the points need 2^(1/d) times the radius."""
    growth = np.log(sample.distances[:, k - 1] / sample.distances[:, k // 2 - 1])
    return mean_of(sample, np.where(growth > TIE, np.log(k / (k // 2)) / growth, np.nan), k)
