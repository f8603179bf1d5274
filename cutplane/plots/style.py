"""What all figures share."""

import math

from matplotlib.axes import Axes
from matplotlib.figure import Figure

MEASURED, MODELLED, ACCENT, MUTED = "#2a6fb0", "#d1495b", "#2b9348", "#777777"
MAX_LABEL_LENGTH = 32


def panels(count: int, columns: int = 5, size: tuple[float, float] = (2.7, 2.3)) -> tuple[Figure, list[Axes]]:
    """A figure of `count` panels, each `size` inches. It bypasses pyplot, so a notebook's state is untouched."""
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    figure = Figure(figsize=(max(size[0] * columns, 5.5), size[1] * rows + 0.6), layout="constrained")
    axes = [figure.add_subplot(rows, columns, index + 1) for index in range(count)]
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
        panel.tick_params(labelsize=8)
    return figure, axes


def literal(text: str) -> str:
    """A user's text as a label: short, and never parsed as mathematics."""
    short = text if len(text) <= MAX_LABEL_LENGTH else text[: MAX_LABEL_LENGTH - 1] + "…"
    return short.replace("$", r"\$")
