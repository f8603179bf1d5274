"""The search: a k-d tree for a few columns, and screened matrix products for more."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from scipy.spatial import KDTree

from cutplane.geometry.neighbours.screen import Screen, ScreenFactory, ShadowScreen
from cutplane.geometry.neighbours.sketch import fit_sketch, tiles
from cutplane.geometry.neighbours.tile import Nearest, count_closer, improve
from cutplane.geometry.parallel import in_parallel, slices, thread_count
from cutplane.geometry.points import Floats, Indices, Points

TREE_COLUMNS = 6
# A smaller tile lets fewer candidates through, which repays its overhead only under a wide sketch.
TILE_QUERIES = (256, 128)
WIDE_SKETCH = 100
SORTED_VALUES = 2**16
# Every tile visits one panel before the next is touched, so a file larger than memory is read once.
PANEL_BYTES = 2**30
PANEL_ROWS = 2**17

Found = TypeVar("Found")


def unreported(share: float) -> None:
    """Progress that nobody watches."""


@dataclass(frozen=True, eq=False)
class Search:
    """`progress` is told each share of a search as it is done."""

    screen: ScreenFactory = ShadowScreen
    progress: Callable[[float], object] = unreported

    def quietly(self) -> "Search":
        return Search(self.screen)

    def nearest(self, points: Points, anchors: Indices, k: int) -> tuple[Floats, Indices]:
        """Distances to each anchor's k nearest other points, ascending, and which points they are."""
        if points.columns <= TREE_COLUMNS:
            return self._nearest_by_tree(points, anchors, k)
        best = Nearest(np.full((len(anchors), k + 1), np.inf), np.full((len(anchors), k + 1), -1))
        for tile, found in self._each_tile(points, anchors, lambda tile, *job: improve(best[tile], *job)):
            best[tile] = found
        return _in_order(best, points)

    def count_within(self, points: Points, anchors: Indices, radius: float) -> Indices:
        """How many other points lie closer than `radius` to each anchor."""
        if points.columns <= TREE_COLUMNS:
            tree = _tree(points)
            return tree.query_ball_point(tree.data[anchors], radius, return_length=True, workers=thread_count()) - 1
        counts = np.full(len(anchors), -1)
        for tile, found in self._each_tile(points, anchors, lambda _, *job: count_closer(radius**2, *job)):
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

    def _each_tile(
        self, points: Points, anchors: Indices, visit: Callable[[Indices, Points, Points, Screen], Found]
    ) -> Iterator[tuple[Indices, Found]]:
        sketch, queries = fit_sketch(points, len(anchors)), points.subset(anchors)
        groups = tiles(queries, sketch, TILE_QUERIES[sketch.basis.shape[1] > WIDE_SKETCH])

        def visit_panel(panel: Points) -> Iterator[Found]:
            screen = self.screen(panel, sketch)
            return in_parallel(lambda tile: visit(tile, queries.subset(tile), panel, screen), groups)

        for rows in slices(len(points), min(PANEL_ROWS, PANEL_BYTES // points.values[0].nbytes)):
            panel = points.subset(rows)
            for tile, found in zip(groups, visit_panel(panel), strict=True):
                self.progress(len(tile) / len(anchors) * len(panel) / len(points))
                yield tile, found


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
