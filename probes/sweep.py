"""Carries out a protocol's plans on the engine."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cutplane.geometry.targets import Target
from cutplane.probes.climbs import Search
from cutplane.probes.cuts import Cutter
from cutplane.probes.engine import Engine
from cutplane.probes.findings import Findings, Point, TargetResult
from cutplane.probes.protocols import Ball, Paper, Plan, Task

PICTURED_TARGETS = 12


@dataclass(eq=False)
class Sweep:
    """`on_progress` gets the tasks done and wanted so far. What `findings` already holds is not searched again."""

    engine: Engine
    cutter: Cutter
    protocol: Ball | Paper
    findings: Findings = field(default_factory=Findings)
    on_progress: Callable[[int, int], None] = lambda done, wanted: None

    def run(self, targets: Sequence[Target], planner: Callable[[Target], Plan] | None = None) -> list[TargetResult]:
        """`planner` replaces the protocol's own plans. A later call reuses the compiled step and the findings."""
        self._pictured = set(targets[:PICTURED_TARGETS])
        self._results: dict[Target, TargetResult] = {}
        self._missing: dict[Target, int] = {}
        self._queued: list[tuple[Task, Callable[[], None]]] = []
        self._epoch = self._clock() - self.findings.seconds
        for target in targets:
            plan = (planner or self.protocol.plan)(target)
            self._request(plan, next(plan))
        self._submit_queued()
        self._report_progress()
        # A plane of a large model takes minutes, and the progress bar should show life meanwhile.
        self.engine.run(on_step=self._report_progress)
        return [self._results[target] for target in targets]

    def _request(self, plan: Plan, tasks: list[Task]) -> None:
        missing = [task for task in tasks if task.key not in self.findings.points]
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
            if (found := self.findings.images.get(task.key)) is not None:
                images.update(zip((0, *task.dims), found, strict=True))
        points = sorted(point for task in tasks for point in self.findings.points[task.key])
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
            self.findings.images[task.key] = np.clip(images, 0, 1).astype(np.float16)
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
        self.findings.points[task.key] = points
        self._missing[task.target] -= 1
        if self._missing[task.target] == 0:
            on_round_done()
            self._submit_queued()
        self.findings.seconds = self._clock() - self._epoch
        self._report_progress()

    def _clock(self) -> float:
        return time.perf_counter() - self.engine.compile_seconds

    def _report_progress(self) -> None:
        done = len(self.findings.points)
        self.on_progress(done, done + sum(self._missing.values()))
