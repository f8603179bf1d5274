"""Runs many climbs at once: one compiled step of one fixed shape, whose rows are refilled as they finish.

Rows never interact and the shape never changes, so a climb's result does not depend on what ran beside it.
"""

import time
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
from joblib import cpu_count
from numpy.typing import NDArray

from cutplane.errors import InputError
from cutplane.geometry.planes import PlaneFamily
from cutplane.probes.classifier import Classifier
from cutplane.probes.packing import Packing
from cutplane.probes.smoothing import Smoothing
from cutplane.probes.solvers import Batch, Solver, Stop, first_that_holds
from cutplane.training.backend import HAS_GPU, HAS_SERIAL_OPS, Tensor, compiled, ops

RECORDED = ("excess", "log_score", "is_top", "out_of_range", "theta")


@dataclass(frozen=True)
class Climb:
    """`inputs` holds the plane's recipe, `start`, `target`, `floor`, `dim`, `budget` and the solver's settings."""

    inputs: dict[str, Any]
    theta: NDArray[np.float32] | None = None


@dataclass(frozen=True)
class Outcome:
    """The point of least loss that a climb saw. `excess` is that loss above its floor."""

    excess: float
    log_score: float
    is_top: bool
    out_of_range: float
    theta: NDArray[np.float32]
    steps: int
    stop: Stop


# A search asks for some climbs, gets their outcomes, and in the end returns its result.
Search = Generator[list[Climb], list[Outcome], Any]


@dataclass(frozen=True)
class Layout:
    """`lanes` batches of `rows` run side by side. The host looks at one every `burst` steps."""

    rows: int
    lanes: int
    burst: int

    @classmethod
    def for_device(cls, classifier: Classifier, searches: float, rows: int | None = None) -> "Layout":
        """Empty rows cost as much as full ones, so a job of few `searches` gets small batches."""
        if HAS_GPU:
            values, most, lanes, burst, searches_a_row = 2**21, 512, 2, 4, 1
        else:
            # Small batches side by side stay in cache, and beat one large batch split between cores.
            lanes, searches_a_row = (cpu_count(), 6) if HAS_SERIAL_OPS else (2, 3)
            values, most, burst = 2**16, 64, 1
        # Logits left over from vectors of eight are rounded differently, so a row's place would affect its result.
        fewest = 8 if classifier.class_count % 2 else 4
        wanted = min(values / classifier.input_dim, max(searches / lanes / searches_a_row, fewest), most)
        return cls(rows or 2 ** int(np.log2(max(wanted, 2))), lanes, burst)


@dataclass
class _Job:
    search: Search
    on_result: Callable[[Any], None]
    outcomes: list[Any]


class _Lane:
    """One batch on the host. `owners` says whose outcome each row is."""

    def __init__(self, rows: int, first: Climb, inputs: Packing, state: Packing) -> None:
        self.packed_inputs, self.packed_state = (np.zeros((rows, part.width), np.float32) for part in (inputs, state))
        self.inputs, self.state = inputs.views(self.packed_inputs), state.views(self.packed_state)
        self.owners: dict[int, tuple[_Job, int]] = {}
        for row in range(rows):
            self.load(row, first)
        self.state["stop"][:] = Stop.BUDGET

    def load(self, row: int, climb: Climb) -> None:
        for name, value in climb.inputs.items():
            self.inputs[name][row] = value
        self.packed_state[row] = 0
        self.state["best_excess"][row] = np.inf
        if climb.theta is not None:
            self.state["theta"][row] = climb.theta

    def tensors(self) -> tuple[Tensor, Tensor]:
        return ops.convert_to_tensor(self.packed_inputs), ops.convert_to_tensor(self.packed_state)

    def outcome(self, row: int) -> Outcome:
        excess, log_score, is_top, out_of_range, theta = (self.state[f"best_{name}"][row] for name in RECORDED)
        steps, stop = int(self.state["steps"][row]), Stop(int(self.state["stop"][row]))
        if stop is Stop.NOT_FINITE:
            raise InputError("The model's output or gradient became NaN or infinite on a plane, so it has no d*.")
        return Outcome(float(excess), float(log_score), bool(is_top), float(out_of_range), theta.copy(), steps, stop)


class Engine:
    def __init__(
        self, classifier: Classifier, smoothing: Smoothing, family: PlaneFamily, solver: Solver, layout: Layout
    ) -> None:
        self.classifier, self.smoothing = classifier, smoothing
        self.family, self.solver, self.layout = family, solver, layout
        self._state = Packing(self._blank_state())
        self._step = compiled(self._advance_packed)
        self._waiting: deque[tuple[Search, Callable[[Any], None]]] = deque()
        self._ready: deque[tuple[_Job, int, Climb]] = deque()
        self._open_jobs = 0
        self.compile_seconds = 0.0

    def submit(self, search: Search, on_result: Callable[[Any], None]) -> None:
        """`on_result` may submit more."""
        self._waiting.append((search, on_result))

    def run(self) -> None:
        """Until every search has returned."""
        idle: list[_Lane | None] = [None] * self.layout.lanes
        running: deque[tuple[_Lane, Future[None]]] = deque()
        with ThreadPoolExecutor(self.layout.lanes) as threads:
            while self._has_work() or running:
                while idle and self._has_work():
                    lane = idle.pop() or self._new_lane(self._ready[0][2])
                    running.append((lane, self._launch(lane, threads)))
                lane, finished = running.popleft()
                finished.result()
                self._collect(lane)
                if lane.owners:
                    running.append((lane, self._launch(lane, threads)))
                else:
                    idle.append(lane)

    def _new_lane(self, first: Climb) -> _Lane:
        self._inputs = Packing(first.inputs)
        return _Lane(self.layout.rows, first, self._inputs, self._state)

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
            self._ready.extend((job, index, climb) for index, climb in enumerate(climbs))

    def _launch(self, lane: _Lane, threads: ThreadPoolExecutor) -> Future[None]:
        for row in range(self.layout.rows):
            if row not in lane.owners and self._has_work():
                job, index, climb = self._ready.popleft()
                lane.owners[row] = job, index
                lane.load(row, climb)
        if not self.compile_seconds:
            self._compile(lane, threads)
        return threads.submit(self._burst, lane)

    def _compile(self, lane: _Lane, threads: ThreadPoolExecutor) -> None:
        """First alone, since two threads must not trace Keras at once. Then together, for each lane's own copy."""
        started, packed = time.perf_counter(), lane.tensors()
        self._step(*packed)
        list(threads.map(lambda _: self._step(*packed), range(self.layout.lanes)))
        self.compile_seconds = time.perf_counter() - started

    def _burst(self, lane: _Lane) -> None:
        inputs, state = lane.tensors()
        for _ in range(self.layout.burst):
            state = self._step(inputs, state)
        lane.packed_state[:] = state

    def _collect(self, lane: _Lane) -> None:
        for row in sorted(lane.owners.keys() & np.flatnonzero(lane.state["stop"]).tolist()):
            job, index = lane.owners.pop(row)
            job.outcomes[index] = lane.outcome(row)
            if all(job.outcomes):
                self._resume(job)

    def _blank_state(self) -> dict[str, Any]:
        size = self.family.max_dim
        best = {f"best_{name}": (size,) if name == "theta" else () for name in RECORDED}
        shapes = {"theta": (size,), "steps": (), **best, **self.solver.memory(size)}
        return {name: np.zeros(shape) for name, shape in shapes.items()} | {"stop": np.int32(0)}

    def _advance_packed(self, inputs: Tensor, state: Tensor) -> Tensor:
        return self._state.pack(self._advance(self._inputs.unpack(inputs), self._state.unpack(state)))

    def _advance(self, row: Batch, state: Batch) -> Batch:
        """Evaluate each running climb, keep its best point, and move it."""

        def to_pixels(theta: Any) -> Any:
            return row["start"] + self.family.embed(row, theta, ops)

        blur = self.solver.blur(row, state)
        classifier = self.classifier if blur is None else self.smoothing.blurred(self.classifier, blur)
        log_probs, gradient = classifier.loss_gradient(state["theta"], row["target"], to_pixels)
        gradient = gradient * ops.clip(row["dim"][:, None] - self.family.ranks.astype(np.float32), 0.0, 1.0)
        seen = {**_judge(log_probs, row), "theta": state["theta"]}
        seen["out_of_range"] = ops.mean(ops.cast(ops.abs(to_pixels(state["theta"]) - 0.5) > 0.5, "float32"), axis=1)

        is_running = state["stop"] == int(Stop.RUNNING)
        is_best = is_running & (seen["excess"] < state["best_excess"])
        state = {**state, "steps": state["steps"] + ops.cast(is_running, "float32")}
        for name in RECORDED:
            keep = is_best[:, None] if name == "theta" else is_best
            state[f"best_{name}"] = ops.where(keep, seen[name], state[f"best_{name}"])
        moved, stop = self.solver.step(row, state, seen, gradient)
        is_broken = ~ops.isfinite(seen["excess"] + ops.sum(gradient, axis=1))
        stop = ops.where(stop > 0, stop, first_that_holds((state["steps"] >= row["budget"], Stop.BUDGET)))
        stop = ops.where(is_broken, int(Stop.NOT_FINITE), stop)
        return {**state, **moved, "stop": ops.where(is_running, stop, state["stop"])}


def _judge(log_probs: Any, row: Batch) -> Batch:
    """A target of m classes scores m·min(p), and is on top when its classes are the m most probable."""
    is_wanted = row["target"] > 0
    weakest = ops.min(ops.where(is_wanted, log_probs, np.inf), axis=1)
    strongest_other = ops.max(ops.where(is_wanted, -np.inf, log_probs), axis=1)
    return {
        "excess": ops.maximum(-ops.sum(row["target"] * log_probs, axis=1) - row["floor"], 0.0),
        "log_score": weakest + row["floor"],
        "is_top": ops.cast(weakest > strongest_other, "float32"),
    }
