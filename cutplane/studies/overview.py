"""A study's main numbers, for reading: each configuration's mean over its seeds."""

from itertools import islice

import pandas as pd

from cutplane.plots.report import Table, number_text
from cutplane.studies.plan import Plan
from cutplane.studies.table import select, sizes

MAIN_METRICS = ("test_accuracy", "noise_accuracy", "corruption_accuracy", "d_star_50/mean")
MAX_ROWS = 60
HEADERS = ("step", "configuration", "metric", "mean", "range", "seeds")


def _cells(rows: pd.DataFrame) -> tuple[str, str, int]:
    values, statuses = sizes(rows), set(rows["status"][rows["value"].isna()])
    mark = "".join(sorted({"not_reached": "≥", "below_grid": "≤"}.get(status, "≈") for status in statuses))
    spread = f"{number_text(values.min())} to {number_text(values.max())}" * (len(rows) > 1)
    return (mark if len(mark) < 2 else "≈") + number_text(values.mean()), spread, len(rows)


def overview(plan: Plan, table: pd.DataFrame) -> Table:
    axes = [axis for axis in plan.axes if axis != "seed"]
    main = select(table, {"metric": [*MAIN_METRICS, "dimension/*", *plan.file.study.crossings]})
    groups = main[sizes(main).notna()].groupby(["step", "metric", *axes], sort=False)
    rows = [
        (step, " ".join(f"{a}={label}" for a, label in zip(axes, labels, strict=True) if label), metric, *_cells(own))
        for (step, metric, *labels), own in islice(groups, MAX_ROWS)
    ]
    more = f" It has {groups.ngroups - MAX_ROWS} more such rows." * (groups.ngroups > MAX_ROWS)
    return Table("Results", HEADERS, rows, f"measurements.csv has every task's metrics and intervals.{more}")
