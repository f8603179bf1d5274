"""The figures of studies and correlations. Small marks are single runs, and large ones their means."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from cutplane.plots.style import ACCENT, MEASURED, MODELLED, MUTED, literal, panels

COLOURS = (MEASURED, MODELLED, ACCENT, "#e09f3e", "#7b4fa3", "#17a2b8", "#8c564b", "#333333")
MAX_PANELS = 12
MAX_NAMED = 16
# Values that span more than this factor get a logarithmic axis.
WIDE_SPAN = 8


@dataclass(frozen=True)
class Captions:
    x: str
    y: str
    series: str = ""


def _spans_widely(values: np.ndarray) -> bool:
    return bool(len(values) and values.min() > 0 and values.max() > WIDE_SPAN * values.min())


def _plain_ticks(axis: Axis, values: np.ndarray) -> None:
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if values.max() < 300 * values.min() else (1,)))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_locator(NullLocator())


def _draw_overlay(panel: Axes, overlay: str, means: pd.Series, colour: str, *, is_first: bool) -> None:
    levels = means.index.to_numpy(float)
    if overlay == "diagonal":
        panel.plot(levels, levels, ":", color=MUTED, label="equal" if is_first else None)
        return
    sizes = np.arange(levels[0], levels[-1] + 1)
    models = {"codimensions add: N·s": ("--", sizes), "a majority: (⌊N/2⌋+1)·s": (":", sizes // 2 + 1)}
    for name, (style, members) in models.items():
        panel.plot(sizes, means.iloc[0] * members / members[0], style, color=colour, label=name if is_first else None)


def _places(labels: pd.Series) -> tuple[dict[str, float], bool]:
    """Where each label lies on the axis, and whether the labels are numbers."""
    names = list(labels.unique())
    numbers = pd.to_numeric(pd.Series(names), errors="coerce").to_numpy(float)
    is_numeric = bool(np.isfinite(numbers).all())
    return dict(zip(names, numbers if is_numeric else np.arange(len(names), dtype=float), strict=True)), is_numeric


def _draw_runs(panel: Axes, x: pd.Series, points: pd.DataFrame, colour: str) -> None:
    for status, marker in (("ok", "."), ("not_reached", "^"), ("below_grid", "v")):
        own = points["status"] == status
        face = colour if status == "ok" else "none"
        panel.plot(x[own], points["y"][own], marker, color=colour, mfc=face, ms=5, alpha=0.55, ls="")


def _finish(figure: Figure, axes: list[Axes], points: pd.DataFrame, captions: Captions) -> Figure:
    if _spans_widely(values := points["y"].to_numpy()):
        axes[0].set_yscale("log")
        _plain_ticks(axes[0].yaxis, values)
    for panel in axes:
        panel.set_xlabel(literal(captions.x), fontsize=9)
    axes[0].set_ylabel(literal(captions.y), fontsize=9)
    for status, marker, name in (("not_reached", "^", "at least"), ("below_grid", "v", "at most")):
        if (points["status"] == status).any():
            axes[0].plot([], [], marker, color=MUTED, mfc="none", label=name)
    entries = {name: mark for panel in axes for mark, name in zip(*panel.get_legend_handles_labels(), strict=True)}
    if 0 < len(entries) <= MAX_NAMED:
        settings: dict[str, Any] = {"loc": "outside right center", "fontsize": 8, "title_fontsize": 8, "frameon": False}
        figure.legend(entries.values(), entries.keys(), title=literal(captions.series), **settings)
    return figure


def _panels(points: pd.DataFrame) -> tuple[Figure, list[tuple[Axes, pd.DataFrame]]]:
    groups = list(points.groupby("panel", sort=False))[:MAX_PANELS]
    figure, axes = panels(len(groups), columns=3, size=(6.6 if len(groups) == 1 else 4.2, 2.7))
    for panel in axes[1:]:
        panel.sharey(axes[0])
    for panel, (name, _) in zip(axes, groups, strict=True):
        panel.set_title(literal(str(name)), fontsize=9)
    return figure, [(panel, own) for panel, (_, own) in zip(axes, groups, strict=True)]


def comparison_figure(points: pd.DataFrame, captions: Captions, overlay: str | None = None) -> Figure:
    """`points` has panel, series, x (a label), y, low, high and status. A mean of one run shows that run's interval."""
    figure, drawn = _panels(points)
    places, is_numeric = _places(points["x"])
    series = list(points["series"].unique())
    ticks = np.array(list(places.values()))
    for panel, inside in drawn:
        for count, (name, own) in enumerate(inside.groupby("series", sort=False)):
            index = series.index(name)
            colour = COLOURS[index % len(COLOURS)]
            x = own["x"].map(places) + (0 if is_numeric else 0.5 * (index + 0.5) / len(series) - 0.25)
            _draw_runs(panel, x, own, colour)
            is_positive = (own["y"] > 0).all()
            means = np.exp(np.log(own["y"]).groupby(x).mean()) if is_positive else own["y"].groupby(x).mean()
            style = "o-" if is_numeric else "o"
            panel.plot(means.index, means, style, color=colour, ms=5, lw=1.2, label=literal(str(name)) or None)
            alone = ~x.duplicated(keep=False)
            panel.vlines(x[alone], own["low"][alone], own["high"][alone], color=colour, lw=1)
            if overlay:
                _draw_overlay(panel, overlay, means, colour, is_first=count == 0)
        if is_numeric and _spans_widely(ticks):
            panel.set_xscale("log")
            _plain_ticks(panel.xaxis, ticks)
        if not is_numeric:
            panel.set_xlim(-0.6, len(ticks) - 0.4)
        if len(places) <= MAX_NAMED or not is_numeric:
            slant: dict[str, Any] = {"rotation": 35, "ha": "right"} if sum(map(len, places)) > 50 else {}
            panel.set_xticks(ticks, [literal(name) for name in places], **slant)
    return _finish(figure, [panel for panel, _ in drawn], points, captions)


def scatter_figure(points: pd.DataFrame, captions: Captions) -> Figure:
    """`points` has panel, series, configuration, x, y and status."""
    figure, drawn = _panels(points)
    series = list(points["series"].unique())
    for panel, inside in drawn:
        for name, own in inside.groupby("series", sort=False):
            colour = COLOURS[series.index(name) % len(COLOURS)]
            _draw_runs(panel, own["x"], own, colour)
            means = own.groupby("configuration")[["x", "y"]].mean()
            size = 7 if len(means) < 100 else 3
            panel.plot(means["x"], means["y"], "o", color=colour, ms=size, label=literal(str(name)) or None)
    return _finish(figure, [panel for panel, _ in drawn], points, captions)
