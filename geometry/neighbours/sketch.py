"""Low-dimensional shadows of the points. A distance between shadows never exceeds the true one."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cutplane.geometry.parallel import in_parallel, one_blas_thread, slices
from cutplane.geometry.points import BLOCK_VALUES, Indices, Points, squared_lengths

BLOCK_ROWS = 2048
FITTED_VALUES = 2**24
WIDTH_RANGE = (14, 222)
# Up to here, every direction is kept: comparing shadows then costs little more, and lets almost nothing through.
WHOLE_COLUMNS = 64
# A direction repays its cost only with this many columns and queries to spread it over.
COLUMNS_A_DIRECTION = 3
QUERIES_A_DIRECTION = 128
SAMPLES_A_DIRECTION = 12
SPLIT_DIRECTIONS = 24
# Leaves a little of every length across the basis, so that part is never a difference of near equals.
SHRINK = 0.998

Shadows = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Sketch:
    """A shadow is the length of what lies across the basis, then roughly the leading principal coordinates."""

    origin: NDArray[Any]
    basis: NDArray[np.float32]

    def __call__(self, points: Points) -> Shadows:
        def project(block: slice) -> Shadows:
            offsets = points.offsets(block, self.origin)
            along = offsets @ self.basis
            return np.column_stack([np.sqrt(squared_lengths(offsets) - squared_lengths(along)), along])

        return np.concatenate(
            list(in_parallel(project, slices(len(points), min(BLOCK_VALUES // points.columns, BLOCK_ROWS))))
        )


def narrowed(shadows: Shadows, width: int) -> Shadows:
    """The shadows on fewer directions: cheaper to compare, and shorter."""
    across = np.sqrt(shadows[:, 0] ** 2 + squared_lengths(shadows[:, width:]))
    return np.column_stack([across, shadows[:, 1:width]])


def _orthonormal(columns: NDArray[np.float32]) -> NDArray[np.float32]:
    """Longest direction first. Directions lost to rounding are dropped, which only shortens shadows."""
    precise = columns.astype(np.float64)
    squares, directions = np.linalg.eigh(precise.T @ precise)
    kept = np.flatnonzero(squares > squares.max(initial=0) * 1e-9)[::-1]
    return (precise @ (directions[:, kept] / np.sqrt(squares[kept]))).astype(np.float32)


def fit_sketch(points: Points, queries: int) -> Sketch:
    worthwhile = min(points.columns // COLUMNS_A_DIRECTION, queries // QUERIES_A_DIRECTION)
    width = points.columns if points.columns <= WHOLE_COLUMNS else int(np.clip(worthwhile, *WIDTH_RANGE))
    chosen = points.spaced(min(SAMPLES_A_DIRECTION * width, max(FITTED_VALUES // points.columns, width)))
    origin = points.centre(chosen)
    sample = points.offsets(chosen, origin)
    basis = np.random.default_rng(0).standard_normal((points.columns, width), np.float32)
    with one_blas_thread():
        for _ in range(2):
            basis = _orthonormal(sample.T @ _orthonormal(sample @ basis))
    return Sketch(origin, basis * np.float32(SHRINK))


def halves(coordinates: NDArray[Any]) -> tuple[Indices, Indices]:
    """The points on either side of the median of their longest direction."""
    sample = coordinates[:: len(coordinates) // 256 + 1].astype(np.float64)
    sample -= sample.mean(axis=0)
    direction = sample[squared_lengths(sample).argmax()]
    for _ in range(3):
        direction = sample @ (direction / (np.abs(direction).max() or 1)) @ sample
    direction /= np.abs(direction).max() or 1
    order = np.argpartition(coordinates @ direction.astype(coordinates.dtype), len(coordinates) // 2)
    return order[: len(order) // 2], order[len(order) // 2 :]


def tiles(points: Points, sketch: Sketch, size: int) -> list[Indices]:
    """Groups of at most `size` points that lie close together, and so share most of their neighbours."""
    leading = Sketch(sketch.origin, sketch.basis[:, :SPLIT_DIRECTIONS].copy())(points)
    groups: list[Indices] = [np.arange(len(points))]
    with one_blas_thread():
        while len(groups[-1]) > size:
            groups = [group[half] for group in groups for half in halves(leading.take(group, axis=0))]
    return groups
