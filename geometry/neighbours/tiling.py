"""A screened search: the anchors go in tiles, and the points in panels."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeVar

import numpy as np

from cutplane.geometry.neighbours.mutual import too_close
from cutplane.geometry.neighbours.screen import Screen, ScreenFactory
from cutplane.geometry.neighbours.sketch import WHOLE_COLUMNS, fit_sketch, tiles
from cutplane.geometry.neighbours.tile import Nearest, improve, most_rows
from cutplane.geometry.parallel import in_parallel, slices
from cutplane.geometry.points import Floats, Indices, Points, random_rows

# A smaller tile lets fewer candidates through, which repays its overhead only under a wide sketch.
TILE_QUERIES = (256, 128)
WIDE_SKETCH = 100
# Every tile visits one panel before the next is touched, so a file larger than memory is read once.
PANEL_BYTES = 2**30
PANEL_ROWS = 2**17
TRIAL_TILES = 4
# A mutual search takes half the distances and needs no screen, so it wins once a screen lets this share through.
MUTUAL_SHARE = 0.4

Found = TypeVar("Found")
Progress = Callable[[float], object]


@dataclass
class _Counted:
    """A screen that counts what it lets through."""

    screen: Screen
    passed: int = 0

    def batches(self, queries: Points, reach: Floats, count: int) -> Iterator[Indices]:
        for batch in self.screen.batches(queries, reach, count):
            self.passed += len(batch)
            yield batch


class Tiling:
    def __init__(self, points: Points, anchors: Indices, screen: ScreenFactory) -> None:
        self.points, self.queries = points, points.subset(anchors)
        self.sketch = sketch = fit_sketch(points, len(anchors))
        size = min(TILE_QUERIES[sketch.basis.shape[1] > WIDE_SKETCH], most_rows(points))
        self.tiles = tiles(self.queries, sketch, size)
        parts = slices(len(points), min(PANEL_ROWS, PANEL_BYTES // points.values[0].nbytes))
        self.panels = [points.subset(rows) for rows in parts]
        self._screen = lru_cache(maxsize=1)(lambda panel: screen(panel, sketch))

    def visit(
        self, job: Callable[[Indices, Points, Points, Screen], Found], progress: Progress
    ) -> Iterator[tuple[Indices, Found]]:
        def visit_panel(panel: Points) -> Iterator[Found]:
            screen = self._screen(panel)
            return in_parallel(lambda tile: job(tile, self.queries.subset(tile), panel, screen), self.tiles)

        for panel in self.panels:
            for tile, found in zip(self.tiles, visit_panel(panel), strict=True):
                progress(len(tile) / len(self.queries) * len(panel) / len(self.points))
                yield tile, found

    def improve(self, best: Nearest, progress: Progress) -> Nearest:
        for tile, found in self.visit(lambda tile, *job: improve(best[tile], *job), progress):
            best[tile] = found
        return best

    def screens_poorly(self, count: int) -> bool:
        """Whether a trial on a few tiles shows that a mutual search would be both faster and precise enough."""
        points, panel = self.points, self.panels[0]
        if points.columns <= WHOLE_COLUMNS or len(self.tiles) < 4 * TRIAL_TILES:
            return False
        screen = self._screen(panel)

        def trial(tile: Indices) -> tuple[float, float]:
            queries, counted = points.subset(tile), _Counted(screen)
            found = improve(Nearest.unknown(len(tile), count), queries, panel, counted)
            return counted.passed / len(panel), too_close(found.squares, queries, self.sketch.origin).mean()

        tried = [self.tiles[place] for place in random_rows(len(self.tiles), TRIAL_TILES, seed=0)]
        passed, redone = np.mean(list(in_parallel(trial, tried)), axis=0)
        return bool(passed * (1 - redone) > MUTUAL_SHARE)
