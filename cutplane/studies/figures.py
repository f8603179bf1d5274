"""From a figure of a study file and the tidy table to a picture."""

from collections.abc import Callable

import pandas as pd

from cutplane.plots.report import Picture
from cutplane.plots.study import MAX_PANELS, Captions, comparison_figure, scatter_figure
from cutplane.studies.schema import Figure
from cutplane.studies.table import paired, select, sizes


def _short(metrics: pd.Series) -> pd.Series:
    """Without the part that all the names share."""
    parts = metrics.str.partition("/")
    if metrics.nunique() > 1 and (parts[1] == "/").all():
        return parts[2] if parts[0].nunique() == 1 else parts[0] if parts[2].nunique() == 1 else metrics
    return metrics


def _subject(metrics: pd.Series) -> str:
    if metrics.nunique() == 1:
        return str(metrics.iloc[0])
    families = metrics.str.partition("/")[0]
    return str(families.iloc[0]) if families.nunique() == 1 else "d*" if families.str.startswith("d_").all() else ""


def draw(
    figure: Figure, table: pd.DataFrame, axes: list[str], read: Callable[[str, str], bytes | None]
) -> Picture | None:
    """None if no finished task gives it anything to show. `read` gives an artifact of a run."""
    table = select(table, {k: v for k, v in figure.where.items() if k != "step"})
    rows = select(table, figure.where)
    if figure.artifact:
        stored = (read(run_id, figure.artifact) for run_id in rows["run_id"].dropna().unique())
        return next((Picture(figure.caption, png) for png in stored if png), None)
    x = str(figure.x)
    is_scatter = x not in ("step", "metric", *axes)
    rows = select(rows, {"metric": figure.y})
    rows = rows[sizes(rows).notna() & (paired(table, rows, x).notna() if is_scatter else rows[x] != "")]
    if rows.empty:
        return None
    named = rows.assign(metric=_short(rows["metric"]))
    series = figure.series or ("metric" if "metric" not in (x, figure.panels) and rows["metric"].nunique() > 1 else "")
    prefix = "" if figure.panels == "metric" else f"{figure.panels} "
    points = rows[["low", "high", "status"]].assign(
        panel=prefix + named[figure.panels] if figure.panels else "",
        series=named[series] if series else "",
        configuration=rows.groupby(["step", "metric", *(axis for axis in axes if axis != "seed")]).ngroup(),
        x=paired(table, rows, x) if is_scatter else named[x],
        y=sizes(rows),
    )
    captions = Captions("" if x == "metric" else x, _subject(rows["metric"]), "" if series == "metric" else series)
    drawn = scatter_figure(points, captions) if is_scatter else comparison_figure(points, captions, figure.overlay)
    cut = f" Only the first {MAX_PANELS} panels are shown." * (points["panel"].nunique() > MAX_PANELS)
    return Picture.of(figure.caption + cut, drawn)
