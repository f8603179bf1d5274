"""Each estimator's bias, cost and the honesty of its interval: `python benchmarks/intrinsic_bias.py [NAME...]`."""

import sys
import time

import numpy as np

from cutplane import console
from cutplane.geometry.dimension.measure import dimension, measure
from cutplane.geometry.dimension.sample import Settings
from cutplane.geometry.manifolds import BENCHMARK, manifold
from cutplane.geometry.points import distinct_points
from cutplane.specs.intrinsic import IntrinsicSpec
from cutplane.training.data.loading import load_dataset

REQUESTS = IntrinsicSpec(estimators=tuple(sys.argv[1:]) or ("all",)).requests
SAMPLES = 2500
RANGES = ((1, 4), (6, 12), (17, 70))
REPEATED = ("sphere-3", "m6")
REPEATS = 40
REPEAT_SAMPLES = 1000


def fits(values: np.ndarray, seed: int = 0) -> np.ndarray:
    """Estimator × (value, low, high), with NaN where there is a status."""
    records = [one.as_record() for one in measure(distinct_points(values), REQUESTS, Settings(seed=seed))]
    return np.array([[record[key] for key in ("value", "low", "high")] for record in records], float)


def error_cell(errors: np.ndarray) -> str:
    """The median relative error, and the largest."""
    found = errors[np.isfinite(errors)]
    if not len(found):
        return "none"
    missing = f", {len(errors) - len(found)} none" if len(found) < len(errors) else ""
    return f"{np.median(found):+.0%} ({found[np.abs(found).argmax()]:+.0%}{missing})"


def coverage(name: str) -> np.ndarray:
    """How often an interval holds the mean of all the repeats."""
    value, low, high = np.array([fits(manifold(name).sample(REPEAT_SAMPLES, seed), seed) for seed in range(REPEATS)]).T
    mean = np.nanmean(value, axis=1, keepdims=True)
    return ((low <= mean) & (mean <= high)).sum(axis=1) / np.isfinite(value).sum(axis=1)


if __name__ == "__main__":
    true = np.array([known.dim for known in BENCHMARK.values()])
    errors = np.array([fits(known.sample(SAMPLES))[:, 0] for known in BENCHMARK.values()]).T / true - 1
    covered, images, rows = np.array([coverage(name) for name in REPEATED]).T, load_dataset().train.samples, []
    for request, error, shares in zip(REQUESTS, errors, covered, strict=True):
        started = time.perf_counter()
        value = dimension(images, request.estimator).as_record()["value"]
        seconds = time.perf_counter() - started
        cells = [error_cell(error[(low <= true) & (true <= high)]) for low, high in RANGES]
        held = ", ".join(f"{share:.0%}" for share in shares)
        rows.append([request.estimator, request.k or "", *cells, held, f"{value or np.nan:.1f}", f"{seconds:.2f}"])
    ranges = [f"d = {low} to {high}" for low, high in RANGES]
    print(console.table(["estimator", "k", *ranges, "coverage", "bundled sample", "seconds"], rows))
