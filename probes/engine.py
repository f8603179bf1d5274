"""Runs many climbs at once, in batches of one fixed shape whose rows are refilled as they finish.

Rows never interact and are rounded alike in every batch, so a climb's result does not depend on what ran beside it.
"""

import math
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from operator import methodcaller
from typing import Any, NamedTuple

from cutplane.geometry.planes import PlaneFamily
from cutplane.probes.classifier import Classifier
from cutplane.probes.climbs import Climb, Outcome, Search
from cutplane.probes.lane import Lane, exact_sizes
from cutplane.probes.layout import Layout
from cutplane.probes.solvers import Solver
from cutplane.probes.step import Step


@dataclass
class _Job:
    search: Search
    on_result: Callable[[Any], None]
    outcomes: list[Any]


class _Request(NamedTuple):
    job: _Job
    position: int
    climb: Climb


class Engine:
    def __init__(self, classifier: Classifier, family: PlaneFamily, solver: Solver, layout: Layout) -> None:
        self.classifier, self.family, self.solver, self.layout = classifier, family, solver, layout
        self._waiting: deque[tuple[Search, Callable[[Any], None]]] = deque()
        self._ready: deque[_Request] = deque()
        # What each row of each lane is doing.
        self._lanes: dict[Lane, dict[int, _Request]] = {}
        self._open_jobs = 0
        self.compile_seconds = 0.0

    def submit(self, search: Search, on_result: Callable[[Any], None]) -> None:
        """`on_result` may submit more."""
        self._waiting.append((search, on_result))

    def run(self, on_step: Callable[[], None]) -> None:
        """Until every search has returned. If memory runs out, the unfinished climbs start again in smaller batches."""
        runtime = self.classifier.runtime
        while self._has_work():
            try:
                with runtime.side_by_side(self.layout.lanes), ThreadPoolExecutor(self.layout.lanes) as threads:
                    self._lanes = self._lanes or {lane: {} for lane in self._compile(threads)}
                    self._keep_busy(threads, on_step)
            except Exception as error:
                if not runtime.is_out_of_memory(error):
                    raise
                self._ready.extendleft(request for rows in self._lanes.values() for request in rows.values())
                self.layout, self._lanes = self.layout.smaller(), {}

    def _compile(self, threads: ThreadPoolExecutor) -> list[Lane]:
        """First alone, since two threads must not trace Keras at once. Then together, for each lane's own copy."""
        started, example = time.perf_counter(), self._ready[0].climb
        step, rows = Step(self.classifier, self.family, self.solver, example), self.layout.rows
        sizes = exact_sizes(step, rows, example) if self.layout.is_elastic else []
        lanes = [Lane(step, rows, example, sizes) for _ in range(self.layout.lanes)]
        for running in [set(range(rows))] + [set()] * bool(sizes):
            warm_up = methodcaller("run", {}, running, 1)
            warm_up(lanes[0])
            list(threads.map(warm_up, lanes))
        self.compile_seconds += time.perf_counter() - started
        return lanes

    def _keep_busy(self, threads: ThreadPoolExecutor, on_step: Callable[[], None]) -> None:
        idle = list(self._lanes)
        running: deque[tuple[Lane, Future[dict[int, Outcome]]]] = deque()
        while self._has_work() or running:
            while idle and self._has_work():
                running.append(self._launch(idle.pop(), threads))
            lane, ended = running.popleft()
            self._collect(self._lanes[lane], ended.result())
            if self._lanes[lane]:
                running.append(self._launch(lane, threads))
            else:
                idle.append(lane)
            on_step()

    def _has_work(self) -> bool:
        # More searches than rows stay open, so that they end together instead of leaving a long, thin tail.
        while self._waiting and self._open_jobs < 3 * self.layout.rows * self.layout.lanes:
            self._open_jobs += 1
            self._resume(_Job(*self._waiting.popleft(), outcomes=[]))
        return bool(self._ready)

    def _resume(self, job: _Job) -> None:
        try:
            climbs = job.search.send(job.outcomes) if job.outcomes else next(job.search)
        except StopIteration as end:
            self._open_jobs -= 1
            job.on_result(end.value)
        else:
            job.outcomes = [None] * len(climbs)
            self._ready.extend(_Request(job, position, climb) for position, climb in enumerate(climbs))

    def _launch(self, lane: Lane, threads: ThreadPoolExecutor) -> tuple[Lane, Future[dict[int, Outcome]]]:
        rows, fresh = self._lanes[lane], {}
        for row in range(self.layout.rows):
            if row not in rows and self._has_work() and len(rows) < self._share():
                rows[row] = self._ready.popleft()
                fresh[row] = rows[row].climb
        return lane, threads.submit(lane.run, fresh, set(rows), self.layout.burst)

    def _share(self) -> int:
        """When work runs short, lanes split it evenly, since a smaller batch takes less time."""
        return math.ceil((len(self._ready) + sum(map(len, self._lanes.values()))) / self.layout.lanes)

    def _collect(self, rows: dict[int, _Request], ended: dict[int, Outcome]) -> None:
        for row, outcome in ended.items():
            job, position, _ = rows.pop(row)
            job.outcomes[position] = outcome
            if all(job.outcomes):
                self._resume(job)
