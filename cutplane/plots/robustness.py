"""Accuracy under noise and under corruptions."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from cutplane.plots.style import MEASURED, panels


def corruption_heat_map(accuracies: Mapping[str, Sequence[float]], title: str) -> Figure:
    values = 100 * np.array(list(accuracies.values()))
    figure, (panel,) = panels(1, size=(6.0, 0.8 + 0.28 * len(values)))
    image = panel.imshow(values, vmin=0, vmax=100, cmap="viridis", aspect="auto")
    for (row, column), value in np.ndenumerate(values):
        colour = "white" if value < 60 else "black"
        panel.text(column, row, f"{value:.0f}", ha="center", va="center", fontsize=8, color=colour)
    panel.set_yticks(range(len(values)), [name.replace("_", " ") for name in accuracies])
    panel.set_xticks(range(values.shape[1]), [str(column + 1) for column in range(values.shape[1])])
    panel.set_xlabel("severity")
    figure.suptitle(title, fontsize=9)
    figure.colorbar(image, label="accuracy, %")
    return figure


def noise_curve(clean: float, accuracies: Mapping[float, float]) -> Figure:
    figure, (panel,) = panels(1, size=(5.5, 2.6))
    panel.plot([0, *accuracies], [clean, *accuracies.values()], marker="o", color=MEASURED)
    panel.set(xlabel="standard deviation of the noise", ylabel="accuracy", ylim=(0, 1.02))
    return figure
