"""The principal components of a set of points, from the smaller of their two product matrices."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh

from cutplane.geometry.parallel import in_parallel, slices, thread_count
from cutplane.geometry.points import BLOCK_VALUES, Floats, Indices, Points, squared_lengths

CENTRED_ON = 256
# Narrow tables go in blocks that fit the cache, and wide ones in blocks long enough to repay adding up matrices.
CACHED_VALUES = 2**17
LEAST_BLOCK_ROWS = 2048


@dataclass(frozen=True, eq=False)
class Spectrum:
    """`matrix` holds the products of the centred columns, or of the centred rows if there are fewer of those.

    `origin` plus `shift` is the points' mean.
    """

    points: Points
    origin: NDArray[Any]
    shift: Floats
    matrix: Floats

    @property
    def of_rows(self) -> bool:
        return len(self.points) < self.points.columns

    @cached_property
    def variances(self) -> NDArray[Any]:
        """Largest first, up to a common factor."""
        return np.linalg.eigvalsh(self.matrix)[::-1]

    def whitened(self, count: int) -> NDArray[np.float32]:
        """Each point's leading principal coordinates, all of one variance."""
        size = len(self.matrix)
        variances, axes = eigh(self.matrix, subset_by_index=(size - count, size - 1))
        if self.of_rows:
            return axes.astype(np.float32)
        weights = (axes / np.sqrt(variances)).astype(np.float32)
        return np.concatenate([self._centred(block) @ weights for block in self.points.blocks()])

    def contributions(self, chosen: Indices) -> tuple[Floats, Floats]:
        """What each chosen point adds to the sum of the variances, and to the sum of their squares."""
        if self.of_rows:
            return self.matrix.diagonal()[chosen], squared_lengths(self.matrix[chosen])
        centred, trace = self._centred(chosen), np.trace(self.matrix)
        weighted = np.einsum("ij,ij->i", centred @ (self.matrix / trace).astype(np.float32), centred)
        return squared_lengths(centred).astype(np.float64), weighted.astype(np.float64) * trace

    def _centred(self, chosen: Any) -> NDArray[np.float32]:
        return self.points.offsets(chosen, self.origin) - self.shift.astype(np.float32)


def _of_columns(points: Points, origin: NDArray[Any]) -> Spectrum:
    blocks = slices(len(points), max(CACHED_VALUES // points.columns, LEAST_BLOCK_ROWS))

    def add_up(own: list[slice]) -> tuple[Floats, Floats]:
        sums, products = np.zeros(points.columns), np.zeros((points.columns, points.columns))
        for block in own:
            offsets = points.offsets(block, origin)
            sums += np.ones(len(offsets), np.float32) @ offsets
            products += offsets.T @ offsets
        return sums, products

    # Every thread holds a matrix of its own, so a large one is left to the threads inside BLAS.
    threads = min(thread_count(), len(blocks)) if points.columns**2 <= BLOCK_VALUES else 1
    sums, products = zip(*in_parallel(add_up, [blocks[first::threads] for first in range(threads)]), strict=True)
    shift = np.sum(sums, axis=0) / len(points)
    return Spectrum(points, origin, shift, sum(products) - len(points) * np.outer(shift, shift))


def _of_rows(points: Points, origin: NDArray[Any]) -> Spectrum:
    products = np.zeros((len(points), len(points)))
    for columns in slices(points.columns, LEAST_BLOCK_ROWS):
        offsets = points.strip(np.arange(len(points)), columns).offsets(slice(None), origin[columns])
        offsets -= offsets.mean(axis=0)
        products += offsets @ offsets.T
    return Spectrum(points, origin, np.zeros(0), products)


def spectrum_of(points: Points) -> Spectrum:
    origin = points.centre(points.spaced(CENTRED_ON))
    return (_of_rows if len(points) < points.columns else _of_columns)(points, origin)
