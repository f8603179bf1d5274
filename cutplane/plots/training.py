"""Learning curves."""

from collections.abc import Mapping, Sequence

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cutplane.plots.style import MEASURED, MODELLED, panels


def learning_curves(history: Sequence[Mapping[str, float]]) -> Figure:
    figure, axes = panels(2, size=(4.0, 2.6))
    epochs = range(1, len(history) + 1)
    marker = "." if len(history) <= 30 else ""
    for panel, quantity in zip(axes, ("loss", "accuracy"), strict=True):
        for split, label, colour in (("train", "training batches", MEASURED), ("test", "test", MODELLED)):
            values = [record[f"{split}_{quantity}"] for record in history]
            panel.plot(epochs, values, marker=marker, color=colour, label=label)
        panel.set(xlabel="epoch", ylabel=quantity)
        panel.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes[0].legend(frameon=False, fontsize=8)
    return figure
