"""The search: a k-d tree for a few columns, and screened matrix products for more."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeVar

import numpy as np
from scipy.spatial import KDTree

from cutplane.geometry.neighbours.mutual import search_mutually, too_close
from cutplane.geometry.neighbours.screen import Screen, ScreenFactory, ShadowScreen
from cutplane.geometry.neighbours.sketch import WHOLE_COLUMNS, fit_sketch, tiles
from cutplane.geometry.neighbours.tile import Nearest, count_closer, improve
from cutplane.geometry.parallel import in_parallel, slices, thread_count
from cutplane.geometry.points import Floats, Indices, Points, random_rows

TREE_COLUMNS = 6
# A smaller tile lets fewer candidates through, which repays its overhead only under a wide sketch.
TILE_QUERIES = (256, 128)
WIDE_SKETCH = 100
SORTED_VALUES = 2**16
# Every tile visits one panel before the next is touched, so a file larger than memory is read once.
PANEL_BYTES = 2**30
PANEL_ROWS = 2**17
# A mutual search takes half the distances and needs no screen. It reads all the data in every round.
MUTUAL_SHARE = 0.4
MUTUAL_BYTES = 2**32
TRIAL_TILES = 4

Found = TypeVar("Found")


def unreported(share: float) -> None:
    """Progress that nobody watches."""


@dataclass
class _Counted:
    """A screen that counts what it lets through."""

    screen: Screen
    passed: int = 0

    def batches(self, queries: Points, reach: Floats, count: int) -> Iterator[Indices]:
        for batch in self.screen.batches(queries, reach, count):
            self.passed += len(batch)
            yield batch


class _Tiling:
    """The anchors in tiles, and the points in panels."""

    def __init__(self, points: Points, anchors: Indices, screen: ScreenFactory) -> None:
        self.points, self.queries = points, points.subset(anchors)
        self.sketch = sketch = fit_sketch(points, len(anchors))
        self.tiles = tiles(self.queries, sketch, TILE_QUERIES[sketch.basis.shape[1] > WIDE_SKETCH])
        parts = slices(len(points), min(PANEL_ROWS, PANEL_BYTES // points.values[0].nbytes))
        self.panels = [points.subset(rows) for rows in parts]
        self._screen = lru_cache(maxsize=1)(lambda panel: screen(panel, sketch))

    def visit(
        self, job: Callable[[Indices, Points, Points, Screen], Found], progress: Callable[[float], object]
    ) -> Iterator[tuple[Indices, Found]]:
        def visit_panel(panel: Points) -> Iterator[Found]:
            screen = self._screen(panel)
            return in_parallel(lambda tile: job(tile, self.queries.subset(tile), panel, screen), self.tiles)

        for panel in self.panels:
            for tile, found in zip(self.tiles, visit_panel(panel), strict=True):
                progress(len(tile) / len(self.queries) * len(panel) / len(self.points))
                yield tile, found

    def improve(self, best: Nearest, progress: Callable[[float], object]) -> Nearest:
        for tile, found in self.visit(lambda tile, *job: improve(best[tile], *job), progress):
            best[tile] = found
        return best

    def screens_poorly(self, count: int) -> bool:
        """Whether a trial on a few tiles shows that a mutual search would be both faster and precise enough."""
        points, panel = self.points, self.panels[0]
        is_worth_trying = points.columns > WHOLE_COLUMNS and len(self.tiles) >= 4 * TRIAL_TILES
        fits = len(points) * points.values[0].nbytes <= MUTUAL_BYTES
        if not (is_worth_trying and fits and np.array_equal(self.queries.rows, points.rows)):
            return False
        screen = self._screen(panel)

        def trial(tile: Indices) -> tuple[float, float]:
            queries, counted = points.subset(tile), _Counted(screen)
            found = improve(Nearest.unknown(len(tile), count), queries, panel, counted)
            return counted.passed / len(panel), too_close(found.squares, queries, self.sketch.origin).mean()

        tried = [self.tiles[place] for place in random_rows(len(self.tiles), TRIAL_TILES, seed=0)]
        passed, redone = np.mean(list(in_parallel(trial, tried)), axis=0)
        return bool(passed * (1 - redone) > MUTUAL_SHARE)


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
        tiling, best = _Tiling(points, anchors, self.screen), Nearest.unknown(len(anchors), k + 1)
        if self.screen is not ShadowScreen or not tiling.screens_poorly(k + 1):
            tiling.improve(best, self.progress)
            return _in_order(best, points)
        search_mutually(best, points, tiling.sketch.origin, self.progress)
        if len(again := np.flatnonzero(too_close(best.squares, points, tiling.sketch.origin))):
            best[again] = _Tiling(points, again, self.screen).improve(Nearest.unknown(len(again), k + 1), unreported)
        return _in_order(best, points)

    def count_within(self, points: Points, anchors: Indices, radius: float) -> Indices:
        """How many other points lie closer than `radius` to each anchor."""
        if points.columns <= TREE_COLUMNS:
            tree = _tree(points)
            return tree.query_ball_point(tree.data[anchors], radius, return_length=True, workers=thread_count()) - 1
        counts, tiling = np.full(len(anchors), -1), _Tiling(points, anchors, self.screen)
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
