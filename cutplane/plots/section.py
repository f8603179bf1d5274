"""A slice of input space, coloured by class."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from numpy.typing import NDArray

from cutplane.plots.style import literal, panels

# The ten strong colours first, then their pale twins.
PALETTE = colormaps["tab20"]([*range(0, 20, 2), *range(1, 20, 2)])[:, :3]


def section_figure(
    axis: NDArray[np.float64],
    classes: NDArray[np.int64],
    confidence: NDArray[np.float32],
    names: Mapping[int, str],
    anchors: Sequence[tuple[str, NDArray[np.float64]]],
) -> Figure:
    """`names` are the classes that pass 50% somewhere, largest first. Colour fades to white at 50%."""
    listed = list(names)[: len(PALETTE)]
    # A class keeps its colour from one model to the next while the palette is large enough.
    slots = listed if max(listed, default=0) < len(PALETTE) else list(range(len(listed)))
    colours = np.zeros((classes.max() + 1, 3))
    colours[listed] = PALETTE[slots]
    strength = np.where(confidence > 0.5, 0.25 + 1.5 * (confidence - 0.5), 0)[..., None].clip(0, 1)
    figure, (panel,) = panels(1, size=(7.0, 4.6))
    edge = axis[-1] + (axis[1] - axis[0]) / 2
    panel.imshow(1 - strength * (1 - colours[classes]), origin="lower", extent=(-edge, edge, -edge, edge))
    for name, (x, y) in anchors:
        panel.plot(x, y, "o", color="black", mec="white")
        box = {"facecolor": "white", "alpha": 0.8, "lw": 0, "pad": 1.5}
        panel.annotate(literal(name), (x, y), (6, 6), textcoords="offset points", fontsize=8, bbox=box)
    panel.set(xlabel="distance in pixel space", xlim=(-edge, edge), ylim=(-edge, edge))
    patches = [Patch(color=colours[index]) for index in listed] + [Patch(facecolor="white", edgecolor="grey")]
    labels = [*(literal(names[index]) for index in listed), "no class above 50%"]
    figure.legend(patches, labels, loc="outside right upper", fontsize=8, frameon=False)
    return figure
