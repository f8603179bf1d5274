"""Closest approach against plane dimension."""

import pandas as pd
from matplotlib.figure import Figure

from cutplane.plots.style import MEASURED, MODELLED, panels

MARKERS = 50


def approach_figure(table: pd.DataFrame, input_dim: int) -> Figure:
    figure, (panel,) = panels(1, size=(6.0, 3.4))
    for target_dim, rows in table.groupby("target_dim"):
        (formula,) = panel.plot(rows["dim"], rows["formula"], color=MODELLED, lw=1.2)
        every = max(input_dim // MARKERS, 1)
        (measured,) = panel.plot(rows["dim"], rows["measured"], "o", color=MEASURED, ms=3, markevery=every)
        start = (0, rows["formula"].iloc[0])
        panel.annotate(f"n = {target_dim}", start, (4, 5), textcoords="offset points", fontsize=8)
    panel.set(xlabel="dimension d of the plane", ylabel="closest approach, root mean square", ylim=(-0.03, 1.05))
    panel.legend([measured, formula], ["simulated", r"$\sqrt{(D - n - d)\,/\,D}$"], frameon=False)
    figure.suptitle(f"A random plane and a subspace of dimension n, in D = {input_dim}", fontsize=10)
    return figure
