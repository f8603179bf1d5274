"""One step of each protocol's optimiser, for a batch of climbs in any runtime.

`row` holds a climb's fixed inputs and `state` what changes, one climb a row.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

from cutplane.probes.classifier import Classifier
from cutplane.probes.climbs import Stop
from cutplane.probes.smoothing import Smoothing
from cutplane.training.runtime import Function, Tensor

Batch = dict[str, Tensor]


@dataclass(frozen=True)
class Solver(ABC):
    ops: Any

    @abstractmethod
    def memory(self, size: int) -> dict[str, tuple[int, ...]]:
        """The shapes of the state it keeps for one climb, besides theta. All start at zero."""

    @abstractmethod
    def step(self, row: Batch, state: Batch, seen: Batch, gradient: Tensor) -> tuple[Batch, Tensor]:
        """The next theta and memory, and a `Stop`. `seen` is what theta gave; `state` counts it already."""

    def guide(self, classifier: Classifier, row: Batch, state: Batch, chosen: Function) -> Classifier:
        """The classifier whose gradient it follows. It will be given only the `chosen` rows."""
        return classifier

    def first_that_holds(self, *cases: tuple[Tensor, Stop]) -> Tensor:
        stop = self.ops.zeros_like(cases[0][0], dtype="int32")
        for condition, reason in reversed(cases):
            stop = self.ops.where(condition, int(reason), stop)
        return stop


@dataclass(frozen=True)
class Adam(Solver):
    """The `paper` protocol: unbounded, until the loss is near its floor or stands still."""

    learning_rate: float

    BETAS: ClassVar = (0.9, 0.999)
    EPSILON: ClassVar = 1e-8
    NEAR_FLOOR: ClassVar = 0.01
    STILL: ClassVar = 0.001
    WINDOW: ClassVar = 5

    def memory(self, size: int) -> dict[str, tuple[int, ...]]:
        return {"mean": (size,), "square": (size,), "recent": (self.WINDOW,)}

    def step(self, row: Batch, state: Batch, seen: Batch, gradient: Tensor) -> tuple[Batch, Tensor]:
        ops, (first, second) = self.ops, self.BETAS
        count = state["steps"][:, None]
        mean = first * state["mean"] + (1 - first) * gradient
        square = second * state["square"] + (1 - second) * gradient * gradient
        rate = self.learning_rate / (1 - ops.power(first, count))
        theta = state["theta"] - rate * mean / (ops.sqrt(square / (1 - ops.power(second, count))) + self.EPSILON)
        recent = ops.concatenate([state["recent"][:, 1:], seen["excess"][:, None]], axis=1)
        is_still = (state["steps"] >= self.WINDOW) & (ops.std(recent, axis=1) < self.STILL)
        stop = self.first_that_holds((seen["excess"] < self.NEAR_FLOOR, Stop.REACHED), (is_still, Stop.CONVERGED))
        return {"theta": theta, "mean": mean, "square": square, "recent": recent}, stop


@dataclass(frozen=True)
class BallDescent(Solver):
    """The `ball` protocol's local search: steps along the ball's surface, blind to the gradient's size.

    The stride, in radii, grows while the gradient agrees with the last move and shrinks when it turns back.
    A row gives `radius`, the first `stride`, the `goal` (a log score that is enough) and the `rival` loss to beat.
    """

    smoothing: Smoothing

    MOMENTUM: ClassVar = 0.6
    ADAPTATION: ClassVar = 0.3
    # The gradient is blurred over this many radii, times the square root of the stride.
    BLUR: ClassVar = 0.09
    # A class's score is flat at its peak. A boundary's has a sharp ridge, which takes finer strides.
    FINEST_STRIDE: ClassVar = 0.05
    FINEST_BOUNDARY_STRIDE: ClassVar = 0.002
    # A climb is given up once gaining this many logits a radius of stride would not catch its rival.
    OPTIMISM: ClassVar = 10.0
    # Where the loss is steep for the radius, the slope overrules both: a climb goes on while a stride changes
    # the loss by SETTLED times the finest stride, or while STRIDES_AHEAD downhill would catch its rival.
    SETTLED: ClassVar = 14.0
    STRIDES_AHEAD: ClassVar = 1.5

    def memory(self, size: int) -> dict[str, tuple[int, ...]]:
        return {"velocity": (size,), "shrinkage": (1,)}

    def guide(self, classifier: Classifier, row: Batch, state: Batch, chosen: Function) -> Classifier:
        stride = row["stride"][:, None] * self.ops.exp(-state["shrinkage"])
        return self.smoothing.blurred(classifier, chosen(self.BLUR * row["radius"][:, None] * self.ops.sqrt(stride)))

    def _dot(self, a: Tensor, b: Tensor) -> Tensor:
        return self.ops.sum(a * b, axis=1, keepdims=True)

    def _length(self, vectors: Tensor) -> Tensor:
        return self.ops.sqrt(self._dot(vectors, vectors) + 1e-36)

    def step(self, row: Batch, state: Batch, seen: Batch, gradient: Tensor) -> tuple[Batch, Tensor]:
        ops, theta, radius = self.ops, state["theta"], row["radius"][:, None]
        distance = self._length(theta)
        outward = ops.where(distance > 0.99 * radius, ops.relu(-self._dot(gradient, theta)), 0.0)
        descent = -gradient - theta * (outward / (distance * distance))
        slope = self._length(descent)
        direction = descent * (1 / slope)
        agreement = self._dot(direction, state["velocity"]) / self._length(state["velocity"])
        shrinkage = ops.maximum(state["shrinkage"] - self.ADAPTATION * agreement, ops.log(row["stride"][:, None]))
        stride = row["stride"][:, None] * ops.exp(-shrinkage)

        # A boundary's loss has a known floor, which tells how far away it can be (Polyak's step).
        is_boundary = row["floor"][:, None] > 0
        length = ops.where(
            is_boundary, ops.minimum(stride * radius, 2 * seen["excess"][:, None] / slope), stride * radius
        )
        velocity = self.MOMENTUM * state["velocity"] + direction
        moved = theta + velocity * (length / self._length(velocity))
        moved = moved * ops.minimum(radius / self._length(moved), 1.0)

        finest = ops.where(is_boundary, self.FINEST_BOUNDARY_STRIDE, self.FINEST_STRIDE)
        is_flat = slope <= 1e-3 * self._length(gradient) + 1e-12
        change = slope * stride * radius
        is_settled = (stride < finest) & (change < self.SETTLED * finest)
        gain = ops.maximum(self.OPTIMISM * row["scale"][:, None] * stride, self.STRIDES_AHEAD * change)
        hoped = margin(state["best_excess"], ops) + gain[:, 0]
        stop = self.first_that_holds(
            (seen["log_score"] >= row["goal"], Stop.REACHED),
            ((is_flat | is_settled)[:, 0], Stop.CONVERGED),
            ((state["steps"] >= 3) & (hoped < row["rival"]), Stop.OUT_OF_REACH),
        )
        return {"theta": moved, "velocity": velocity, "shrinkage": shrinkage}, stop


def margin(excess: Tensor, xp: Any) -> Tensor:
    """The logit of exp(-excess): for one class, its lead over all others."""
    return -excess - xp.log(xp.maximum(-xp.expm1(-excess), 1e-30))
