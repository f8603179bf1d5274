"""How close a random plane comes to an affine subspace."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cutplane.geometry.planes import random_orthonormal_rows


def closest_approach(start: NDArray[np.float64], basis: NDArray[np.float64]) -> NDArray[np.float64]:
    """The least distance from the origin to start + θM, for the first 0, 1, 2, … rows of M."""
    # The last column of R is the start in the orthonormalised directions, so Q is never formed.
    along = np.asarray(np.linalg.qr(np.vstack([basis[: len(start)], start]).T, mode="r"))[:, -1]
    remaining = np.cumsum(along[::-1] ** 2)[::-1]
    distances = np.zeros(len(basis) + 1)
    distances[: len(remaining)] = np.sqrt(remaining[: len(distances)])
    return distances


def simulate_distances(input_dim: int, target_dims: Sequence[int], rng: np.random.Generator) -> NDArray[np.float64]:
    """Distances (targets × dimensions from 0 to D) from one nested random plane through a unit start to subspaces."""
    start = random_orthonormal_rows(rng, 1, input_dim)[0]
    basis = random_orthonormal_rows(rng, input_dim, input_dim)
    # Only the directions across a target count towards a distance.
    return np.array([closest_approach(start[n:], basis[:, n:]) for n in target_dims])


def expected_distance(input_dim: int, target_dim: ArrayLike, dims: ArrayLike) -> NDArray[np.float64]:
    """The root mean square distance for a start of length 1."""
    return np.sqrt(np.maximum(input_dim - np.add(target_dim, dims), 0) / input_dim)
