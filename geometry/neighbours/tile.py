"""True distances from a tile of queries to the candidates that a screen lets through."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cutplane.geometry.neighbours.screen import UNDERFLOW, Screen
from cutplane.geometry.neighbours.sketch import halves
from cutplane.geometry.parallel import slices
from cutplane.geometry.points import BLOCK_VALUES, Floats, Indices, Points, squared_lengths

# The relative error allowed in a squared distance.
TOLERANCE = 1e-4
# A squared distance from a matrix product is off by at most about this many epsilons of the squared offset.
ROUNDINGS = 16
BLOCK_ROWS = (256, 4096)
# Every thread holds a few arrays of a tile's size, and a row can be a large photo.
TILE_VALUES = 2**25


@dataclass(frozen=True, eq=False)
class Nearest:
    """For each query, in no order: squared distances, and row numbers into the stored array."""

    squares: Floats
    rows: Indices

    @classmethod
    def unknown(cls, queries: int, count: int) -> "Nearest":
        return cls(np.full((queries, count), np.inf), np.full((queries, count), -1))

    def __getitem__(self, queries: Indices) -> "Nearest":
        return Nearest(self.squares[queries], self.rows[queries])

    def __setitem__(self, queries: Indices, found: "Nearest") -> None:
        self.squares[queries], self.rows[queries] = found.squares, found.rows


def most_rows(points: Points) -> int:
    return max(TILE_VALUES // points.columns, 2)


def rounding_error(lengths: Floats, dtype: type[np.floating[Any]]) -> Floats:
    return ROUNDINGS * float(np.finfo(dtype).eps) * lengths + (UNDERFLOW if dtype is np.float32 else 0)


class _Tile:
    """Queries measured from their own centre, which keeps the rounding small next to their distances."""

    def __init__(self, queries: Points, dtype: type[np.floating[Any]]) -> None:
        self.origin = queries.centre(slice(None))
        offsets = queries.offsets(slice(None), self.origin, dtype)
        self.lengths = squared_lengths(offsets).astype(np.float64)
        self.weights = -2 * offsets
        self.error = rounding_error(self.lengths, dtype)

    def scores(self, panel: Points, batches: Iterable[Indices]) -> Iterator[tuple[NDArray[Any], Indices]]:
        """Blocks of squared distance minus `lengths`, each with the stored rows of its columns."""
        size = min(int(np.clip(BLOCK_VALUES // panel.columns, *BLOCK_ROWS)), most_rows(panel))
        for batch in batches:
            for block in slices(len(batch), size):
                offsets = panel.offsets(batch[block], self.origin, self.weights.dtype)
                scores = self.weights @ offsets.T
                scores += squared_lengths(offsets)
                yield scores, panel.rows[batch[block]]


def nearer(best: Nearest, query: Indices, rows: Indices, squares: NDArray[Any]) -> Nearest:
    """The nearest among `best` and some new distances, which come in the order of their `query`."""
    queries, count = best.squares.shape
    counts = np.bincount(query, minlength=queries)
    width = count + counts.max()
    pooled = Nearest(np.full((queries, width), np.inf), np.zeros((queries, width), np.intp))
    pooled.squares[:, :count], pooled.rows[:, :count] = best.squares, best.rows
    starts = np.arange(queries) * width
    places = np.arange(len(query)) + (starts + count + counts - counts.cumsum())[query]
    pooled.squares.ravel()[places], pooled.rows.ravel()[places] = squares, rows
    kept = np.argpartition(pooled.squares, count - 1, axis=1)[:, :count] + starts[:, None]
    return Nearest(pooled.squares.take(kept), pooled.rows.take(kept))


def _merged(best: Nearest, scores: NDArray[Any], rows: Indices, lengths: Floats) -> Nearest:
    count = best.squares.shape[1]
    limit = (best.squares.max(axis=1) - lengths).astype(scores.dtype)
    if np.isinf(limit).any() and len(rows) > count:
        limit = np.minimum(limit, np.partition(scores, count - 1, axis=1)[:, count - 1])
    hits = np.flatnonzero(scores <= limit[:, None])
    query, column = np.divmod(hits, len(rows))
    return nearer(best, query, rows[column], scores.take(hits) + lengths[query])


def _recompute(queries: Points, best: Nearest, doubtful: NDArray[np.bool_]) -> None:
    """From differences of the stored values, which are exact however close two points are."""
    query, place = np.nonzero(doubtful)
    others = Points(queries.values, best.rows[query, place], queries.scale)
    for block in others.blocks():
        offsets = others.offsets(np.arange(block.start, block.stop), queries.stored(query[block]), np.float64)
        best.squares[query[block], place[block]] = squared_lengths(offsets)


def improve(
    known: Nearest, queries: Points, panel: Points, screen: Screen, dtype: type[np.floating[Any]] = np.float32
) -> Nearest:
    """The nearest among `known` and the panel. Each query counts as its own nearest."""
    tile, best = _Tile(queries, dtype), known[np.arange(len(queries))]
    reach = best.squares.max(axis=1)
    for scores, rows in tile.scores(panel, screen.batches(queries, reach, best.rows.shape[1])):
        best = _merged(best, scores, rows, tile.lengths)
        reach[:] = np.maximum(best.squares.max(axis=1), 0) + tile.error
    itself = best.rows == queries.rows[:, None]
    best.squares[itself & np.isfinite(best.squares)] = 0
    doubtful = best.squares * TOLERANCE < tile.error[:, None]
    unresolved = np.flatnonzero(doubtful.all(axis=1))
    doubtful[unresolved] = False
    _recompute(queries, best, doubtful & ~itself)
    if len(unresolved):
        # Rounding may have chosen these queries' neighbours. Alone, a query is its own centre and has none.
        coordinates = queries.offsets(unresolved, tile.origin, np.float64)
        for part in [unresolved] if dtype is np.float32 else [unresolved[half] for half in halves(coordinates)]:
            if len(part):
                best[part] = improve(known[part], queries.subset(part), panel, screen, np.float64)
    return best


def count_closer(squared_radius: float, queries: Points, panel: Points, screen: Screen) -> Indices:
    tile = _Tile(queries, np.float64)
    counts = np.zeros(len(queries), np.intp)
    for scores, _ in tile.scores(panel, screen.batches(queries, np.full(len(queries), squared_radius), len(panel))):
        counts += np.count_nonzero(scores < (squared_radius - tile.lengths)[:, None], axis=1)
    return counts
