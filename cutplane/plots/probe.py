"""A probe's curves, and the images it found."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator, ScalarFormatter
from numpy.typing import NDArray

from cutplane.geometry.critical import TAILS, Status
from cutplane.plots.style import ACCENT, MEASURED, MODELLED, MUTED, literal, panels
from cutplane.probes.summary import TargetSummary

GALLERY_COLUMNS = 10
PLANES_DRAWN = 40


def _draw_curve(panel: Axes, summary: TargetSummary) -> None:
    scores, estimate = summary.scores, summary.d_star(50)
    dims, fine = scores.dims, np.geomspace(scores.dims[0], scores.dims[-1], 200)
    drawn = scores.scores[:PLANES_DRAWN]
    panel.plot(np.tile(dims, len(drawn)), drawn.ravel(), ".", color=MEASURED, alpha=0.2, ms=3, mew=0, label="planes")
    band = np.quantile(scores.curves.at(fine)[1:], TAILS, axis=0)
    panel.fill_between(fine, *band, color=MODELLED, alpha=0.15, lw=0)
    panel.plot(fine, scores.curve.at(fine)[0], color=MODELLED, lw=1.2, label="fit")
    panel.plot(dims, scores.means[0], "o", color=MEASURED, ms=3.5, label="mean")
    panel.axhline(0.5, color=MUTED, lw=0.5, ls=":")
    verdict = f"d*50 ≤ {dims[0]:.0f}" if estimate.status is Status.BELOW_GRID else estimate.status.replace("_", " ")
    if estimate.status is Status.OK:
        panel.plot(np.array([estimate.low, estimate.high]), [0.5, 0.5], "|-", color=ACCENT, lw=2, label="d*50, 95%")
        verdict = f"d*50 = {estimate.value:.1f} ({estimate.low:.1f} to {estimate.high:.1f})"
    panel.set(xscale="log", ylim=(-0.04, 1.04), yticks=[0, 0.5, 1])
    panel.xaxis.set_major_formatter(ScalarFormatter())
    panel.xaxis.set_minor_locator(NullLocator())
    panel.set_title(f"{literal(summary.name)}\n{verdict}", fontsize=9, y=1)


def curve_figure(summaries: Sequence[TargetSummary], title: str) -> Figure:
    figure, axes = panels(len(summaries), size=(2.5, 2.2))
    for panel, summary in zip(axes, summaries, strict=True):
        _draw_curve(panel, summary)
    axes[0].legend(fontsize=7, frameon=False, loc="lower right")
    figure.suptitle(title, fontsize=10)
    figure.supxlabel("dimension d of the plane", fontsize=9)
    figure.supylabel("best score reached", fontsize=9)
    return figure


def _as_picture(values: NDArray[np.float16], shape: tuple[int, ...]) -> NDArray[np.float32]:
    """RGB. Anything but a grey or colour image is laid out as a grey square."""
    if len(shape) == 3 and shape[2] in (1, 3):
        return np.broadcast_to(values.reshape(shape), (*shape[:2], 3)).astype(np.float32)
    side = int(np.ceil(np.sqrt(values.size)))
    return _as_picture(np.pad(values, (0, side * side - values.size)), (side, side, 1))


def gallery_figure(summaries: Sequence[TargetSummary], shape: tuple[int, ...]) -> Figure:
    """One row a target: a start, then the first plane's best point at rising d, clipped to [0, 1]."""
    figure = Figure(figsize=(1.6 + 0.9 * GALLERY_COLUMNS, 1.1 * len(summaries)))
    panel = figure.add_axes((0, 0, 1, 1), xlim=(-1.7, GALLERY_COLUMNS), ylim=(1.22 * len(summaries), 0))
    panel.set_axis_off()
    for row, summary in enumerate(summaries):
        own = [point for point in summary.result.points if point.plane == 0 and point.steps > 0]
        shown = [own[i] for i in np.unique(np.linspace(0, len(own) - 1, GALLERY_COLUMNS - 1).round().astype(int))]
        captions = {0: "start"} | {point.dim: f"d={point.dim}: {point.score:.0%}" for point in shown}
        top = 1.22 * row + 0.24
        panel.text(-0.1, top + 0.47, literal(summary.name), ha="right", va="center", fontsize=8)
        for column, (dim, caption) in enumerate(captions.items()):
            picture = _as_picture(summary.result.images[dim], shape)
            box = (column, column + 0.94, top + 0.94, top)
            panel.imshow(picture, extent=box, aspect="auto", interpolation="nearest")
            panel.text(column + 0.47, top - 0.04, caption, ha="center", fontsize=7)
    return figure
