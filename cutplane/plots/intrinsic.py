"""Intrinsic dimension: by estimator, k, sample size, class, point and layer."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import NullLocator, StrMethodFormatter

from cutplane.plots.style import MEASURED, MUTED, literal, panels

COLUMNS = 4
NAMED_CLASSES = 40
NAMED_LAYERS = 24
MAX_TICKS = 9
LABEL = "intrinsic dimension"

# The true dimension of each data set of the run, if it is known.
Truths = Mapping[str, int | None]


def _grid(titles: list[str], single: tuple[float, float] = (6.0, 3.2)) -> tuple[Figure, list[Axes]]:
    figure, axes = panels(len(titles), COLUMNS, single if len(titles) == 1 else (3.3, max(2.3, single[1] - 0.9)))
    for panel, title in zip(axes, titles, strict=True):
        panel.set_title(title, fontsize=9)
    return figure, axes


def _colours(truths: Truths) -> dict[str, Any]:
    if len(truths) == 1:
        return dict.fromkeys(truths, MEASURED)
    return {name: colormaps["tab10" if len(truths) <= 10 else "tab20"](i % 20) for i, name in enumerate(truths)}


def _legend(figure: Figure, truths: Truths) -> None:
    if any(truths.values()):
        handles = [Line2D([], [], color=colour) for colour in _colours(truths).values()]
        handles.append(Line2D([], [], color=MUTED, ls=":"))
        names = [*(name.replace("d_", "d = ") for name in truths), "true"]
        figure.legend(handles, names, loc="outside right center", frameon=False, fontsize=8, ncols=1 + len(names) // 14)


def _band(panel: Axes, rows: pd.DataFrame, x: str, colour: Any) -> None:
    rows = rows.sort_values(x)
    places = rows[x].to_numpy(float)
    panel.plot(places, rows["value"], "o-", color=colour, ms=3, lw=1.2)
    panel.fill_between(places, rows["low"], rows["high"], color=colour, alpha=0.2, lw=0)


def _say_if_empty(panel: Axes, rows: pd.DataFrame) -> None:
    if rows["value"].isna().all():
        panel.text(0.5, 0.5, rows["status"].iloc[0], transform=panel.transAxes, ha="center", color=MUTED)


def _curves(table: pd.DataFrame, truths: Truths, by: str, x: str, label: str) -> Figure:
    figure, axes = _grid(list(table[by].unique()))
    for panel, (_, own) in zip(axes, table.groupby(by, sort=False), strict=True):
        for name, colour in _colours(truths).items():
            _band(panel, own[own["data"] == name], x, colour)
            if truth := truths[name]:
                panel.axhline(truth, color=colour, ls=":", lw=1)
        _say_if_empty(panel, own)
        ticks = np.unique(own[x].to_numpy(float))
        panel.set(xscale="log", xlim=(ticks[0] / 1.15, ticks[-1] * 1.15), ylim=(0, 1.05 * panel.get_ylim()[1]))
        panel.set_xticks(ticks[:: -(len(ticks) // (MAX_TICKS if len(axes) == 1 else MAX_TICKS - 3) + 1)])
        panel.xaxis.set(major_formatter=StrMethodFormatter("{x:,.0f}"), minor_locator=NullLocator())
    figure.supxlabel(label, fontsize=10)
    figure.supylabel(LABEL, fontsize=10)
    _legend(figure, truths)
    return figure


def _intervals(panel: Axes, rows: pd.DataFrame, places: Any, colour: Any) -> None:
    panel.hlines(places, rows["low"], rows["high"], color=colour, lw=1.2)
    panel.plot(rows["value"], places, "o", color=colour, ms=4)


def _dots(panel: Axes, table: pd.DataFrame, by: str, truths: Truths) -> None:
    places = {name: place for place, name in enumerate(table[by].unique())}
    for name, colour in _colours(truths).items():
        rows = table[table["data"] == name]
        _intervals(panel, rows, rows[by].map(places), colour)
        if truth := truths[name]:
            panel.axvline(truth, color=colour, ls=":", lw=1)
    for name, rows in table.groupby(by):
        if rows["value"].isna().all():
            panel.text(0, places[name], f" {rows['status'].iloc[0]}", va="center", color=MUTED, fontsize=8)
    panel.set_yticks(range(len(places)), [literal(str(name)) for name in places])
    panel.set(ylim=(len(places) - 0.5, -0.5), xlim=(0, 1.05 * max(panel.get_xlim()[1], 1)))


def estimate_figure(table: pd.DataFrame, truths: Truths) -> Figure:
    if len(truths) == 1:
        figure, (panel,) = panels(1, size=(6.0, 0.6 + 0.25 * len(table)))
        _dots(panel, table, "request", truths)
        panel.set_xlabel(f"{LABEL}, with 95% interval")
        _legend(figure, truths)
        return figure
    figure, axes = _grid(list(table["request"].unique()))
    for panel, (_, rows) in zip(axes, table.groupby("request", sort=False), strict=True):
        true = rows["data"].map(truths).to_numpy(float)
        panel.errorbar(
            true,
            rows["value"],
            [rows["value"] - rows["low"], rows["high"] - rows["value"]],
            fmt="o",
            ms=4,
            color=MEASURED,
        )
        panel.axline((0, 0), slope=1, color=MUTED, ls=":", lw=1)
    figure.supxlabel("true dimension", fontsize=10)
    figure.supylabel("estimate", fontsize=10)
    return figure


def k_figure(table: pd.DataFrame, truths: Truths) -> Figure:
    return _curves(table, truths, "estimator", "k", "neighbours k")


def size_figure(table: pd.DataFrame, truths: Truths) -> Figure:
    return _curves(table, truths, "request", "samples", "sample size")


def class_figure(table: pd.DataFrame, truths: Truths) -> Figure:
    classes = table["label"].nunique()
    height = max(1.2 + 0.2 * classes, 2.0) if classes <= NAMED_CLASSES else 3.2
    figure, axes = _grid(list(table["request"].unique()), (6.0, height))
    for panel, (_, rows) in zip(axes, table.groupby("request", sort=False), strict=True):
        if classes <= NAMED_CLASSES:
            _dots(panel, rows, "name", truths)
        else:
            panel.hist(rows["value"].dropna(), 30, color=MEASURED)
            panel.set_ylabel("classes")
            _say_if_empty(panel, rows)
    figure.supxlabel(f"{LABEL} within a class", fontsize=10)
    _legend(figure, truths)
    return figure


def point_figure(table: pd.DataFrame, truths: Truths) -> Figure:
    names = [name for name in table.columns if name not in ("data", "row", "class")]
    figure, axes = _grid([name.replace("_k", ", k = ") for name in names])
    for panel, name in zip(axes, names, strict=True):
        values = table[name].dropna()
        low, high = min(values.quantile(0.005), 0), max(values.quantile(0.995), 1)
        is_count = bool((values % 1 == 0).all())
        edges = np.arange(high + 2) - 0.5 if is_count else np.linspace(low, 1.05 * high, 81)
        for data, colour in _colours(truths).items():
            counts = np.histogram(values[table["data"] == data], edges)[0]
            panel.stairs(counts, edges, color=colour, fill=len(truths) == 1)
            if truth := truths[data]:
                panel.axvline(truth, color=colour if len(truths) > 1 else MUTED, ls=":", lw=1)
    figure.supxlabel("dimension at a point", fontsize=10)
    figure.supylabel("points", fontsize=10)
    _legend(figure, truths)
    return figure


def layer_figure(table: pd.DataFrame, truths: Truths) -> Figure:
    figure, axes = _grid(list(table["request"].unique()), (7.5, 3.8))
    for panel, (_, rows) in zip(axes, table.groupby("request", sort=False), strict=True):
        _band(panel, rows, "depth", MEASURED)
        _say_if_empty(panel, rows)
        if len(axes) == 1:
            named = rows.iloc[:: -(len(rows) // NAMED_LAYERS + 1)]
            panel.set_xticks(
                named["depth"], map(literal, named["layer"]), rotation=60, ha="right", rotation_mode="anchor"
            )
        panel.set_ylim(0, 1.05 * panel.get_ylim()[1])
    figure.supxlabel("layer, in order of depth", fontsize=10)
    figure.supylabel(LABEL, fontsize=10)
    return figure


FIGURES: dict[str, Callable[[pd.DataFrame, Truths], Figure]] = {
    "estimates": estimate_figure,
    "by_k": k_figure,
    "by_size": size_figure,
    "by_class": class_figure,
    "by_layer": layer_figure,
}
