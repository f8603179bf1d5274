"""Carries out a protocol's plans on the engine, and keeps what every plane gave."""

import json
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cutplane.errors import InputError
from cutplane.geometry.critical import Measurement
from cutplane.geometry.targets import Target
from cutplane.probes.cuts import Cutter
from cutplane.probes.engine import Engine, Search
from cutplane.probes.protocols import Ball, Paper, Plan, Task

CHECKPOINT_VERSION = 1
PICTURED_TARGETS = 12


class Point(NamedTuple):
    """The best point of one plane at one dimension: a row of the run's table."""

    plane: int
    dim: int
    score: float
    loss: float
    is_top: bool
    steps: int
    stop: str
    distance: float
    out_of_range: float
    start_row: int


def _key(task: Task) -> str:
    return f"{task.target.label} {task.plane} {','.join(map(str, task.dims))}"


@dataclass
class Findings:
    """Finished tasks by key. `images` holds the start and the points found on the first plane of some."""

    points: dict[str, list[Point]] = field(default_factory=dict)
    images: dict[str, NDArray[np.float16]] = field(default_factory=dict)
    seconds: float = 0.0

    @property
    def evaluations(self) -> int:
        return sum(point.steps for points in self.points.values() for point in points)

    def save(self, path: Path) -> None:
        index = {
            "version": CHECKPOINT_VERSION,
            "seconds": self.seconds,
            "points": self.points,
            "images": [*self.images],
        }
        np.savez(path, *self.images.values(), index=np.frombuffer(json.dumps(index).encode(), np.uint8))

    @classmethod
    def load(cls, path: Path) -> "Findings":
        with np.load(path) as stored:
            index = json.loads(stored["index"].tobytes())
            if index["version"] > CHECKPOINT_VERSION:
                raise InputError("The interrupted run is from a newer cutplane. Upgrade, or delete that run.")
            points = {key: [Point(*values) for values in rows] for key, rows in index["points"].items()}
            images = {key: stored[f"arr_{position}"] for position, key in enumerate(index["images"])}
        return cls(points, images, index["seconds"])


@dataclass(frozen=True, eq=False)
class TargetResult:
    """`images` maps a dimension to the point found there on the first plane, and 0 to a start."""

    target: Target
    points: list[Point]
    images: dict[int, NDArray[np.float16]]
    nested: bool

    def measure(self, column: str = "score") -> Measurement:
        dims = np.unique([point.dim for point in self.points])
        values = np.array([getattr(point, column) for point in self.points], float).reshape(-1, len(dims))
        return Measurement(dims.astype(float), values, self.nested, self.target.classes)


@dataclass(eq=False)
class Sweep:
    """`on_progress` gets the tasks done and wanted so far. What `findings` already holds is not searched again."""

    engine: Engine
    cutter: Cutter
    protocol: Ball | Paper
    findings: Findings = field(default_factory=Findings)
    on_progress: Callable[[int, int], None] = lambda done, wanted: None

    def run(self, targets: Sequence[Target]) -> list[TargetResult]:
        self._pictured = set(targets[:PICTURED_TARGETS])
        self._results: dict[Target, TargetResult] = {}
        self._missing: dict[Target, int] = {}
        self._queued: list[tuple[Task, Callable[[], None]]] = []
        self._clock = time.perf_counter()
        for target in targets:
            plan = self.protocol.plan(target)
            self._request(plan, next(plan))
        self._submit_queued()
        self.engine.run()
        return [self._results[target] for target in targets]

    def _request(self, plan: Plan, tasks: list[Task]) -> None:
        missing = [task for task in tasks if _key(task) not in self.findings.points]
        self._missing[tasks[0].target] = len(missing)
        self._queued += [(task, partial(self._review, plan, tasks)) for task in missing]
        if not missing:
            self._review(plan, tasks)

    def _submit_queued(self) -> None:
        # Small planes take the most steps, so they go first and short climbs fill the end.
        for task, on_round_done in sorted(self._queued, key=lambda entry: entry[0].dims[0]):
            self.engine.submit(self._search(task), partial(self._record, task, on_round_done))
        self._queued = []

    def _review(self, plan: Plan, tasks: list[Task]) -> None:
        """All tasks of a round are in. A plan sees whole rounds only, so timing cannot change what it asks next."""
        target = tasks[0].target
        images: dict[int, NDArray[np.float16]] = {}
        for task in reversed(tasks):
            if (found := self.findings.images.get(_key(task))) is not None:
                images.update(zip((0, *task.dims), found, strict=True))
        points = sorted(point for task in tasks for point in self.findings.points[_key(task)])
        self._results[target] = TargetResult(target, points, images, self.protocol.nested)
        try:
            more = plan.send(self._results[target].measure())
        except StopIteration:
            return
        self._request(plan, more)

    def _search(self, task: Task) -> Search:
        cut = self.protocol.cut(self.cutter, task)
        outcomes = yield from self.protocol.search(cut, task.dims)
        if task.plane == 0 and task.target in self._pictured:
            images = [cut.start, *(cut.pixels(outcome.theta) for outcome in outcomes)]
            self.findings.images[_key(task)] = np.clip(images, 0, 1).astype(np.float16)
        return [
            Point(
                task.plane,
                dim,
                min(math.exp(outcome.log_score), 1.0),
                outcome.excess + task.target.loss_floor,
                outcome.is_top,
                outcome.steps,
                outcome.stop.name.lower(),
                float(np.linalg.norm(outcome.theta)),
                outcome.out_of_range,
                cut.start_row,
            )
            for dim, outcome in zip(task.dims, outcomes, strict=True)
        ]

    def _record(self, task: Task, on_round_done: Callable[[], None], points: Any) -> None:
        self.findings.points[_key(task)] = points
        self._missing[task.target] -= 1
        if self._missing[task.target] == 0:
            on_round_done()
            self._submit_queued()
        now = time.perf_counter()
        self.findings.seconds += now - self._clock
        self._clock = now
        done = len(self.findings.points)
        self.on_progress(done, done + sum(self._missing.values()))
