"""MLE at k = 20 on all of Fashion-MNIST, against scikit-dimension and faiss: `python benchmarks/intrinsic_mle.py`.

Each contender runs in a process of its own, on all cores. The libraries are timed from an array in memory, and the
commands from start to exit. Needs Fashion-MNIST, under CUTPLANE_DATA or by download.
"""

import json
import os
import sys
import tempfile
import time
from collections.abc import Callable

import numpy as np
from process import measured

from cutplane import console

K = 20
DATASET = "fashion-mnist"


def cutplane_library() -> Callable[[np.ndarray], float]:
    from cutplane.geometry.dimension.measure import dimension

    return lambda values: dimension(values, "mle", K).as_record()["value"]


def scikit_dimension() -> Callable[[np.ndarray], float]:
    from intrinsic_rivals import RIVALS

    return lambda values: RIVALS["mle"](values, os.cpu_count() or 1)


def faiss_flat() -> Callable[[np.ndarray], float]:
    import faiss

    def estimate(values: np.ndarray) -> float:
        index = faiss.IndexFlatL2(values.shape[1])
        index.add(values)
        squares = index.search(values, K + 1)[0][:, 1:].astype(np.float64)
        return 2 * (K - 1) / np.log(squares[:, -1:] / squares).sum(axis=1).mean()

    return estimate


LIBRARIES = {"cutplane": cutplane_library, "scikit-dimension": scikit_dimension, "faiss flat index": faiss_flat}


def run_library(name: str) -> None:
    from cutplane.training.data.loading import load_dataset

    estimate, values = LIBRARIES[name](), load_dataset(DATASET).train.samples.reshape(-1, 784).astype(np.float32)
    started = time.perf_counter()
    value = float(estimate(values))
    print(json.dumps({"value": value, "seconds": time.perf_counter() - started}))


def compare() -> None:
    results = {}
    with tempfile.TemporaryDirectory() as folder:
        for name in LIBRARIES:
            done = measured([os.path.abspath(__file__), name], folder)  # noqa: PTH100
            results[name] = (done.document["value"], done.document["seconds"], done.peak_bytes)
        command = ["-m", "cutplane", "intrinsic", "--json"]
        measured([*command, "--manifold", "m7"], folder)  # Creates the tracking store, which a user does once.
        for options in (["--breakdowns", "none"], []):
            done = measured([*command, "--dataset", DATASET, *options], folder)
            name = " ".join(["cutplane intrinsic", *options])
            results[name] = (done.document["estimates"][0]["value"], done.seconds, done.peak_bytes)
    rival = min(results[name][1] for name in LIBRARIES if name != "cutplane")
    rows = [
        (name, f"{value:.4f}", f"{seconds:.1f}", f"{rival / seconds:.1f}", f"{peak / 1e9:.2f}")
        for name, (value, seconds, peak) in results.items()
    ]
    print(console.table(["", "estimate", "seconds", "speed against the faster rival", "peak GB"], rows))


if __name__ == "__main__":
    run_library(sys.argv[1]) if sys.argv[1:] else compare()
