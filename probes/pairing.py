"""Two models searched in lockstep, so that neither can come to have a plane or a dimension that the other lacks."""

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cutplane.geometry.paired import Pair
from cutplane.geometry.targets import Target
from cutplane.probes.cuts import Cut, Cutter
from cutplane.probes.findings import Findings, TargetResult
from cutplane.probes.protocols import Ball, Paper, Plan, Task
from cutplane.probes.sweep import Sweep

Round = dict[Target, list[Task]]
Results = tuple[TargetResult, TargetResult]


def agreement(first: NDArray[np.float32], second: NDArray[np.float32]) -> float:
    """Cohen's kappa of two models' outputs: 1 if they predict the same, and 0 if they do so only as often as chance."""
    predicted = [outputs.argmax(axis=1) for outputs in (first, second)]
    chance = np.dot(*(np.bincount(classes, minlength=first.shape[1]) / len(first) for classes in predicted))
    return float((np.equal(*predicted).mean() - chance) / max(1 - chance, 1e-9))


@dataclass(frozen=True, eq=False)
class Reading:
    """A pair as a protocol's plan reads a measurement, so that the probe's own rules choose planes and dimensions."""

    pair: Pair

    @classmethod
    def of(cls, results: Results) -> Any:
        return cls(Pair(*(result.measure() for result in results)))

    @property
    def scores(self) -> NDArray[np.float64]:
        """Between two dimensions they rise as the steeper model does, so the grid is refined for either."""
        rises = [np.diff(side.scores.mean(axis=0), prepend=0) for side in (self.pair.first, self.pair.second)]
        return np.broadcast_to(np.maximum(*rises).cumsum(), self.pair.first.scores.shape)

    def standard_error(self, threshold: float) -> float:
        return self.pair.standard_error(threshold)


def in_lockstep(
    protocol: Ball | Paper, targets: Sequence[Target], search: Callable[[Round], Sequence[Results]]
) -> list[Results]:
    """One plan for each target decides for both models. `search` carries out a round on both."""
    plans = {target: protocol.plan(target) for target in targets}
    wanted, found = {target: next(plan) for target, plan in plans.items()}, {}
    while wanted:
        for target, results in zip(list(wanted), search(wanted), strict=True):
            found[target] = results
            try:
                wanted[target] = plans[target].send(Reading.of(results))
            except StopIteration:
                del wanted[target]
    return [found[target] for target in targets]


@dataclass(frozen=True, eq=False)
class _Reaimed:
    """The first model's cuts, for a model that gives class i as output `outputs[i]`."""

    cutter: Cutter
    outputs: Sequence[int]

    def cut(self, target: Target, *place: int) -> Cut:
        own = dataclasses.replace(target, classes=tuple(sorted(self.outputs[index] for index in target.classes)))
        return dataclasses.replace(self.cutter.cut(target, *place), target=own)


@dataclass(eq=False)
class PairedSweep:
    """The second sweep gives up its own planes, starts and protocol. Targets count classes as the first model does."""

    first: Sweep
    second: Sweep
    outputs: Sequence[int]

    def __post_init__(self) -> None:
        cutter: Any = _Reaimed(self.first.cutter, self.outputs)
        self.second.cutter, self.second.protocol = cutter, self.first.protocol

    @property
    def sweeps(self) -> tuple[Sweep, Sweep]:
        return self.first, self.second

    def run(
        self, targets: Sequence[Target], on_progress: Callable[[int, int], None] = lambda *_: None
    ) -> list[Results]:
        asked: set[str] = set()

        def report(*_: int) -> None:
            done = sum(len(sweep.findings.points) for sweep in self.sweeps)
            on_progress(done, max(2 * len(asked), done))

        def search(wanted: Round) -> list[Results]:
            def just_this_round(target: Target) -> Plan:
                yield wanted[target]

            asked.update(task.key for tasks in wanted.values() for task in tasks)
            first, second = (sweep.run(list(wanted), just_this_round) for sweep in self.sweeps)
            return list(zip(first, second, strict=True))

        self.first.on_progress = self.second.on_progress = report
        return in_lockstep(self.first.protocol, targets, search)

    def save(self, path: Path) -> None:
        """As one probe's checkpoint, whose keys start with the model's number."""
        points = {f"{i} {key}": found for i, s in enumerate(self.sweeps) for key, found in s.findings.points.items()}
        Findings(points, seconds=sum(sweep.findings.seconds for sweep in self.sweeps)).save(path)

    def load(self, path: Path) -> None:
        stored = Findings.load(path)
        self.first.findings.seconds = stored.seconds
        for numbered, found in stored.points.items():
            number, _, key = numbered.partition(" ")
            self.sweeps[int(number)].findings.points[key] = found
