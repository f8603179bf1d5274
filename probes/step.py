"""One step of a batch of climbs, as one compiled function of two packed matrices. It never waits for the host."""

import dataclasses
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cutplane.geometry.planes import PlaneFamily
from cutplane.probes.classifier import Classifier
from cutplane.probes.climbs import Climb, Stop
from cutplane.probes.packing import Packing
from cutplane.probes.solvers import Batch, Solver
from cutplane.training.runtime import Tensor

RECORDED = ("excess", "log_score", "is_top", "out_of_range", "theta")


def leaving_out(running: set[int], shown: int, count: int) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """`shown` of `count` rows, the running ones among them. Gives each row's place among those, and the rows."""
    rows = np.array(sorted(range(count), key=lambda row: row not in running)[:shown], np.int32)
    slots = np.full(count, shown, np.int32)
    slots[rows] = np.arange(shown)
    return slots, rows


class Step:
    """Called with the `inputs` and the `state`, it gives the next state and each row's `Stop`.

    If it is also given the `slots` and the `rows` of `leaving_out`, it shows the model only those rows.
    """

    def __init__(self, classifier: Classifier, family: PlaneFamily, solver: Solver, example: Climb) -> None:
        self.classifier, self.family, self.solver = classifier, family, solver
        self.runtime, self.ops = classifier.runtime, classifier.runtime.ops
        size = family.max_dim
        best = {f"best_{name}": (size,) if name == "theta" else () for name in RECORDED}
        shapes = {"theta": (size,), "steps": (), **best, **solver.memory(size)}
        self.state = Packing({name: np.zeros(shape) for name, shape in shapes.items()} | {"stop": np.int32(0)})
        self.inputs = Packing(example.inputs)
        self._ranks = self.ops.convert_to_tensor(family.ranks.astype(np.float32))
        # A graph that knows its batch size is faster, so a full batch has its own.
        self._whole = self.runtime.compiled(self._advance_packed)
        self._elastic = self.runtime.compiled(self._advance_packed, elastic=True)

    def __call__(self, inputs: Tensor, state: Tensor, *shown: Tensor) -> tuple[Tensor, Tensor]:
        return (self._elastic if shown else self._whole)(inputs, state, *shown)

    def _advance_packed(self, inputs: Tensor, state: Tensor, *shown: Tensor) -> tuple[Tensor, Tensor]:
        row, before = self.inputs.unpack(inputs, self.ops), self.state.unpack(state, self.ops)
        after = self._advance(self._guide(row, before, *shown), row, before)
        return self.state.pack(after, self.ops), after["stop"]

    def _guide(self, row: Batch, state: Batch, slots: Tensor = None, rows: Tensor = None) -> Classifier:
        ops = self.ops
        if rows is None:
            return self.solver.guide(self.classifier, row, state, lambda values: values)
        guide = self.solver.guide(self.classifier, row, state, lambda values: ops.take(values, rows, axis=0))

        def logits(flat: Tensor) -> Tensor:
            shown = guide.logits(ops.take(flat, rows, axis=0))
            return ops.take(ops.pad(shown, ((0, 1), (0, 0))), slots, axis=0)

        return dataclasses.replace(guide, logits=logits)

    def _advance(self, classifier: Classifier, row: Batch, state: Batch) -> Batch:
        """Evaluate each running climb, keep its best point, and move it."""
        ops, solver = self.ops, self.solver
        seen, gradient = self._evaluate(classifier, row, state)
        is_running = state["stop"] == int(Stop.RUNNING)
        is_best = is_running & (seen["excess"] < state["best_excess"])
        state = {**state, "steps": state["steps"] + ops.cast(is_running, "float32")}
        for name in RECORDED:
            keep = is_best[:, None] if name == "theta" else is_best
            state[f"best_{name}"] = ops.where(keep, seen[name], state[f"best_{name}"])
        moved, stop = solver.step(row, state, seen, gradient)
        is_broken = ~ops.isfinite(seen["excess"] + ops.sum(gradient, axis=1))
        stop = ops.where(stop > 0, stop, solver.first_that_holds((state["steps"] >= row["budget"], Stop.BUDGET)))
        stop = ops.where(is_broken, int(Stop.NOT_FINITE), stop)
        return {**state, **moved, "stop": ops.where(is_running, stop, state["stop"])}

    def _evaluate(self, classifier: Classifier, row: Batch, state: Batch) -> tuple[Batch, Tensor]:
        ops = self.ops

        def loss(theta: Tensor) -> tuple[Tensor, Any]:
            pixels = row["start"] + self.family.embed(row, theta, ops)
            log_probs = classifier.log_probs(pixels)
            return -ops.sum(row["target"] * log_probs), (log_probs, pixels)

        (log_probs, pixels), gradient = self.runtime.value_and_gradient(loss, state["theta"])
        # A target of m classes scores m·min(p), and is on top when its classes are the m most probable.
        is_wanted = row["target"] > 0
        weakest = ops.min(ops.where(is_wanted, log_probs, np.inf), axis=1)
        strongest_other = ops.max(ops.where(is_wanted, -np.inf, log_probs), axis=1)
        seen = {
            "excess": ops.maximum(-ops.sum(row["target"] * log_probs, axis=1) - row["floor"], 0.0),
            "log_score": weakest + row["floor"],
            "is_top": ops.cast(weakest > strongest_other, "float32"),
            "out_of_range": ops.mean(ops.cast(ops.abs(pixels - 0.5) > 0.5, "float32"), axis=1),
            "theta": state["theta"],
        }
        return seen, gradient * ops.clip(row["dim"][:, None] - self._ranks, 0.0, 1.0)
