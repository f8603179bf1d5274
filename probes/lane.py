"""One batch of climbs, kept on the device. A row crosses over only when its climb starts or ends."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from cutplane.errors import InputError
from cutplane.probes.climbs import Climb, Outcome, Stop
from cutplane.probes.step import RECORDED, Step, leaving_out

Matrix = NDArray[np.float32]


def _padded(rows: Iterable[int]) -> NDArray[np.int32]:
    """Repeated up to a power of two, so that copying rows takes few shapes."""
    listed = np.fromiter(rows, np.int32)
    return np.resize(listed, 1 << (len(listed) - 1).bit_length())


class Lane:
    """The model is shown the smallest of `sizes` that holds the running rows. If none does, it is shown all."""

    def __init__(self, step: Step, rows: int, filler: Climb, sizes: Sequence[int] = ()) -> None:
        self.step, self.runtime, self.rows, self.sizes = step, step.runtime, rows, sizes
        inputs, state = self._packed([filler] * rows)
        step.state.views(state)["stop"][:] = Stop.BUDGET
        self.inputs, self.state = map(self.runtime.ops.convert_to_tensor, (inputs, state))

    def run(self, fresh: Mapping[int, Climb], running: set[int], steps: int) -> dict[int, Outcome]:
        """Start the `fresh` climbs in their rows, and take some steps. Gives the `running` rows that have ended."""
        if fresh:
            rows = _padded(fresh)
            inputs, state = self._packed([fresh[row] for row in rows.tolist()])
            self.inputs = self.runtime.with_rows(self.inputs, rows, inputs)
            self.state = self.runtime.with_rows(self.state, rows, state)
        size = self.shown(len(running))
        shown = leaving_out(running, size, self.rows) if size < self.rows else ()
        for _ in range(steps):
            self.state, stop = self.step(self.inputs, self.state, *shown)
        ended = sorted(running.intersection(np.flatnonzero(self.runtime.ops.convert_to_numpy(stop)).tolist()))
        if not ended:
            return {}
        found = self.step.state.views(self.runtime.rows_of(self.state, _padded(ended)))
        return {row: _outcome(found, position) for position, row in enumerate(ended)}

    def shown(self, running: int) -> int:
        return min((size for size in self.sizes if size >= running), default=self.rows)

    def _packed(self, climbs: list[Climb]) -> tuple[Matrix, Matrix]:
        packed_inputs = np.empty((len(climbs), self.step.inputs.width), np.float32)
        packed_state = np.zeros((len(climbs), self.step.state.width), np.float32)
        inputs, state = self.step.inputs.views(packed_inputs), self.step.state.views(packed_state)
        state["best_excess"][:] = np.inf
        for row, climb in enumerate(climbs):
            for name, value in climb.inputs.items():
                inputs[name][row] = value
            if climb.theta is not None:
                state["theta"][row] = climb.theta
        return packed_inputs, packed_state


def exact_sizes(step: Step, rows: int, example: Climb) -> list[int]:
    """The smaller batch sizes at which a step gives the very bits that it gives when full.

    Kernels round differently at some sizes, and a search magnifies that. With only these, no climb can tell.
    """
    widest = dataclasses.replace(example, inputs=example.inputs | {"dim": step.family.max_dim})

    def stepped(size: int) -> Matrix:
        lane = Lane(step, rows, widest, [size])
        lane.run(dict.fromkeys(range(size), widest), set(range(size)), 1)
        return step.runtime.rows_of(lane.state, np.arange(size, dtype=np.int32))

    full = stepped(rows)
    smaller = sorted({rows * eighths // 8 for eighths in (1, 2, 3, 4, 6)} - {0})
    try:
        return [size for size in smaller if np.array_equal(stepped(size), full[:size])]
    except Exception:
        # Some models need to know their batch size as they are traced.
        return []


def _outcome(state: Mapping[str, Matrix], row: int) -> Outcome:
    excess, log_score, is_top, out_of_range, theta = (state[f"best_{name}"][row] for name in RECORDED)
    steps, stop = int(state["steps"][row]), Stop(int(state["stop"][row]))
    if stop is Stop.NOT_FINITE:
        raise InputError("The model's output or gradient became NaN or infinite on a plane, so it has no d*.")
    return Outcome(float(excess), float(log_score), bool(is_top), float(out_of_range), theta.copy(), steps, stop)
