"""How close a random plane comes to an affine subspace."""

import numpy as np
from numpy.typing import NDArray

from cutplane.geometry.planes import random_orthonormal_rows


def closest_approach(start: NDArray[np.float64], basis: NDArray[np.float64]) -> NDArray[np.float64]:
    """The least distance from the origin to start + θM, for the first 0, 1, 2, … rows of M."""
    directions = np.linalg.qr(basis.T, mode="complete")[0]
    remaining = np.cumsum((start @ directions)[::-1] ** 2)[::-1]
    distances = np.zeros(len(basis) + 1)
    distances[: len(remaining)] = np.sqrt(remaining[: len(distances)])
    return distances


def simulate_distances(
    input_dim: int, target_dim: int, max_dim: int, planes: int, rng: np.random.Generator
) -> NDArray[np.float64]:
    """Distances (planes × dimensions from 0) between random planes through unit starts and a subspace."""
    # Only the target's short directions count towards a distance.
    short = input_dim - target_dim
    distances = []
    for _ in range(planes):
        start = random_orthonormal_rows(rng, 1, input_dim)[0]
        basis = random_orthonormal_rows(rng, max_dim, input_dim)
        distances.append(closest_approach(start[:short], basis[:, :short]))
    return np.array(distances)


def expected_distance(input_dim: int, target_dim: int, dims: NDArray[np.float64]) -> NDArray[np.float64]:
    """The root mean square distance for a start of length 1."""
    return np.sqrt(np.maximum(input_dim - target_dim - dims, 0) / input_dim)
