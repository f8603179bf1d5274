"""Tight local estimation (Amsaleg et al. 2019), which also uses the distances among an anchor's neighbours."""

import numpy as np

from cutplane.geometry.dimension.fit import TIE, Fit, mean_of
from cutplane.geometry.dimension.sample import Sample, inner_products
from cutplane.geometry.points import Floats

# Measurements below this share of the neighbourhood's radius are dropped: their logarithms would swamp the rest.
SMALLEST = 1e-4


def _local(offsets: Floats) -> Floats:
    k = offsets.shape[1]
    products = inner_products(offsets)
    products /= np.einsum("aii->ai", products).max(axis=1)[:, None, None]
    squares = np.einsum("aii->ai", products)
    own, room = squares[:, :, None], 1 - squares[:, :, None]
    both, measured = own + squares[:, None, :], 1.0
    usable = ~np.eye(k, dtype=bool)
    # Neighbour j is measured from neighbour i and from i's mirror image, as a share of the way to the ball's edge.
    for sign in (-1, 1):
        gap, lead = both + 2 * sign * products, own + sign * products
        share = gap / (np.sqrt(lead**2 + gap * room) + lead)
        measured, usable = measured * share, usable & (share > SMALLEST)
    from_anchor = squares > SMALLEST**2
    total = np.log(np.where(usable, measured, 1)).sum(axis=(1, 2)) + np.log(np.where(from_anchor, squares, 1)).sum(1)
    count = 2 * (usable.sum(axis=(1, 2)) + from_anchor.sum(axis=1))
    return np.where(-total > TIE * count, -count / total, np.nan)


def tle(sample: Sample, k: int) -> Fit:
    return mean_of(sample, sample.each_neighbourhood(k, _local, np.float64), k)
