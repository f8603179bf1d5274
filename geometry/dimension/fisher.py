"""Fisher separability (Albergante et al. 2019): how often two whitened points lie in nearly one direction."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.special import lambertw

from cutplane.geometry.dimension.fit import Fit, UndefinedError, with_error
from cutplane.geometry.dimension.sample import Sample
from cutplane.geometry.parallel import in_parallel, slices
from cutplane.geometry.points import Floats

CONDITION_NUMBER = 10
COSINES = np.arange(0.6, 1, 0.02)
# The estimate is taken at this share of the largest cosine that some pair exceeds.
REFERENCE_SHARE = 0.9
BLOCK_ROWS = 512

Directions = NDArray[np.float32]


def _cosines(directions: Directions, rows: slice, columns: slice) -> Directions:
    cosines = directions[rows] @ directions[columns].T
    if rows == columns:
        np.fill_diagonal(cosines, -1)
    return cosines


def _largest_cosine(directions: Directions, blocks: list[slice]) -> float:
    """Or one that is past the last of COSINES, which is all that matters."""
    largest = [-1.0]

    def visit(first: int) -> None:
        if max(largest) < COSINES[-1]:
            largest.append(max(_cosines(directions, blocks[first], other).max() for other in blocks[first:]))

    list(in_parallel(visit, range(len(blocks))))
    return max(largest)


def _inseparable(directions: Directions, blocks: list[slice], cosine: float) -> Floats:
    """For each point, the share of the others at this cosine or more."""

    def visit(first: int) -> Floats:
        counts = np.zeros(len(directions))
        for other in blocks[first:]:
            close = (_cosines(directions, blocks[first], other) >= np.float32(cosine)).view(np.uint8)
            counts[other] += close.sum(axis=0, dtype=np.uint16)
            if other != blocks[first]:
                counts[blocks[first]] += close.sum(axis=1, dtype=np.uint16)
        return counts

    return sum(in_parallel(visit, range(len(blocks))), np.zeros(len(directions))) / (len(directions) - 1)


def _dimension(share: float, cosine: float) -> float:
    """Inverts share = (1 - cosine²)^((d - 1) / 2) / (cosine √(2πd)), which holds on a sphere."""
    decay = -math.log(1 - cosine**2)
    return float(lambertw(decay / (2 * math.pi * share**2 * cosine**2 * (1 - cosine**2))).real / decay)


def fisher_s(sample: Sample, k: int) -> Fit:
    variances = sample.spectrum.variances
    directions = sample.spectrum.whitened(int((variances > variances[0] / CONDITION_NUMBER).sum()))
    directions /= np.maximum(np.linalg.norm(directions, axis=1, keepdims=True), np.finfo(np.float32).tiny)
    count, blocks = len(directions), slices(len(directions), BLOCK_ROWS)
    exceeded = COSINES[_largest_cosine(directions, blocks) >= COSINES]
    if len(exceeded) == 0:
        reason = f"All {count} points are separable, so the dimension is above what so few can show. Use more."
        raise UndefinedError("above_range", reason)
    cosine = float(exceeded[np.abs(exceeded - REFERENCE_SHARE * exceeded[-1]).argmin()])
    shares = _inseparable(directions, blocks, cosine)
    share = shares.mean()
    value = _dimension(share, cosine)
    # The variance of a mean over pairs: that of the points' own rates, and that of counting rare pairs.
    counting = share * (1 - share) / (count - 1)
    variance = (4 * max(shares.var() - counting, 0) + 2 * counting) / count
    return with_error(value, math.sqrt(variance) / share * 2 / (1 / value - math.log(1 - cosine**2)))
