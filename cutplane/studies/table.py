"""A study's results as one tidy table: a row for each place in a grid and each metric."""

import fnmatch
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from cutplane.geometry.critical import Status
from cutplane.specs.intrinsic_estimators import USAGE
from cutplane.studies.plan import STAGES, TABLE_COLUMNS, Plan
from cutplane.studies.schema import Crossing, Selection
from cutplane.studies.task import Task
from cutplane.tracking.credentials import redact

SCALARS = {
    "train": ("train_accuracy", "test_accuracy", "train_loss", "test_loss", "epochs_trained", "parameters"),
    "robustness": (
        *("clean_accuracy", "noise_accuracy", "noise_drop"),
        *("corruption_accuracy", "pgd_accuracy", "calibration_error"),
    ),
}
PATTERNS = {
    "probe": r"d_(star_(25|50|75|90)|top)/(mean|largest|all_classes|(class|boundary)_[\d_*]+|\*)",
    "intrinsic": rf"dimension/(\*|({'|'.join(USAGE)})(_k[\d*]+)?)(/.+)?",
}
MISSING = "missing"

Document = Mapping[str, Any]
Row = dict[str, Any]


def gives_metric(entry_point: str, metric: str) -> bool:
    return bool(re.fullmatch(PATTERNS.get(entry_point) or "|".join(SCALARS[entry_point]), metric))


def _row(metric: str, estimate: Document, bound: float | None = None) -> Row:
    known = {name: estimate.get(name) for name in ("value", "low", "high")}
    return {"metric": metric, **known, "status": str(estimate.get("status", Status.OK)), "bound": bound}


def _target_row(metric: str, estimate: Document, dims: Sequence[int]) -> Row:
    return _row(metric, estimate, {Status.BELOW_GRID: dims[0], Status.NOT_REACHED: dims[-1]}.get(estimate["status"]))


def _size(row: Row) -> float:
    return float(row["value"] or row["bound"] or np.nan)


def _probe_rows(result: Document) -> Iterator[Row]:
    def estimates(entry: Document) -> dict[str, Document]:
        found = {f"d_star_{threshold}": estimate for threshold, estimate in entry["d_star"].items()}
        return found | ({"d_top": entry["d_top"]} if entry["d_top"] else {})

    for name, mean in estimates(result["mean"]).items():
        entries = [entry for entry in result["targets"] if name in estimates(entry)]
        rows = [_target_row(f"{name}/{entry['key']}", estimates(entry)[name], entry["dims"]) for entry in entries]
        yield from rows
        averaged = [row for row in rows if "/class_" in row["metric"]] or rows
        sizes = np.array([_size(row) for row in averaged])
        # A mean over a target that is off the grid has no value, but it has the mean of the bounds.
        yield _row(f"{name}/mean", mean, None if mean["value"] else float(sizes.mean()))
        yield averaged[int(sizes.argmax())] | {"metric": f"{name}/largest"}


def _rows(entry_point: str, result: Document) -> Iterator[Row]:
    if entry_point == "probe":
        yield from _probe_rows(result)
    elif entry_point == "intrinsic":
        for estimate in result["estimates"]:
            name = f"dimension/{estimate['estimator']}" + (f"_k{estimate['k']}" if estimate["k"] else "")
            yield _row(name + (f"/{estimate['data']}" if len(result["data"]) > 1 else ""), estimate)
    else:
        yield from (_row(n, {"value": result[n]}) for n in SCALARS[entry_point] if result.get(n) is not None)


def _crossing(levels: np.ndarray, values: np.ndarray, reaches: float) -> tuple[Document, float | None]:
    """Interpolated on the logarithm of the level."""
    if np.isnan(values).any():
        return {"status": MISSING}, None
    if not (reached := np.flatnonzero(values >= reaches)).size:
        return {"status": Status.NOT_REACHED}, levels[-1]
    if (first := reached[0]) == 0:
        return {"status": Status.BELOW_GRID}, levels[0]
    pair = slice(first - 1, first + 1)
    return {"value": float(np.exp(np.interp(reaches, values[pair], np.log(levels[pair]))))}, None


def _crossing_rows(table: pd.DataFrame, axes: list[str], name: str, crossing: Crossing) -> Iterator[Row]:
    others = ["step", *(axis for axis in axes if axis != crossing.along)]
    rows = select(table[table[crossing.along] != ""], {"metric": [crossing.of]})
    for labels, curve in rows.groupby(others, sort=False):
        curve = curve.assign(level=curve[crossing.along].astype(float)).sort_values("level")
        found = _crossing(curve["level"].to_numpy(), sizes(curve).to_numpy(), crossing.reaches)
        yield dict(zip(others, labels, strict=True)) | {crossing.along: ""} | _row(name, *found)


def _model_id(task: Task, runs: Mapping[str, str]) -> str:
    """The model that the task trained or measured, as `--model` takes it. Empty if it has none."""
    if task.entry_point == "train":
        return runs[task.key]
    if task.needs:
        return ",".join(runs[key] for key in task.needs) + ("" if task.epoch is None else f"@{task.epoch}")
    return redact(task.parameters.get("model", "" if task.entry_point == "intrinsic" else "bundled"))


def tidy_table(plan: Plan, runs: Mapping[str, str], results: Mapping[str, Document]) -> pd.DataFrame:
    """`runs` and `results` are by task key, for the finished tasks. An axis that a step lacks is empty text."""
    rows = []
    for cell in plan.cells:
        task = cell.task
        place = {"step": cell.step} | dict.fromkeys(plan.axes, "") | dict(cell.labels)
        if task.key not in results:
            rows.append(place | _row(task.entry_point, {"status": MISSING}))
            continue
        place |= {"model_id": _model_id(task, runs), "run_id": runs[task.key]}
        rows += (place | row for row in _rows(task.entry_point, results[task.key]))

    def framed() -> pd.DataFrame:
        table = pd.DataFrame(rows, columns=["step", *plan.axes, *TABLE_COLUMNS[1:]])
        return table.astype(dict.fromkeys(("value", "low", "high", "bound"), float))

    for name, crossing in plan.file.study.crossings.items():
        rows += list(_crossing_rows(framed(), plan.axes, name, crossing))
    return framed()


def sizes(rows: pd.DataFrame) -> pd.Series:
    """Each value, or for one off its grid the end of the grid."""
    return rows["value"].fillna(rows["bound"])


def paired(table: pd.DataFrame, rows: pd.DataFrame, metric: str) -> pd.Series:
    """For each of `rows`, the value of another metric, from the first step that measures it.

    Rows belong together if they agree in the model and in every axis but the seed, as far as both have them.
    """
    other = table[table["metric"] == metric]
    other = other[other["step"].isin(other["step"].head(1))]
    places = [name for name in table if name not in (*TABLE_COLUMNS, "seed")] + ["model_id"]
    found = pd.Series(np.nan, rows.index)
    for step, own in rows.groupby("step"):
        both = pd.concat([own, other]).fillna({"model_id": "", "run_id": ""})
        candidates = [*places, "run_id"] if step in other["step"].to_numpy() else places
        keys = [name for name in candidates if (both[name] != "").all()]
        if keys and not other.empty:
            means = other.assign(value=sizes(other)).groupby(keys)["value"].mean()
            found[own.index] = own[keys].join(means, on=keys)["value"]
    return found


def select(table: pd.DataFrame, *selections: Selection) -> pd.DataFrame:
    """A row of a step that lacks an axis is not ruled out by it. `*` in a metric's name stands for anything.

    An unfinished task has one row, with its entry point in place of a metric. It stands for all that it would give.
    """
    for column, wanted in (item for selection in selections for item in selection.items()):
        present = list(table[column].unique())
        if column == "metric":
            lacking = [name for name in STAGES if any(gives_metric(name, pattern) for pattern in wanted)]
            wanted = lacking + [name for pattern in wanted for name in fnmatch.filter(present, pattern)]
        table = table[table[column].isin([*wanted, ""])]
    return table
