"""Expanding a study's grids into tasks, each checked before any runs."""

import difflib
import itertools
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from cutplane.errors import InputError
from cutplane.specs.kinds import Several
from cutplane.studies.files import WORDS, Files
from cutplane.studies.reader import StudyFile
from cutplane.studies.schema import Settings, Step
from cutplane.studies.task import SPEC_TYPES, Task, digest_of
from cutplane.tracking.credentials import redact

MAX_TASKS = 20_000
RANGE = re.compile(r"(\d{1,9}) *\.\. *(\d{1,9})")
# Of a step that measures another step's models.
MODEL_CHOICES = ("epoch", "ensemble")
TABLE_COLUMNS = ("step", "metric", "value", "low", "high", "status", "bound", "model_id", "run_id")
STAGES = ("train", "robustness", "intrinsic", "probe")

Labels = Mapping[str, str]


@dataclass(frozen=True)
class Cell:
    """A place in a step's grid. `labels` has its value on each axis, those of its models, and its seed."""

    step: str
    labels: Labels
    task: Task


@dataclass(frozen=True)
class Plan:
    file: StudyFile
    cells: list[Cell]

    @cached_property
    def tasks(self) -> list[Task]:
        """Each once, after those it needs."""
        return list({cell.task.key: cell.task for cell in self.cells}.values())

    @property
    def stages(self) -> list[list[Task]]:
        """The tasks of a stage have one entry point, and need only tasks of the first stage."""
        stages = ([task for task in self.tasks if task.entry_point == name] for name in STAGES)
        return [stage for stage in stages if stage]

    @cached_property
    def axes(self) -> list[str]:
        names = dict.fromkeys(axis for cell in self.cells for axis in cell.labels)
        return sorted(names, key=lambda axis: axis == "seed")

    @cached_property
    def key(self) -> str:
        return digest_of([self.file.name, self.file.study.model_dump(), [task.key for task in self.tasks]])


def _require_small(count: int) -> None:
    if count > MAX_TASKS:
        raise InputError(f"That makes {count:,} tasks, past the limit of {MAX_TASKS:,}. Split the study.")


def _options(axis: str, given: list[str] | dict[str, Settings]) -> dict[str, Settings]:
    """What each label of an axis sets."""
    if axis in TABLE_COLUMNS:
        raise InputError(f"An axis cannot be called `{axis}`. Give it another name, and settings under each label.")
    if isinstance(given, list):
        values: list[str] = []
        for value in given:
            numbers = range(int(span[1]), int(span[2]) + 1) if (span := RANGE.fullmatch(value)) else None
            _require_small(len(values) + len(numbers or ()))
            values += map(str, numbers) if numbers else [value]
        if len(set(values)) < len(values):
            raise InputError(f"The axis `{axis}` has a value twice. Remove one.")
        given = {value: {axis: value} for value in values}
    if not given:
        raise InputError(f"The axis `{axis}` is empty. Give it values, such as [1, 2].")
    return given


def _points(step: Step) -> Iterator[tuple[Labels, Settings]]:
    axes = {axis: _options(axis, given) for axis, given in step.grid.items()}
    fixed = step.model_extra or {}
    for axis in fixed.keys() & axes.keys():
        if isinstance(step.grid[axis], list):
            raise InputError(f"`{axis}` is both fixed and an axis of the grid. Remove one.")
    _require_small(math.prod(map(len, axes.values())))
    for labels in itertools.product(*axes.values()):
        chosen = [item for axis, label in zip(axes, labels, strict=True) for item in axes[axis][label].items()]
        if len(dict(chosen)) < len(chosen):
            raise InputError(f"Two axes set the same parameter, among {', '.join(dict(chosen))}. Set it in one.")
        settings = {name.replace("-", "_"): value for name, value in (*fixed.items(), *chosen)}
        yield dict(zip(axes, map(redact, labels), strict=True)), settings


def _whole_number(settings: Settings, name: str, least: int) -> int | None:
    if (text := settings.get(name)) is None:
        return None
    if not (isinstance(text, str) and re.fullmatch(r"[0-9]{1,10}", text) and int(text) >= least):
        raise InputError(f"`{name}` is {text!r}. Give a whole number from {least}, or several under `grid`.")
    return int(text)


def _ensembles(models: list[Cell], size: int) -> Iterator[list[Cell]]:
    """Models that differ only in their seed, with none in two ensembles, so that ensembles are independent."""
    alike = defaultdict(list)
    for model in models:
        alike[tuple(label for axis, label in model.labels.items() if axis != "seed")].append(model)
    for members in alike.values():
        if len(members) < size:
            raise InputError(f"An ensemble of {size} needs that many seeds, and there are {len(members)}. Add seeds.")
        yield from (members[first : first + size] for first in range(0, len(members) - size + 1, size))


def _require_known(step: Step, settings: Settings) -> None:
    kinds = {field.name: field.metadata["kind"] for field in SPEC_TYPES[step.run].fields()}
    known = kinds.keys() - {"experiment", "run_name", "shard", "merge"}
    known = known - {"model"} | set(MODEL_CHOICES) if step.source else known
    for name, value in settings.items():
        if name not in known:
            near = difflib.get_close_matches(name, known, 1)
            remedy = f"Did you mean `{near[0]}`?" if near else f"It takes {', '.join(sorted(known))}."
            raise InputError(f"This {step.run} step takes no `{name}`. {remedy}")
        if isinstance(value, list) and not isinstance(kinds.get(name), Several):
            raise InputError(f"`{name}` takes one value. Put several under `grid`.")
        if not value:
            raise InputError(f"`{name}` has no value. Give one, or remove the line.")


def make_task(entry_point: str, settings: Settings, files: Files, name: str, needs: Sequence[str] = ()) -> Task:
    """Checked, with its paths found. It holds only the parameters that differ from their defaults."""
    spec_type, values, contents = SPEC_TYPES[entry_point], dict[str, Any](settings), {}
    for key in values.keys() & WORDS.keys():
        values[key], digests = files.locate(key, values[key])
        if digests:
            contents[key] = digests
    changed = spec_type(**(values | {"model": needs} if needs else values)).changed()
    return Task(entry_point, {key: changed[key] for key in values if key in changed}, list(needs), None, contents, name)


def _task(step: Step, settings: Settings, models: list[Cell], files: Files, name: str) -> Task:
    epoch = _whole_number(settings, "epoch", 0)
    for model in models if epoch is not None else ():
        if str(epoch) not in model.task.parameters.get("snapshots", "").split(","):
            raise InputError(f"`{model.step}` keeps no model of epoch {epoch}. Add it to that step's `snapshots`.")
    own = {key: value for key, value in settings.items() if key not in MODEL_CHOICES}
    return replace(make_task(step.run, own, files, name, [model.task.key for model in models]), epoch=epoch)


def _cells(name: str, step: Step, models: list[Cell], files: Files, seed: int) -> Iterator[Cell]:
    for own, settings in _points(step):
        _require_known(step, settings)
        own_seed = _whole_number(settings, "seed", 0)
        for members in _ensembles(models, _whole_number(settings, "ensemble", 1) or 1) if models else [[]]:
            inherited = members[0].labels if members else {"seed": str(own_seed or 0)}
            if members and (clash := own.keys() & inherited.keys()):
                raise InputError(f"`{step.source}` has an axis `{clash.pop()}` too. Rename one, and use labels.")
            # A model is measured with its own seed, so that its repeats are independent in their planes too.
            seeded = settings | {"seed": str((int(inherited["seed"]) if own_seed is None else own_seed) + seed)}
            labels = {axis: label for axis, label in {**inherited, **own}.items() if axis != "seed"}
            labels["seed"] = inherited["seed"]
            title = " ".join([name, *(f"{axis}={label}" for axis, label in labels.items())])
            yield Cell(name, labels, _task(step, seeded, members, files, title[:200]))


def make_plan(file: StudyFile, seed: int = 0, files: Files | None = None) -> Plan:
    """`seed` is added to the seed of every task."""
    files = files or Files(file.folder)
    steps = file.study.steps
    trainings = [name for name, step in steps.items() if step.run == "train"]
    cells: list[Cell] = []
    for name in sorted(steps, key=lambda name: name not in trainings):
        step = steps[name]
        try:
            if step.source is not None and (step.run == "train" or step.source not in trainings):
                raise InputError("`from` belongs in a step that measures models, and must name a `train` step.")
            own: dict[str, Cell] = {}
            for cell in _cells(name, step, [cell for cell in cells if cell.step == step.source], files, seed):
                # It would pass for an independent repeat.
                if (twin := own.setdefault(cell.task.key, cell)) is not cell:
                    raise InputError(f"`{twin.task.name}` and `{cell.task.name}` are the same task. Remove one.")
                cells.append(cell)
                _require_small(len(cells))
        except InputError as error:
            raise InputError(f"In the step `{name}` of {file.name}: {error}") from None
    return Plan(file, cells)
