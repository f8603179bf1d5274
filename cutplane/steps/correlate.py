"""`correlate`: one logged quantity against another, across models."""

import dataclasses
from collections.abc import Iterator

import pandas as pd

from cutplane import console
from cutplane.errors import InputError
from cutplane.geometry.correlation import METHODS, MIN_POINTS, Correlation, configuration_means, correlation
from cutplane.plots.report import Picture, Table, interval_text, report_page
from cutplane.plots.study import COLOURS, Captions, scatter_figure
from cutplane.result import Result
from cutplane.specs.correlate import CorrelateSpec
from cutplane.specs.probe import ProbeSpec
from cutplane.steps.correlate_join import Joined, join
from cutplane.steps.correlate_scope import read_scope
from cutplane.steps.correlate_table import joined_table
from cutplane.tracking.lifecycle import open_run

RESULT_VERSION = 1
VERDICTS = {1: "positive", 0: "undecided", -1: "negative"}
PROBE_SETTINGS = ("targets", "class_sample", "nonzeros", "starts", "temperature", "calibrate", "steps_used")
HEADERS = ("method", "coefficient (95% interval)", "p", "verdict")


def _left_out(table: pd.DataFrame) -> dict[str, int]:
    return {str(status): int(count) for status, count in table["status"].value_counts().items() if status != "ok"}


def _counted(left_out: dict[str, int]) -> str:
    return ", ".join(f"{count} with {status.replace(' ', ': ')}" for status, count in left_out.items())


def _require_enough(spec: CorrelateSpec, table: pd.DataFrame, used: pd.DataFrame) -> None:
    if (count := used["configuration"].nunique()) < MIN_POINTS:
        left_out = f" Left out: {_counted(_left_out(table))}." if len(used) < len(table) else ""
        seeds = " To correlate the seeds of one configuration, give --group-by model." * (count == 1 < len(used))
        raise InputError(
            f"A correlation needs {MIN_POINTS} configurations, and the {len(used)} runs with both quantities make "
            f"{count}.{left_out} Measure models that differ in more than their seed, as `cutplane study` does.{seeds}"
        )
    for column, name in (("x", spec.x), ("y", spec.y)):
        if used[column].nunique() == 1:
            raise InputError(f"{name} is {used[column].iloc[0]:g} in every run. Choose a quantity that varies.")


def _has_control(spec: CorrelateSpec, used: pd.DataFrame) -> bool:
    if spec.control in ("none", spec.x, spec.y):
        return False
    if spec.control != CorrelateSpec.control and (lacking := used["control"].isna().sum()):
        raise InputError(f"{lacking} of the {len(used)} runs lack {spec.control}. Give another --control, or none.")
    return bool(used["control"].notna().all())


def correlations(spec: CorrelateSpec, used: pd.DataFrame, *, has_control: bool) -> Iterator[Correlation]:
    means = configuration_means(used[["x", "y", "control"]].T, used["configuration"])
    for method in METHODS:
        yield correlation(means[:2], method, spec.resamples, spec.seed)
    for method in ("pearson", "spearman") if has_control else ():
        yield correlation(means, method, spec.resamples, spec.seed)


def _warnings(spec: CorrelateSpec, joined: list[Joined], table: pd.DataFrame, used: pd.DataFrame) -> Iterator[str]:
    if len(used) < len(table):
        yield (
            f"{len(table) - len(used)} of {len(table)} runs are left out: {_counted(_left_out(table))}. "
            "If they are the extreme ones, the coefficients are biased."
        )
    trainings = used.assign(training=used["model_run_id"].str.split(",")).explode("training")
    if (trainings[trainings["training"] != "none"].groupby("training")["configuration"].nunique() > 1).any():
        yield "Some configurations share a training, so they are not independent and the intervals are too narrow."
    # An older run lacks the parameters that came later.
    defaults = ProbeSpec().as_text()
    for name in (name for name in PROBE_SETTINGS if name not in (spec.x, spec.y)):
        if len({row.run.params.get(name, defaults.get(name)) for row in joined if row.run.entry_point == "probe"}) > 1:
            yield f"The probes differ in {name}, which can move d*. Choose one value with --filter."
    if spec.mix:
        yield f"The runs were allowed to differ in {', '.join(spec.mix)}."
    if spec.control != "none" and used["control"].isna().any():
        yield f"Some runs lack {spec.control}, so it is not held fixed."


def _row(spec: CorrelateSpec, found: Correlation) -> tuple[str, ...]:
    name = found.method.title() + f", {spec.control} held fixed" * found.is_partial
    p_value = "" if found.p_value is None else f"{found.p_value:.2g}"
    return name, interval_text(found.value, found.low, found.high), p_value, VERDICTS[found.sign]


def _metrics(found: Correlation) -> dict[str, float | None]:
    name = "partial_" * found.is_partial + found.method
    return {name: found.value, f"{name}_low": found.low, f"{name}_high": found.high, f"{name}_p": found.p_value}


def run(spec: CorrelateSpec) -> Result:
    joined = join(read_scope(spec), (spec.x, spec.y))
    table = joined_table(spec, joined)
    used = table[table["status"] == "ok"]
    _require_enough(spec, table, used)
    found = list(correlations(spec, used, has_control=_has_control(spec, used)))
    counts = {"runs": len(table), "runs_used": len(used), "configurations": used["configuration"].nunique()}
    warnings, rows = list(_warnings(spec, joined, table, used)), [_row(spec, one) for one in found]
    title = f"{spec.y} against {spec.x}"
    basis = f"{len(used)} runs in {counts['configurations']} configurations, each of which counts as one point."
    series = used["configuration"] if counts["configurations"] <= len(COLOURS) else ""
    figure = scatter_figure(used.assign(panel="", series=series), Captions(spec.x, spec.y))
    picture = Picture.of("Small marks are runs, and large ones the means of configurations.", figure)
    page = report_page(title, [basis], warnings, [Table("Correlation", HEADERS, rows), picture])
    with open_run(spec) as tracked:
        tracked.log_metrics(counts | {name: value for one in found for name, value in _metrics(one).items()})
        tracked.log_table("runs", table)
        tracked.log_file("scatter.png", lambda path: path.write_bytes(picture.png))
        tracked.log_file("report.html", lambda path: path.write_text(page, encoding="utf-8"))
        document = {
            **{name: getattr(spec, name) for name in ("x", "y", "control")},
            **counts,
            "left_out": _left_out(table),
            "correlations": [dataclasses.asdict(one) | {"verdict": VERDICTS[one.sign]} for one in found],
            "warnings": warnings,
        }
        lines = [f"{title}: {basis}", "", console.table(HEADERS, rows), *(f"Warning: {text}" for text in warnings)]
        return tracked.result(document, "\n".join(lines), version=RESULT_VERSION)
