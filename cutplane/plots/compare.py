"""Two models on the same planes: the ratios of their d*, and their curves."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator, StrMethodFormatter

from cutplane.geometry.paired import Pair, Verdict
from cutplane.plots.style import ACCENT, MEASURED, MODELLED, MUTED, literal, panels
from cutplane.probes.summary import Document

NAMED_TARGETS = 60


def ratio_figure(targets: Sequence[Document], mean: Document, title: str) -> Figure:
    """Filled dots differ beyond chance. A ratio with one bound is an arrow from that bound."""
    entries = [*targets, {"name": "overall", **mean}] if len(targets) > 1 else list(targets)
    figure, (panel,) = panels(1, size=(6.0, 0.7 + 0.24 * min(len(entries), NAMED_TARGETS)))
    reach = 1.2
    for place, entry in enumerate(entries):
        value, low, high = (entry["ratio"]["50"][part] for part in ("value", "low", "high"))
        colour = ACCENT if entry["key"] == "mean" else MEASURED
        face = "white" if entry["verdict"] == Verdict.UNDECIDED else colour
        if value is not None:
            panel.plot([low, high], [place, place], color=colour, lw=1.4)
        if shown := value or low or high:
            panel.plot(shown, place, "o" if value else ">" if low else "<", color=colour, mfc=face, ms=5)
        reach = max([reach, *(max(end, 1 / end) for end in (low, high) if end)])
    panel.axvline(1, color=MUTED, lw=0.8, ls=":")
    panel.set(xscale="log", xlim=(1 / (1.08 * reach), 1.08 * reach), ylim=(len(entries) - 0.4, -0.6))
    fine = (1, 1.1, 1.25, 1.5, 2, 3, 5, 7, 8, 9) if reach < 2 else (1, 1.5, 2, 3, 5, 7) if reach < 6 else (1, 3)
    panel.xaxis.set(major_locator=LogLocator(subs=fine), minor_locator=NullLocator())
    panel.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    named = range(len(entries))[:: -(len(entries) // NAMED_TARGETS + 1)]
    panel.set_yticks(named, [literal(entries[place]["name"]) for place in named])
    panel.set_xlabel("d*50 of B / d*50 of A, with 95% interval (filled: they differ)", fontsize=9)
    figure.suptitle(title, fontsize=10)
    return figure


def curve_figure(named: Sequence[tuple[str, Pair]], title: str) -> Figure:
    figure, axes = panels(len(named), size=(2.5, 2.0))
    for panel, (name, pair) in zip(axes, named, strict=True):
        for model, scores, colour in (("A", pair.first, MEASURED), ("B", pair.second, MODELLED)):
            fine = np.geomspace(scores.dims[0], scores.dims[-1], 200)
            panel.plot(fine, scores.curve.at(fine)[0], color=colour, lw=1.2, label=model)
            panel.plot(scores.dims, scores.means[0], "o", color=colour, ms=3)
        panel.axhline(0.5, color=MUTED, lw=0.5, ls=":")
        panel.set(xscale="log", ylim=(-0.04, 1.04), yticks=[0, 0.5, 1])
        panel.xaxis.set(major_formatter=StrMethodFormatter("{x:g}"), minor_locator=NullLocator())
        panel.set_title(literal(name), fontsize=9)
    axes[0].legend(fontsize=8, frameon=False, loc="lower right")
    figure.suptitle(title, fontsize=10)
    figure.supxlabel("dimension d of the plane", fontsize=9)
    figure.supylabel("mean of the best score reached", fontsize=9)
    return figure
