"""Samples of known dimension: the benchmark of Hein and Audibert (2005) as extended by Campadelli et al. (2015)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy import cos, pi, sin
from numpy.random import Generator

from cutplane.errors import InputError
from cutplane.geometry.points import Floats

# Each takes a random generator, a number of points and the dimension.
Sampler = Callable[[Generator, int, int], Floats]


def sphere(rng: Generator, count: int, dim: int) -> Floats:
    points = rng.standard_normal((count, dim + 1))
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def ball(rng: Generator, count: int, dim: int) -> Floats:
    """Without two of its coordinates, a uniform point of a sphere is uniform in the ball."""
    return np.ascontiguousarray(sphere(rng, count, dim + 1)[:, :dim])


def cube(rng: Generator, count: int, dim: int) -> Floats:
    return rng.random((count, dim))


def gaussian(rng: Generator, count: int, dim: int) -> Floats:
    return rng.standard_normal((count, dim))


def _cube_surface(rng: Generator, count: int, dim: int) -> Floats:
    points = cube(rng, count, dim + 1)
    points[np.arange(count), rng.integers(dim + 1, size=count)] = rng.integers(2, size=count)
    return points


def _from_cube(coordinates: Callable[..., list[Floats]]) -> Sampler:
    return lambda rng, count, dim: np.column_stack(coordinates(*cube(rng, count, dim).T))


def _affine(a: Floats, b: Floats, c: Floats) -> list[Floats]:
    return [1.2 * a - 0.5 * b, 0.5 * a + 0.9 * b, c - 0.5 * a - 0.2 * b, 0.4 * a - 0.9 * b - 0.1 * c, 1.1 * a - 0.3 * b]


def _concentrated(a: Floats, b: Floats, c: Floats, d: Floats) -> list[Floats]:
    turning = [b**2 * cos(2 * pi * a), c**2 * sin(2 * pi * a)]
    bent = [b + c + (b - d) ** 2, b - 2 * c + (a - d) ** 2, (c - d) ** 2 - b - 2 * c]
    return [*turning, *bent, a**2 - b**2 + c**2 - d**2]


def _helix(u: Floats) -> list[Floats]:
    radius = 2 + cos(16 * pi * u)
    return [radius * cos(2 * pi * u), radius * sin(2 * pi * u), sin(16 * pi * u)]


def _helicoid(u: Floats, v: Floats) -> list[Floats]:
    return [u * cos(10 * pi * v), u * sin(10 * pi * v), v / 2]


def _swiss_roll(u: Floats, v: Floats) -> list[Floats]:
    angle = 1.5 * pi * (1 + 2 * u)
    return [angle * cos(angle), 21 * v, angle * sin(angle)]


def _moebius(u: Floats, v: Floats) -> list[Floats]:
    radius = 1 + (v - 0.5) * cos(10 * pi * u)
    return [radius * cos(2 * pi * u), radius * sin(2 * pi * u), (v - 0.5) * sin(10 * pi * u)]


def _s_curve(u: Floats, v: Floats) -> list[Floats]:
    angle = 3 * pi * (u - 0.5)
    return [sin(angle), 2 * v, np.sign(angle) * (cos(angle) - 1)]


def _spiral(u: Floats) -> list[Floats]:
    return [100 * cos(10 * pi * u), 100 * sin(10 * pi * u), 10 * pi * u, *[np.zeros_like(u)] * 10]


def _curled(copies: int) -> Sampler:
    """Each coordinate turns a circle whose radius is the next coordinate."""

    def sample(rng: Generator, count: int, dim: int) -> Floats:
        turns = cube(rng, count, dim)
        radii = np.roll(turns, -1, axis=1)
        return np.hstack([radii * cos(2 * pi * turns), radii * sin(2 * pi * turns)] * copies)

    return sample


def _skewed(rng: Generator, count: int, dim: int) -> Floats:
    x = rng.beta(10, 0.5, (count, dim))
    return np.hstack([x * sin(cos(2 * pi * x)), x * cos(sin(2 * pi * x))] * 2)


def _mirrored(rng: Generator, count: int, dim: int) -> Floats:
    x = cube(rng, count, dim)
    return np.hstack([np.tan(x * cos(x[:, ::-1])), np.arctan(x[:, ::-1] * sin(x))] * 2)


def _paraboloid(rng: Generator, count: int, dim: int) -> Floats:
    shared = rng.exponential(size=(count, 1))
    x = shared / (shared + rng.exponential(size=(count, dim)))
    x = np.column_stack([x, (x**2).sum(axis=1)])
    return np.hstack([x, sin(x), x**2])


@dataclass(frozen=True)
class Manifold:
    dim: int
    sampler: Sampler

    def sample(self, count: int, seed: int = 0) -> Floats:
        return self.sampler(np.random.default_rng(seed), count, self.dim)


BENCHMARK = {
    "m1": Manifold(10, sphere),
    "m2": Manifold(3, _from_cube(_affine)),
    "m3": Manifold(4, _from_cube(_concentrated)),
    "m4": Manifold(4, _curled(1)),
    "m5a": Manifold(1, _from_cube(_helix)),
    "m5b": Manifold(2, _from_cube(_helicoid)),
    "m6": Manifold(6, _curled(3)),
    "m7": Manifold(2, _from_cube(_swiss_roll)),
    "m8": Manifold(12, _curled(3)),
    "m9": Manifold(20, cube),
    "m10a": Manifold(10, _cube_surface),
    "m10b": Manifold(17, _cube_surface),
    "m10c": Manifold(24, _cube_surface),
    "m10d": Manifold(70, _cube_surface),
    "m11": Manifold(2, _from_cube(_moebius)),
    "m12": Manifold(20, gaussian),
    "m13a": Manifold(2, _from_cube(_s_curve)),
    "m13b": Manifold(1, _from_cube(_spiral)),
    "mbeta": Manifold(10, _skewed),
    "mn1": Manifold(18, _mirrored),
    "mn2": Manifold(24, _mirrored),
    "mp1": Manifold(3, _paraboloid),
    "mp2": Manifold(6, _paraboloid),
    "mp3": Manifold(9, _paraboloid),
}
MAX_FAMILY_DIM = 100_000
FAMILIES = {"ball": ball, "cube": cube, "gaussian": gaussian, "sphere": sphere}


def manifold(name: str) -> Manifold:
    """One of the benchmark, or a family and a dimension, such as `ball-50`."""
    family, _, dim = name.lower().partition("-")
    if family in FAMILIES and dim.isdecimal() and 0 < int(dim) <= MAX_FAMILY_DIM:
        return Manifold(int(dim), FAMILIES[family])
    if name.lower() not in BENCHMARK:
        families = ", ".join(f"{family}-D" for family in FAMILIES)
        raise InputError(f"There is no manifold {name!r}. Give `all`, {families} or some of {', '.join(BENCHMARK)}.")
    return BENCHMARK[name.lower()]
