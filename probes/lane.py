"""One batch of climbs, kept on the device. A row crosses over only when its climb starts or ends."""

from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import NDArray

from cutplane.errors import InputError
from cutplane.probes.climbs import Climb, Outcome, Stop
from cutplane.probes.step import RECORDED, Step

Matrix = NDArray[np.float32]


def _padded(rows: Iterable[int]) -> NDArray[np.int32]:
    """Repeated up to a power of two, so that copying rows takes few shapes."""
    listed = np.fromiter(rows, np.int32)
    return np.resize(listed, 1 << (len(listed) - 1).bit_length())


class Lane:
    def __init__(self, step: Step, rows: int, filler: Climb) -> None:
        self.step, self.runtime = step, step.runtime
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
        for _ in range(steps):
            self.state, stop = self.step(self.inputs, self.state)
        ended = sorted(running.intersection(np.flatnonzero(self.runtime.ops.convert_to_numpy(stop)).tolist()))
        if not ended:
            return {}
        found = self.step.state.views(self.runtime.rows_of(self.state, _padded(ended)))
        return {row: _outcome(found, position) for position, row in enumerate(ended)}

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


def _outcome(state: Mapping[str, Matrix], row: int) -> Outcome:
    excess, log_score, is_top, out_of_range, theta = (state[f"best_{name}"][row] for name in RECORDED)
    steps, stop = int(state["steps"][row]), Stop(int(state["stop"][row]))
    if stop is Stop.NOT_FINITE:
        raise InputError("The model's output or gradient became NaN or infinite on a plane, so it has no d*.")
    return Outcome(float(excess), float(log_score), bool(is_top), float(out_of_range), theta.copy(), steps, stop)
