"""Every point against every other, with each distance computed once for both of its ends.

This halves the work on data that no screen can thin, as most embeddings are.
"""

import math
import operator
from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cutplane.geometry.neighbours.tile import TOLERANCE, Nearest, nearer, rounding_error
from cutplane.geometry.parallel import in_parallel, slices
from cutplane.geometry.points import Floats, Indices, Points, squared_lengths

BLOCK_ROWS = 1536
STRIP_COLUMNS = 1024
# A round has half as many jobs as there are blocks, and should divide among the cores.
BLOCK_MULTIPLE = 4


def _rounds(count: int) -> Iterator[list[tuple[int, int]]]:
    """A tournament: every two of an even number of blocks meet once, and no block is in two jobs of a round."""
    yield [(block, block) for block in range(count)]
    last = count - 1
    for turn in range(last):
        yield [(turn, last), *(((turn + step) % last, (turn - step) % last) for step in range(1, count // 2))]


def too_close(squares: Floats, points: Points, origin: NDArray[Any]) -> NDArray[np.bool_]:
    """Which points have a neighbour that rounding could misplace, when measured from this `origin`."""
    lengths = np.concatenate([squared_lengths(points.offsets(block, origin)) for block in points.blocks()])
    # Each point is its own nearest.
    return np.partition(squares, 1, axis=1)[:, 1] * TOLERANCE < rounding_error(lengths.astype(np.float64), np.float32)


def _squared_distances(points: Points, origin: NDArray[Any], left: Indices, right: Indices) -> NDArray[np.float32]:
    def within(columns: slice) -> NDArray[np.float32]:
        a, b = (points.strip(rows, columns).offsets(slice(None), origin[columns]) for rows in (left, right))
        # Two more columns let the one product add the lengths too.
        weights = np.column_stack([-2 * a, squared_lengths(a), np.ones_like(a[:, 0])])
        return weights @ np.column_stack([b, np.ones_like(b[:, 0]), squared_lengths(b)]).T

    return reduce(operator.iadd, map(within, slices(points.columns, STRIP_COLUMNS)))


def search_mutually(best: Nearest, points: Points, origin: NDArray[Any], progress: Callable[[float], object]) -> None:
    """Fills `best`, which has a row for each point."""
    parts = BLOCK_MULTIPLE * math.ceil(len(points) / BLOCK_ROWS / BLOCK_MULTIPLE)
    blocks = np.array_split(np.arange(len(points)), parts)
    count = best.rows.shape[1]

    def limits(own: Indices, squares: NDArray[np.float32], axis: int) -> NDArray[np.float32]:
        limit = best.squares[own].max(axis=1).astype(np.float32)
        if np.isinf(limit).any() and squares.shape[axis] > count:
            return np.minimum(limit, np.partition(squares, count - 1, axis).take(count - 1, axis))
        return limit

    def meet(pair: tuple[int, int]) -> None:
        left, right = (blocks[block] for block in pair)
        squares = _squared_distances(points, origin, left, right)
        hits = np.flatnonzero(squares <= limits(left, squares, 1)[:, None])
        down, across = np.divmod(hits, len(right))
        best[left] = nearer(best[left], down, points.rows[right[across]], squares.take(hits))
        if pair[0] != pair[1]:
            hits = np.flatnonzero(squares <= limits(right, squares, 0))
            hits = hits[np.argsort(hits % len(right))]
            down, across = np.divmod(hits, len(right))
            best[right] = nearer(best[right], across, points.rows[left[down]], squares.take(hits))

    for pairs in _rounds(len(blocks)):
        list(in_parallel(meet, pairs))
        progress(1 / len(blocks))
    best.squares[best.rows == points.rows[:, None]] = 0
