"""Each estimator against scikit-dimension's, for value and time: `python benchmarks/intrinsic_estimators.py [NAME...]`.

Both sides get the same array and do all their own work, the neighbour search included. Where scikit-dimension takes
`n_jobs`, it gets the faster of one job and one a core. Needs Fashion-MNIST, under CUTPLANE_DATA or by download.
"""

import os
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
from intrinsic_rivals import RIVALS, TAKE_JOBS

from cutplane import console
from cutplane.geometry.dimension.measure import dimension
from cutplane.geometry.manifolds import manifold
from cutplane.training.data.loading import load_dataset

# Rows of the tables and of the images. Fewer go to the rivals that are slow, or quadratic in memory.
ROWS = (20_000, 6000)
FEWER_ROWS = {
    "mada": (5000, 2500),
    "correlation": (10_000, 6000),
    "fisher-s": (8000, 6000),
    "local-pca": (4000, 400),
    "ess": (150, 150),
    "danco": (1000, 1000),
    "danco/table": (5000, 5000),
    "pca": (200_000, 60_000),
    "participation-ratio": (200_000, 60_000),
}
REPEAT_SECONDS = 0.7


def fastest(run: Callable[[], float]) -> tuple[float, float]:
    """The least time of as many runs as fit in a short while, and the value."""
    times: list[float] = []
    while sum(times) < REPEAT_SECONDS:
        started = time.perf_counter()
        value = run()
        times.append(time.perf_counter() - started)
    return min(times), value


def embeddings(rows: int, columns: int = 384) -> np.ndarray:
    """Clusters of unit vectors whose variances fall as 1 / rank, so that no few directions hold the distances."""
    rng = np.random.default_rng(0)
    points = 0.7 * rng.standard_normal((200, columns))[rng.integers(200, size=rows)]
    points = (points + rng.standard_normal((rows, columns))) / np.sqrt(np.arange(1, columns + 1))
    return (points / np.linalg.norm(points, axis=1, keepdims=True)).astype(np.float32)


def ours(values: np.ndarray, name: str) -> float:
    fit = dimension(values, name.partition("/")[0]).fit
    return fit.value if fit else np.nan


def compare(name: str, label: str, values: np.ndarray) -> list[str]:
    seconds, value = fastest(partial(ours, values, name))
    jobs = {1, os.cpu_count() or 1} if name in TAKE_JOBS else {1}
    rival_seconds, rival_value = min(fastest(partial(RIVALS[name], values, count)) for count in jobs)
    row = [name, label, f"{len(values)}×{values.shape[1]}", f"{value:.3f}", f"{rival_value:.3f}"]
    return [*row, f"{seconds:.4f}", f"{rival_seconds:.4f}", f"{rival_seconds / seconds:.1f}"]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    images = load_dataset("fashion-mnist").train.samples.reshape(-1, 784)
    rows = []
    for name in sys.argv[1:] or RIVALS:
        # Compiling, and starting the worker processes, are not part of anyone's time.
        RIVALS[name](manifold("m2").sample(8 if name == "ess" else 102), os.cpu_count() or 1)
        table_rows, image_rows = FEWER_ROWS.get(name, ROWS)
        data = {label: manifold(label).sample(table_rows) for label in ("m7", "m1", "m6")}
        data["images"] = images[:image_rows].astype(np.float32)
        if name == "gride":
            # The search's worst cases, whose dimension is their number of columns. Gride adds least to the search.
            data |= {label: manifold(label).sample(table_rows) for label in ("m9", "gaussian-128")}
            data["embeddings"] = embeddings(table_rows)
        if name in ("pca", "participation-ratio"):
            # The rival's method depends on the shape, and its precision on the type.
            data |= {"fewer images": data["images"][: ROWS[1]], "images as bytes": images}
        for label, values in data.items():
            rows.append(compare(name, label, values))
            console.note(" ".join(rows[-1]))
    print(console.table(["estimator", "data", "shape", "cutplane", "skdim", "seconds", "skdim's", "ratio"], rows))
