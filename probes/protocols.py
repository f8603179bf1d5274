"""The two protocols: which planes a target gets, and how each is searched."""

import itertools
import math
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from cutplane.geometry.critical import Measurement
from cutplane.geometry.targets import Target
from cutplane.probes import ball
from cutplane.probes.climbs import Search
from cutplane.probes.cuts import Cut, Cutter


class Task(NamedTuple):
    """One plane of a target, searched at these dimensions."""

    target: Target
    plane: int
    dims: tuple[int, ...]

    @property
    def key(self) -> str:
        return f"{self.target.label} {self.plane} {','.join(map(str, self.dims))}"


# A plan yields all the tasks it wants so far, and is sent their measurement. The last one stands.
Plan = Generator[list[Task], Measurement, None]


@dataclass(frozen=True)
class Paper:
    """Adam from the start, on new planes at each dimension of a fixed grid."""

    dims: tuple[int, ...]
    planes: int = 10
    steps: int = 300

    GRID: ClassVar = (1, 3, 5, 10, 15, 30, 50, 75, 100, 200, 300, 500, 1000)
    nested: ClassVar = False

    @property
    def expected_tasks(self) -> float:
        return self.planes * len(self.dims)

    def cut(self, cutter: Cutter, task: Task) -> Cut:
        return cutter.cut(task.target, task.plane, task.dims[0])

    def search(self, cut: Cut, dims: Sequence[int]) -> Search:
        return (yield [cut.climb(dims[0], self.steps)])

    def plan(self, target: Target) -> Plan:
        yield [Task(target, plane, (dim,)) for dim in self.dims for plane in range(self.planes)]


@dataclass(frozen=True)
class Ball:
    """The best point within `radius`, on nested planes. Without `planes`, it adds them until `precision` is met."""

    dims: tuple[int, ...]
    radius: float
    precision: float = 0.1
    max_planes: int = 400
    planes: int | None = None
    steps: int = ball.DEFAULT_STEPS
    refines_dims: bool = True

    GRID: ClassVar = tuple(2**power for power in range(31))
    PILOT_PLANES: ClassVar = (4, 12)
    # A mean curve that jumps this much between two dimensions is too steep for its grid, unless one plane is the cause.
    UNRESOLVED_JUMP: ClassVar = 0.6
    PART_OF_JUMP: ClassVar = 0.1
    FINEST_RATIO: ClassVar = 1.03
    # Of log d* between planes. It only sizes the batch.
    USUAL_SPREAD: ClassVar = 0.7
    nested: ClassVar = True

    @property
    def expected_tasks(self) -> float:
        return self.planes or min((self.USUAL_SPREAD / self.precision) ** 2, self.max_planes)

    def cut(self, cutter: Cutter, task: Task) -> Cut:
        return cutter.cut(task.target, task.plane)

    def search(self, cut: Cut, dims: Sequence[int]) -> Search:
        return ball.BallSearch(cut, self.radius, self.steps).run(dims)

    def plan(self, target: Target) -> Plan:
        fewest, most = self.PILOT_PLANES
        dims, count = self.dims, min(self.planes or min(max(self._fewest, fewest), self.max_planes), most)
        measured = yield [Task(target, plane, dims) for plane in range(count)]
        while self.refines_dims and (finer := self._finer(dims, measured.scores)) != dims:
            dims = finer
            measured = yield [Task(target, plane, dims) for plane in range(count)]
        while (wanted := self.planes or self._planes_wanted(measured)) > count:
            count = wanted
            measured = yield [Task(target, plane, dims) for plane in range(count)]

    def _finer(self, dims: tuple[int, ...], scores: np.ndarray) -> tuple[int, ...]:
        gaps = [
            (jump, round(math.sqrt(low * high)))
            for jump, (low, high) in zip(np.diff(scores.mean(axis=0)), itertools.pairwise(dims), strict=True)
            if high - low > 1 and high / low > self.FINEST_RATIO
        ]
        if all(jump <= self.UNRESOLVED_JUMP + 1 / len(scores) for jump, _ in gaps):
            return dims
        return tuple(sorted({*dims, *(middle for jump, middle in gaps if jump > self.PART_OF_JUMP)}))

    def _planes_wanted(self, measured: Measurement) -> int:
        count = len(measured.scores)
        shortfall = (measured.standard_error(0.5) / self.precision) ** 2
        # Few planes judge their own error poorly, so they may not ask for many more at once.
        wanted = count if shortfall <= 1 else math.ceil(count * np.clip(shortfall, 1.15, 1 + min(count / 8, 2)))
        return min(max(wanted, self._fewest), self.max_planes)

    @property
    def _fewest(self) -> int:
        """A few planes can agree by luck, which a fine precision must not rest on."""
        return round(2 / self.precision) - 3

    def hit_cap(self, measured: Measurement) -> bool:
        return self.planes is None and measured.standard_error(0.5) > self.precision


def grid(values: Sequence[int], max_dim: int) -> tuple[int, ...]:
    return (*(dim for dim in values if dim < max_dim), max_dim)
