"""DANCo (Ceruti et al. 2014): the dimension of the ball whose neighbour distances and angles are most alike."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.optimize import minimize_scalar
from scipy.special import i0e, i1e, roots_sh_legendre

from cutplane.geometry.dimension.fit import Fit, UndefinedError, standard_error, with_error
from cutplane.geometry.dimension.ratios import ratio_likelihood
from cutplane.geometry.dimension.sample import Sample, Settings, inner_products, take_sample
from cutplane.geometry.manifolds import ball
from cutplane.geometry.points import Floats, Points

CALIBRATION_ANCHORS = 4000
MAX_DIMENSION = 1000
# Balls are simulated at dimensions this far apart, and what lies between is interpolated.
LADDER_STEP = 1.25
MAX_RESULTANT = 0.9999
QUANTILES, WEIGHTS = roots_sh_legendre(200)
NUDGE = 0.01


def _von_mises(offsets: Floats) -> Floats:
    """The mean direction and concentration of the angles between each anchor's neighbours."""
    products = inner_products(offsets)
    lengths = np.sqrt(np.einsum("aii->ai", products))
    first, second = np.triu_indices(offsets.shape[1], 1)
    cosines = (products[:, first, second] / (lengths[:, first] * lengths[:, second])).clip(-1, 1)
    x, y = cosines.mean(axis=1), np.sqrt(1 - cosines**2).mean(axis=1)
    r = np.minimum(np.hypot(x, y), MAX_RESULTANT)
    # Best and Fisher's approximation of the inverse of I1 / I0.
    pieces = [2 * r + r**3 + 5 * r**5 / 6, -0.4 + 1.39 * r + 0.43 / (1 - r)]
    return np.column_stack([np.arctan2(y, x), np.select([r < 0.53, r < 0.85], pieces, 1 / (r * (r - 1) * (r - 3)))])


def _statistics(sample: Sample, k: int) -> tuple[Floats, Floats]:
    """MiND-ML's estimate, the mean direction and the concentration, and each anchor's influence on the three."""
    dimension, influence = ratio_likelihood(sample.distances, 1, k + 1)
    angles = sample.each_neighbourhood(k, _von_mises, np.float64)
    return np.array([dimension, *angles.mean(axis=0)]), np.column_stack([influence, angles])


def _divergence(seen: Floats, simulated: Floats, k: int) -> float:
    """Kullback-Leibler, of the distances plus the angles."""
    ratio = simulated[0] / seen[0]
    # An integral over u = (T_1 / T_k+1)^d. Its closed form, an alternating sum, loses all its digits at large k.
    log_u = np.log1p(-(QUANTILES ** (1 / k)))
    log_rest = np.log(-np.expm1(log_u)) - np.log(-np.expm1(ratio * log_u))
    distances = WEIGHTS @ ((1 - ratio) * log_u + (k - 1) * log_rest) - math.log(ratio)
    (nu, tau), (other_nu, other_tau) = seen[1:], simulated[1:]
    scales = math.log(i0e(other_tau) / i0e(tau)) + other_tau - tau
    return float(distances + scales + i1e(tau) / i0e(tau) * (tau - other_tau * math.cos(nu - other_nu)))


def _ladder(top: int) -> list[int]:
    steps = math.ceil(math.log(top) / math.log(LADDER_STEP))
    return sorted({min(round(LADDER_STEP**step), top) for step in range(steps + 1)})


def _descend(ladder: list[int], start: float, divergence: Callable[[int], float]) -> list[int]:
    """The rung with the least divergence that can be reached from `start`, and those on either side of it."""
    place = int(np.abs(np.array(ladder) - start).argmin())
    while True:
        around = ladder[max(place - 1, 0) : place + 2]
        best = ladder.index(min(around, key=divergence))
        if best == place:
            return around
        place = best


def danco(sample: Sample, k: int) -> Fit:
    seen, influence = _statistics(sample, k)
    count, anchors = len(sample.points), min(len(sample.anchors), CALIBRATION_ANCHORS)
    settings = Settings(anchors, search=sample.settings.search.quietly())

    @cache
    def simulate(dimension: int) -> Floats:
        points = Points(
            ball(np.random.default_rng([sample.settings.seed, 1, dimension]), count, dimension), np.arange(count)
        )
        return _statistics(take_sample(points, k + 1, settings), k)[0]

    # The ladder passes the number of columns, so that the error can be found there too.
    ladder = _ladder(min(math.ceil(sample.points.columns * LADDER_STEP), MAX_DIMENSION))
    rungs = _descend(ladder, seen[0], lambda dimension: _divergence(seen, simulate(dimension), k))
    between = PchipInterpolator(rungs, [simulate(dimension) for dimension in rungs])

    def closest(statistics: Floats) -> float:
        return minimize_scalar(lambda d: _divergence(statistics, between(d), k), bounds=(rungs[0], rungs[-1])).x

    value = closest(seen)
    if value > MAX_DIMENSION - 1:
        raise UndefinedError("above_range", f"No ball of dimension below {MAX_DIMENSION} matches the data.")
    slopes = [(closest(seen + nudge) - closest(seen - nudge)) / (2 * nudge.sum()) for nudge in np.diag(NUDGE * seen)]
    # The simulated balls are samples too.
    error = standard_error(sample, influence @ slopes, k) * math.sqrt(1 + len(sample.anchors) / anchors)
    return with_error(min(value, sample.points.columns), error)
