"""What an `intrinsic` run logs and prints."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from cutplane import console
from cutplane.plots import intrinsic as plots
from cutplane.result import Result
from cutplane.specs.intrinsic import IntrinsicSpec
from cutplane.specs.intrinsic_estimators import Request
from cutplane.tracking.run import Run

RESULT_VERSION = 1
PRINTED_LAYERS = 16

Record = dict[str, Any]


@dataclass
class Findings:
    """Every record names the entry of `data` that it is about, except those of layers."""

    data: list[Record] = field(default_factory=list)
    estimates: list[Record] = field(default_factory=list)
    by_k: list[Record] = field(default_factory=list)
    by_size: list[Record] = field(default_factory=list)
    by_class: list[Record] = field(default_factory=list)
    by_layer: list[Record] = field(default_factory=list)
    by_point: list[pd.DataFrame] = field(default_factory=list)
    seconds: float = 0.0

    @contextmanager
    def timing(self) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.seconds += time.perf_counter() - started

    @property
    def tables(self) -> dict[str, list[Record]]:
        return {name: getattr(self, name) for name in ("estimates", "by_k", "by_size", "by_class", "by_layer")}

    @property
    def truths(self) -> dict[str, int | None]:
        return {about["data"]: about["true_dimension"] for about in self.data}


def column_name(request: Request) -> str:
    return f"{request.estimator}_k{request.k}" if request.k else request.estimator


def _request(record: Record) -> Request:
    return Request(record["estimator"], record["k"] or 0)


def _series(found: Findings) -> dict[str, list[tuple[int, float | None]]]:
    """A metric's step is k, the sample size or the depth. Only a run of several data sets names them."""
    series = defaultdict(list)
    for table, records in found.tables.items():
        for record in records:
            parts = ["dimension" if table == "estimates" else table]
            parts.append(record["estimator"] if table == "by_k" else column_name(_request(record)))
            parts += [record["data"]] if len(found.data) > 1 else []
            parts += [f"class_{record['label']}"] if table == "by_class" else []
            step = {"by_k": "k", "by_size": "samples", "by_layer": "depth"}.get(table)
            series["/".join(parts)].append((record[step] if step else 0, record["value"]))
    return series


def _log_tables(tracked: Run, found: Findings) -> None:
    for name, records in found.tables.items():
        if records:
            table = pd.DataFrame(records).astype({"k": "Int64", "value": float, "low": float, "high": float})
            tracked.log_table(name, table)
            named = table.assign(request=[str(_request(record)) for record in records])
            tracked.log_figure(f"{name}.png", plots.FIGURES[name](named, found.truths))
    if found.by_point:
        table = pd.concat(found.by_point, ignore_index=True)
        tracked.log_table("by_point", table)
        tracked.log_figure("by_point.png", plots.point_figure(table, found.truths))


def _cells(record: Record) -> list[str]:
    named = [record["estimator"], str(record["k"] or "")]
    if record["value"] is None:
        return [*named, record["status"], record["reason"]]
    return [*named, f"{record['value']:.2f}", f"{record['low']:.2f} to {record['high']:.2f}"]


def _summary(found: Findings) -> str:
    headers, about = ["estimator", "k", "dimension", "95% interval"], found.data[0]
    if about["true_dimension"] is None:
        at = f", at {about['anchors']:,} anchors" if about["anchors"] < about["samples"] else ""
        parts = [f"{about['samples']:,} distinct rows of {about['columns']:,} values{at}"]
        parts.append(console.table(headers, map(_cells, found.estimates)))
    else:
        rows = ([record["data"], found.truths[record["data"]], *_cells(record)] for record in found.estimates)
        parts = [console.table(["data", "true", *headers], rows)]
    if found.by_layer:
        own = [record for record in found.by_layer if _request(record) == _request(found.by_layer[-1])]
        shown = own[:: -(len(own) // PRINTED_LAYERS + 1)][::-1]
        parts.append(console.table(["depth", "layer", *headers], ([r["depth"], r["layer"], *_cells(r)] for r in shown)))
    return "\n\n".join(parts)


def report(tracked: Run, spec: IntrinsicSpec, found: Findings) -> Result:
    totals = {name: sum(about[name] for about in found.data) for name in ("samples", "duplicates")}
    about = found.data[0]
    if len(found.data) == 1:
        tracked.log_params({"dataset_used": about["source"], "input_dim": about["columns"]})
        tracked.log_metrics({"true_dimension": about["true_dimension"]})
    tracked.log_metrics({**totals, "compute_seconds": found.seconds})
    tracked.log_series(_series(found))
    _log_tables(tracked, found)
    document = {**totals, "compute_seconds": found.seconds, "convention": spec.convention, "data": found.data}
    return tracked.result(document | found.tables, _summary(found), version=RESULT_VERSION)
