"""How often `correlate` is wrong, and how long it reads: `python benchmarks/correlate_calibration.py`.

The runs are made up: 11 widths × 15 seeds, each width with its own level. They pass through the real join.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from mlflow import MlflowClient
from scipy import stats

from cutplane import console
from cutplane.geometry.correlation import LEVEL
from cutplane.specs import CorrelateSpec
from cutplane.steps.correlate import correlations
from cutplane.steps.correlate_join import join
from cutplane.steps.correlate_scope import Scope
from cutplane.steps.correlate_table import joined_table

sys.path.append(str(Path(__file__).parent.parent / "tests/studies"))
from synthetic_runs import clustered, insert

STUDIES = 1000
PLANTED = 0.8


def calibration(truth: float) -> None:
    rng, found, pooled = np.random.default_rng(0), [], []
    for seed in range(STUDIES):
        spec = CorrelateSpec(seed=seed)
        table = joined_table(spec, join(Scope(clustered(rng, truth), None), (spec.x, spec.y)))
        found.append(list(correlations(spec, table, has_control=True)))
        pooled.append(stats.pearsonr(table["x"], table["y"]).pvalue <= LEVEL)
    rows = []
    for own in zip(*found, strict=True):
        shares = np.mean([(one.p_value <= LEVEL, one.sign != 0, one.low <= truth <= one.high) for one in own], axis=0)
        name = "partial " * own[0].is_partial + own[0].method
        rows.append([name, f"{np.mean([one.value for one in own]):.3f}", *(f"{share:.1%}" for share in shares)])
    print(f"\nTrue Pearson correlation {truth}. Pooling the seeds finds one in {np.mean(pooled):.1%}.")
    print(console.table(("method", "mean", "p <= 0.05", "decided", f"interval holds {truth}"), rows))


def reading(widths: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        client = MlflowClient(uri := f"sqlite:///{folder}/mlflow.db")
        client.experiment_id = client.create_experiment("made up", artifact_location=folder)
        insert(client, records := clustered(np.random.default_rng(0), PLANTED, widths))
        command, started = [sys.executable, "-m", "cutplane", "correlate", "--experiment=made up"], time.perf_counter()
        subprocess.run(command, env=os.environ | {"MLFLOW_TRACKING_URI": uri}, check=True, capture_output=True)
        print(f"{len(records):,} runs: {time.perf_counter() - started:.1f} s")


if __name__ == "__main__":
    if "calibration" in (parts := sys.argv[1:] or ["calibration", "reading"]):
        calibration(0)
        calibration(PLANTED)
    for count in (11, 112, 1112) if "reading" in parts else ():
        reading(count)
