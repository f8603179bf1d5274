"""Runs as train, probe and robustness log them, with numbers of the test's choosing."""

import itertools
import sqlite3
import uuid

import numpy as np

from cutplane.tracking.lifecycle import ENTRY_POINT_TAG
from cutplane.tracking.search import Record


def record(entry_point, params, metrics):
    texts = {name: str(value) for name, value in params.items()}
    return Record(uuid.uuid4().hex, "", texts, metrics, {ENTRY_POINT_TAG: entry_point})


def model_runs(width, seed, d_star, noise_accuracy, accuracy=0.9, **probe_params):
    """The training, the probe and the robustness run of one model."""
    settings = {"width": width, "seed": seed, "dataset": "cifar10"}
    training = record("train", settings, {"test_accuracy": accuracy, "epochs_trained": 10 + seed, "parameters": width})
    shared = {f"train.{name}": value for name, value in (settings | {"model_epoch": 10 + seed}).items()}
    shared |= {"model": training.id, "model_run_id": training.id, "model_digest": f"{width}-{seed}"}
    shared |= {"dataset_used": "cifar10", "ensemble_size": 1, "seed": seed}
    probe = {"protocol": "ball", "radius_used": 9.2} | probe_params
    found = {} if d_star is None else {"d_star_50/mean": d_star}
    return [
        training,
        record("probe", shared | probe, found | {"clean_accuracy": accuracy}),
        record(
            "robustness", shared | {"noise_std": 0.05}, {"noise_accuracy": noise_accuracy, "clean_accuracy": accuracy}
        ),
    ]


def clustered(rng, correlation=0.0, widths=11, seeds=15):
    """Each width has its own level of d* and of accuracy under noise, and seeds scatter a little round both."""
    levels = rng.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], widths)
    values = levels[:, None] + 0.3 * rng.standard_normal((widths, seeds, 2))
    return [
        run
        for width, seed in itertools.product(range(widths), range(seeds))
        for run in model_runs(width, seed, 20 + values[width, seed, 0], 0.7 + values[width, seed, 1] / 50, rng.random())
    ]


def insert(client, records):
    """Straight into the SQLite store's tables, because thousands of runs take minutes through the client."""
    run_columns = (
        "run_uuid, name, experiment_id, status, lifecycle_stage, start_time, source_type, user_id, artifact_uri"
    )
    runs = [(r.id, r.id, client.experiment_id, "FINISHED", "active", n, "LOCAL", "", "") for n, r in enumerate(records)]
    with sqlite3.connect(client.tracking_uri.removeprefix("sqlite:///")) as database:
        database.executemany(f"INSERT INTO runs ({run_columns}) VALUES ({', '.join('?' * 9)})", runs)
        for table in ("params", "tags"):
            rows = [(key, value, run.id) for run in records for key, value in getattr(run, table).items()]
            database.executemany(f"INSERT INTO {table} (key, value, run_uuid) VALUES (?, ?, ?)", rows)
        database.executemany(
            "INSERT INTO latest_metrics (key, value, run_uuid, timestamp, step, is_nan) VALUES (?, ?, ?, 0, 0, 0)",
            [(key, np.float64(value), run.id) for run in records for key, value in run.metrics.items()],
        )
    database.close()
