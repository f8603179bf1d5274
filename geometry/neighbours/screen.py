"""Ruling out, cheaply and safely, the points that cannot be near any query of a tile."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from cutplane.geometry.neighbours.sketch import Shadows, Sketch, narrowed
from cutplane.geometry.parallel import in_parallel, slices
from cutplane.geometry.points import Floats, Indices, Points, squared_lengths

# Far more than float32 rounding moves a squared distance, as a share of the two squared lengths.
SLACK = 1e-4
# Squares below this have lost digits in float32.
UNDERFLOW = 1e-36
FIRST_BATCH = 768
COARSE_WIDTHS = (14, 62)
CACHED_ROWS = 1536
# A level is skipped if a trial shows that it saves the next less than it costs. Costs are counted in columns.
TRIAL_ROWS = 128
COMPARING_COST = 8
MEASURING_COST = 48


class Screen(Protocol):
    """Built for one panel of the points."""

    def batches(self, queries: Points, reach: Floats, count: int) -> Iterator[Indices]:
        """Batches of the panel that hold each query's `count` nearest within its squared `reach`.

        The caller lowers `reach` in place between batches.
        """


ScreenFactory = Callable[[Points, Sketch], Screen]


class _Level:
    """The panel's shadows at one width."""

    def __init__(self, shadows: Shadows, width: int) -> None:
        self.width, self.cost = width, width + COMPARING_COST
        # With two more columns, one matrix product gives squared distance minus reach.
        self.table = np.ones((len(shadows), width + 2), np.float32)
        for block in slices(len(shadows), CACHED_ROWS):
            self.table[block, :width] = own = narrowed(shadows[block], width)
            self.table[block, width] = squared_lengths(own) * (1 - SLACK)

    def weights(self, queries: Shadows, reach: Floats) -> NDArray[np.float32]:
        shadows = narrowed(queries, self.width)
        constant = (squared_lengths(shadows) * (1 - SLACK) - reach * (1 + SLACK) - UNDERFLOW).astype(np.float32)
        return np.column_stack([-2 * shadows, np.ones_like(constant), constant])

    def survivors(self, queries: Shadows, reach: Floats, candidates: Indices) -> tuple[Indices, NDArray[np.float32]]:
        """Those whose shadow is within reach of some query's, and by how much at most."""
        weights = self.weights(queries, reach)
        margins = np.empty(len(candidates), np.float32)
        for block in slices(len(candidates), CACHED_ROWS):
            (weights @ self.table.take(candidates[block], axis=0).T).min(axis=0, out=margins[block])
        return candidates[margins <= 0], margins[margins <= 0]


def _lowest(keys: NDArray[np.float32], count: int) -> Indices:
    return np.argpartition(keys, count)[:count] if count < len(keys) else np.arange(len(keys))


class ShadowScreen:
    """Compares ever wider shadows, and offers the likeliest points early so that the reach soon shrinks."""

    def __init__(self, panel: Points, sketch: Sketch) -> None:
        self.sketch = sketch
        shadows = sketch(panel)
        widest = shadows.shape[1]
        widths = (widest, *(width for width in reversed(COARSE_WIDTHS) if 2 * width < widest))
        self.levels = list(in_parallel(partial(_Level, shadows), widths))[::-1]
        self.next_costs = [*(level.cost for level in self.levels[1:]), panel.columns + MEASURING_COST]

    def batches(self, queries: Points, reach: Floats, count: int) -> Iterator[Indices]:
        shadows, coarsest, size = self.sketch(queries), self.levels[0], FIRST_BATCH + 4 * count
        coarse = narrowed(shadows, coarsest.width)
        centre = coarse.mean(axis=0, keepdims=True)
        from_centre = coarsest.table @ coarsest.weights(centre, np.zeros(1))[0]
        if np.isinf(reach).any():
            first = _lowest(from_centre, size)
            yield first
            from_centre[first] = np.nan
        radius = (np.linalg.norm(coarse - centre, axis=1) + np.sqrt(reach)).max()
        candidates = np.flatnonzero(from_centre <= radius**2 * (1 + SLACK) + UNDERFLOW)
        for level, next_cost in zip(self.levels, self.next_costs, strict=True):
            trial = candidates[:: len(candidates) // TRIAL_ROWS + 1]
            ruled_out = len(trial) - len(level.survivors(shadows, reach, trial)[0])
            if ruled_out * next_cost <= len(trial) * level.cost:
                continue
            candidates, margins = level.survivors(shadows, reach, candidates)
            if level is self.levels[len(self.levels) // 2] and len(candidates) > 2 * size:
                likeliest = _lowest(margins, size)
                yield candidates[likeliest]
                candidates = np.delete(candidates, likeliest)
                if level is self.levels[-1]:
                    candidates, _ = level.survivors(shadows, reach, candidates)
        yield candidates
