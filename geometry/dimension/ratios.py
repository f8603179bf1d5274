"""Gride (Denti et al. 2022) and MiND-ML (Lombardi et al. 2011), which maximise one likelihood.

With T_j the distance to the j-th neighbour, (T_near / T_far)^d follows Beta(near, far - near).
"""

import math

import numpy as np

from cutplane.geometry.dimension.fit import TIE, Fit, require_most, standard_error, with_error
from cutplane.geometry.dimension.sample import Sample
from cutplane.geometry.points import Floats

# Under any d of 1 or more, a larger ratio is all but impossible: the two points are copies but for rounding.
COPY_RATIO = 1e7
PRECISION = 1e-6
MAX_STEPS = 100


def ratio_likelihood(distances: Floats, near: int, far: int) -> tuple[float, Floats]:
    """The most likely d, and each anchor's influence on it."""
    log_ratios = np.log(distances[:, far - 1] / distances[:, near - 1])
    usable = (log_ratios > TIE) & (log_ratios < math.log(COPY_RATIO))
    require_most(usable)
    x, between = log_ratios[usable], far - near - 1
    # The moment estimate is a close start, and from below Newton's steps rise to the root of a convex score.
    dimension = float(np.sum(1 / np.arange(near, far)) / x.mean())
    for _ in range(MAX_STEPS):
        excess = x / np.expm1(dimension * x)
        score = 1 / dimension - near * x + between * excess
        information = 1 / dimension**2 + between * (excess * (excess + x)).mean()
        step = max(score.mean() / information, -dimension / 2)
        dimension += step
        if abs(step) < PRECISION * dimension:
            break
    influence = np.zeros(len(usable))
    influence[usable] = score / (information * usable.mean())
    return dimension, influence


def _fit(sample: Sample, near: int, far: int) -> Fit:
    value, influence = ratio_likelihood(sample.distances, near, far)
    return with_error(value, standard_error(sample, influence, far))


def gride(sample: Sample, k: int) -> Fit:
    return _fit(sample, k // 2, k)


def mind_ml(sample: Sample, k: int) -> Fit:
    return _fit(sample, 1, k + 1)
