"""The search: a k-d tree for a few columns, and matrix products for more."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from cutplane.geometry.neighbours.mutual import search_mutually, too_close
from cutplane.geometry.neighbours.screen import ScreenFactory, ShadowScreen
from cutplane.geometry.neighbours.tile import Nearest, count_closer
from cutplane.geometry.neighbours.tiling import Progress, Tiling
from cutplane.geometry.parallel import in_parallel, slices, thread_count
from cutplane.geometry.points import Floats, Indices, Points

TREE_COLUMNS = 6
SORTED_VALUES = 2**16
# A mutual search reads all the data in every round, which a larger file may not keep in memory.
MUTUAL_BYTES = 2**32
# With more columns than rows, and so few rows, fitting a screen costs more than it can save.
FEW_ROWS = 2500
CENTRED_ON = 64


def unreported(share: float) -> None:
    """Progress that nobody watches."""


@dataclass(frozen=True, eq=False)
class Search:
    """`progress` is told each share of a search as it is done."""

    screen: ScreenFactory = ShadowScreen
    progress: Progress = unreported

    def quietly(self) -> "Search":
        return Search(self.screen)

    def nearest(self, points: Points, anchors: Indices, k: int) -> tuple[Floats, Indices]:
        """Distances to each anchor's k nearest other points, ascending, and which points they are."""
        if points.columns <= TREE_COLUMNS:
            return self._nearest_by_tree(points, anchors, k)
        best, is_whole = Nearest.unknown(len(anchors), k + 1), np.array_equal(anchors, np.arange(len(points)))
        can_be_mutual = (
            is_whole and self.screen is ShadowScreen and len(points) * points.values[0].nbytes < MUTUAL_BYTES
        )
        if not (can_be_mutual and 2 * k < len(points) <= min(FEW_ROWS, points.columns)):
            tiling = Tiling(points, anchors, self.screen)
            if not (can_be_mutual and tiling.screens_poorly(k + 1)):
                return _in_order(tiling.improve(best, self.progress), points)
        origin = points.centre(points.spaced(CENTRED_ON))
        search_mutually(best, points, origin, self.progress)
        if len(again := np.flatnonzero(too_close(best.squares, points, origin))):
            best[again] = Tiling(points, again, self.screen).improve(Nearest.unknown(len(again), k + 1), unreported)
        return _in_order(best, points)

    def count_within(self, points: Points, anchors: Indices, radius: float) -> Indices:
        """How many other points lie closer than `radius` to each anchor."""
        if points.columns <= TREE_COLUMNS:
            tree = _tree(points)
            return tree.query_ball_point(tree.data[anchors], radius, return_length=True, workers=thread_count()) - 1
        counts, tiling = np.full(len(anchors), -1), Tiling(points, anchors, self.screen)
        for tile, found in tiling.visit(lambda _, *job: count_closer(radius**2, *job), self.progress):
            counts[tile] += found
        return counts

    def _nearest_by_tree(self, points: Points, anchors: Indices, k: int) -> tuple[Floats, Indices]:
        tree = _tree(points)
        # Queries in the tree's own order find their leaves in the cache.
        place = np.empty(len(points), np.intp)
        place[tree.indices] = np.arange(len(points))
        order = np.argsort(place[anchors])
        distances, indices = np.empty((len(anchors), k)), np.empty((len(anchors), k), np.intp)
        found = tree.query(tree.data.take(anchors[order], axis=0), range(2, k + 2), workers=thread_count())
        distances[order], indices[order] = found
        self.progress(1.0)
        return distances, indices


def _in_order(best: Nearest, points: Points) -> tuple[Floats, Indices]:
    """Sorts in place, and leaves out each query itself."""
    position = np.empty(len(points.values), np.intp)
    position[points.rows] = np.arange(len(points))
    count, width = best.rows.shape

    def sort(block: slice) -> None:
        squares, rows = best.squares[block], best.rows[block]
        order = np.argsort(squares, axis=1) + np.arange(len(rows))[:, None] * width
        squares[:], rows[:] = np.sqrt(squares.take(order)), position.take(rows.take(order))

    list(in_parallel(sort, slices(count, SORTED_VALUES // width)))
    return best.squares[:, 1:], best.rows[:, 1:]


def _tree(points: Points) -> KDTree:
    coordinates = points.stored(slice(None)).astype(np.float64) * points.scale
    return KDTree(coordinates, leafsize=24, balanced_tree=False)
