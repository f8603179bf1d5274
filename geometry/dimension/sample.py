"""What an estimator is given: points, and the nearest neighbours of the anchors among them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from cutplane.geometry.dimension.spectrum import Spectrum, spectrum_of
from cutplane.geometry.neighbours.search import Search
from cutplane.geometry.parallel import in_parallel, slices
from cutplane.geometry.points import Floats, Indices, Points

# Small enough that a block's temporaries stay in the processor's cache.
CACHED_VALUES = 2**16
GATHERED_VALUES = 2**19


@dataclass(frozen=True)
class Settings:
    """`anchors` is the most points at which to estimate. With `pope`, MLE divides by k - 2."""

    anchors: int | None = None
    seed: int = 0
    pope: bool = False
    twonn_trim: float = 0.1
    search: Search = field(default_factory=Search)


@dataclass(frozen=True, eq=False)
class Sample:
    """`distances` and `indices` have a row for each anchor, nearest first. Indices count among all `points`."""

    points: Points
    anchors: Indices
    distances: Floats
    indices: Indices
    settings: Settings

    @cached_property
    def spectrum(self) -> Spectrum:
        return spectrum_of(self.points if self.is_whole else self.points.subset(self.anchors))

    @property
    def is_whole(self) -> bool:
        return len(self.anchors) == len(self.points)

    def each_block(self, function: Callable[[slice], NDArray[Any]], values_an_anchor: int) -> NDArray[Any]:
        blocks = slices(len(self.anchors), CACHED_VALUES // values_an_anchor)
        return np.concatenate(list(in_parallel(function, blocks)))

    def each_neighbourhood(
        self, k: int, function: Callable[[NDArray[Any]], NDArray[Any]], dtype: DTypeLike
    ) -> NDArray[Any]:
        """`function` takes a block of anchors × k × columns: the offsets of each anchor's neighbours from it."""

        def visit(block: slice) -> NDArray[Any]:
            origins = self.points.stored(self.anchors[block])[:, None]
            return function(self.points.offsets(self.indices[block, :k], origins, dtype))

        return self.each_block(visit, max(k * k, k * self.points.columns * CACHED_VALUES // GATHERED_VALUES))


def take_sample(points: Points, neighbours: int, settings: Settings) -> Sample:
    anchors = points.sample(settings.anchors or len(points), settings.seed)
    if neighbours == 0:
        return Sample(points, anchors, np.empty((len(anchors), 0)), np.empty((len(anchors), 0), np.intp), settings)
    return Sample(points, anchors, *settings.search.nearest(points, anchors, neighbours), settings)


def inner_products(vectors: NDArray[Any]) -> NDArray[Any]:
    return vectors @ vectors.swapaxes(-1, -2)
