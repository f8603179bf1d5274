"""Joining the runs of each model, and finding a named quantity among them."""

import difflib
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from cutplane.errors import InputError
from cutplane.geometry.critical import Status
from cutplane.steps.correlate_scope import HOW_TO_MAKE_RUNS, Scope
from cutplane.tracking.search import Record

# A run of a later kind refers to runs of the earlier ones.
KINDS = ("train", "robustness", "intrinsic", "probe")
TRAINING = "train."
NOT_A_SETTING = ("seed", "snapshots", "model_epoch")
NO_VALUE, NOT_MEASURED = "no_value", "not_measured"


def kind_of(run: Record) -> str:
    """A run that cutplane did not make is taken for a training, which a probe of its model joins."""
    return run.entry_point or "train"


@dataclass(frozen=True)
class Reading:
    status: str
    value: float | None = None
    run: Record | None = None
    is_parameter: bool = False


def _missing_d_star(run: Record, name: str) -> str | None:
    """A probe logs no value for a d* off its grid, but it logs the bound that it knows."""
    family, _, target = name.partition("/")
    if kind_of(run) != "probe" or not family.startswith(("d_star_", "d_top")):
        return None
    for side, status in (("low", Status.NOT_REACHED), ("high", Status.BELOW_GRID)):
        if f"{family}_{side}/{target}" in run.metrics:
            return str(status)
    is_logged = family in ("d_star_25", "d_star_50", "d_star_75", "d_star_90", "d_top")
    return NO_VALUE if is_logged and (target == "mean" or f"score/{target}" in run.metrics) else None


def read(run: Record, name: str) -> Reading | None:
    if name in run.metrics:
        # MLflow stores infinity as the largest float.
        value = run.metrics[name]
        return Reading(Status.OK, value, run) if abs(value) < 1e300 else Reading(NO_VALUE, None, run)
    try:
        value = float({"true": "1", "false": "0"}.get(text := run.params[name].lower(), text))
    except (KeyError, ValueError):
        status = _missing_d_star(run, name)
        return Reading(status, None, run) if status else None
    return Reading(Status.OK, value, run, is_parameter=True) if math.isfinite(value) else None


def _unprefixed(name: str, kind: str) -> str | None:
    """What a run of this kind calls the quantity."""
    prefix, dot, rest = name.partition(".")
    return name if not (dot and prefix in KINDS) else rest if prefix == kind else None


@dataclass(frozen=True)
class Joined:
    """A run, the other measurements of the same weights with the best first, and the run that trained them."""

    run: Record
    partners: Sequence[Record]
    training: Record | None

    @property
    def is_snapshot(self) -> bool:
        last = self.training.metrics.get("epochs_trained") if self.training else None
        epoch = self.run.params.get(f"{TRAINING}model_epoch")
        return "@" in self.run.params.get("model", "") if last is None or epoch is None else float(epoch) != last

    def _places(self, name: str) -> Iterator[tuple[Record, str | None]]:
        yield self.run, name
        yield from ((run, _unprefixed(name, kind_of(run))) for run in (self.run, *self.partners))
        yield self.run, TRAINING + name
        # A training run's metrics are those of its last weights.
        if self.training and not self.is_snapshot:
            yield self.training, _unprefixed(name, "train")

    def read(self, name: str) -> Reading:
        # A study copies these scores to its probes. The robustness run itself says what they mean.
        name = re.sub("^robustness/", "robustness.", name)
        readings = (read(run, own) for run, own in self._places(name) if own)
        return next(filter(None, readings), Reading(NOT_MEASURED))

    def parameter(self, name: str) -> str | None:
        return next((run.params[own] for run, own in self._places(name) if own and own in run.params), None)

    @property
    def model(self) -> str:
        return self.run.params.get("model_digest", self.run.id)

    @property
    def settings(self) -> dict[str, str]:
        """What sets the model's configuration apart from others, which its seed does not."""
        params = self.run.params
        if "model_digest" not in params:
            return {name: text for name, text in params.items() if name not in NOT_A_SETTING} or {"run": self.run.id}
        trained = {name.removeprefix(TRAINING): text for name, text in params.items() if name.startswith(TRAINING)}
        settings = {name: text for name, text in trained.items() if name not in NOT_A_SETTING}
        epoch = {"epoch": trained.get("model_epoch", "")} if self.is_snapshot else {}
        return (settings or {"model": self.model}) | epoch | {"ensemble_size": params.get("ensemble_size", "1")}


def _owner(records: Sequence[Record], name: str) -> int:
    """The earliest kind of run that holds the quantity."""
    for place, kind in enumerate(KINDS):
        names = {name, _unprefixed(name, kind), TRAINING + name}
        if any(read(run, own) for run in records if kind_of(run) == kind for own in names if own):
            return place
    metrics = {metric for run in records for metric in run.metrics}
    near = difflib.get_close_matches(name, metrics | {name for run in records for name in run.params} - {name}, 4)
    remedy = f"The nearest names are {', '.join(near)}." if near else "Give the name of a metric in the MLflow UI."
    raise InputError(f"No finished run has a metric or a numeric parameter {name!r}. {remedy} {HOW_TO_MAKE_RUNS}")


def _images(run: Record) -> float:
    count = run.params.get("images", "")
    return int(count) if count.isdecimal() else math.inf


def join(scope: Scope, names: Sequence[str]) -> list[Joined]:
    """One for each run of the latest kind that `names` need."""
    # A shard of a probe has no results of its own.
    records = [run for run in scope.records if kind_of(run) in KINDS and run.params.get("shard", "all") == "all"]
    if not records:
        raise InputError(f"There are no finished runs to correlate. {HOW_TO_MAKE_RUNS}")
    kind = KINDS[max(_owner(records, name) for name in names)]
    anchors = [run for run in records if kind_of(run) == kind and (scope.matching is None or run.id in scope.matching)]
    if not anchors:
        raise InputError(
            f"The filter matches no finished {kind} run. Write it for those: a probe or a robustness run has its "
            "model's settings as params.`train.NAME`."
        )
    by_id, by_model = {run.id: run for run in records}, defaultdict(list)
    # The sort is stable, so among equals the latest run comes first.
    for run in sorted(records, key=_images)[::-1]:
        if kind_of(run) != kind and "model_digest" in run.params:
            by_model[run.params["model_digest"]].append(run)
    return [
        Joined(run, by_model.get(run.params.get("model_digest", ""), ()), by_id.get(run.params.get("model_run_id", "")))
        for run in anchors
    ]
