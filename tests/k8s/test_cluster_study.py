"""A whole study on a real control plane, logging to a real authenticated server."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import requests
import yaml
from control_plane import until
from filelock import FileLock
from mlflow import MlflowClient

from cutplane.tracking.checkpoints import CHECKPOINT_TAG
from cutplane.tracking.lifecycle import ENTRY_POINT_TAG
from cutplane.training.data.named import BUNDLED_FOLDER

STUDY = """\
title: $(HOME) "quoted"
steps:
  models:
    {run: train, dataset: data.npz, width: 0.25, epochs: 12, batch_size: 20, grid: {train_size: [40, 80, 120, 200]}}
  probes: {run: probe, from: models, targets: 1, planes: 8, dims: [1, 4, 16, 64, 196], radius: 4, steps: 16}
  noise: {run: robustness, from: models, corruptions: none, pgd_steps: 0, noise_std: 0.3, noise_sweep: 0.1}
claims:
  - {text: Robust models have a lower d*, y: d_star_50/mean, correlation: noise_accuracy, below: 0}
"""
RUNS = {"study": 1, "train": 4, "probe": 4, "robustness": 4}
NUMBERS = ["step", "train_size", "metric", "value", "low", "high", "status"]
OUTAGE_SECONDS = 30


def stored(client, run_id, name, folder):
    return Path(client.download_artifacts(run_id, name, folder))


@pytest.fixture(scope="session")
def local(plane, empty_database, tmp_path_factory):
    """The study's folder, and what the study and `correlate` give on this host. Both test processes share it."""
    folder = tmp_path_factory.getbasetemp().parent / f"local-{os.environ.get('PYTEST_XDIST_TESTRUNUID', os.getpid())}"
    uri = f"sqlite:///{folder}/mlflow.db"

    def run(*arguments):
        command = [sys.executable, "-m", "cutplane", *arguments, "--json"]
        environment = os.environ | {"MLFLOW_TRACKING_URI": uri, "MLFLOW_EXPERIMENT_NAME": "local"}
        return subprocess.run(command, cwd=folder, env=environment, stdout=subprocess.PIPE, check=True).stdout

    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            folder.mkdir()
            shutil.copy(empty_database, folder)
            MlflowClient(uri).create_experiment("local", artifact_location=str(folder / "mlruns"))
            sample = np.load(BUNDLED_FOLDER / "fashion-sample.npz")
            np.savez(folder / "data.npz", x=sample["x_train"][:600, ::2, ::2], y=sample["y_train"][:600])
            (folder / "tiny.yaml").write_text(STUDY)
            (folder / "study.json").write_bytes(run("study", "--study", "tiny.yaml"))
            (folder / "correlate.json").write_bytes(run("correlate", "--study", "tiny"))
    study, correlate = (json.loads((folder / f"{name}.json").read_text()) for name in ("study", "correlate"))
    table = stored(MlflowClient(uri), study["run_id"], "measurements.csv", tmp_path_factory.mktemp("local"))
    return folder, pd.read_csv(table)[NUMBERS], study, correlate


@pytest.fixture
def study(lab, local):
    """The options that name the study and its data."""
    folder = local[0]
    lab.add_volume("data", folder)
    return "study", "--study", folder / "tiny.yaml", "--data-volume", "data", "--data-path", folder, "--parallelism", 2


def check_like_local(lab, tracking, local, tmp_path):
    _, expected_table, expected, _ = local
    runs = tracking.runs()
    assert Counter(run.data.tags[ENTRY_POINT_TAG] for run in runs) == RUNS
    assert {run.info.status for run in runs} == {"FINISHED"}
    (parent,) = (run.info.run_id for run in runs if run.data.tags[ENTRY_POINT_TAG] == "study")
    assert {run.data.tags.get("mlflow.parentRunId", run.info.run_id) for run in runs} == {parent}
    table = pd.read_csv(stored(tracking, parent, "measurements.csv", tmp_path))[NUMBERS]
    result = json.loads(stored(tracking, parent, "result.json", tmp_path).read_text())
    pd.testing.assert_frame_equal(table, expected_table, check_exact=True)
    assert result["claims"] == expected["claims"]
    assert result["claims"][0]["effect"] is not None
    assert [task["key"] for task in result["tasks"]] == [task["key"] for task in expected["tasks"]]
    assert max(map(len, lab.kubelet.gpu_holders)) == 2
    assert max(len(set(stages)) for stages in lab.kubelet.gpu_holders) == 1


def check_no_password(lab, tracking, server):
    objects = lab.admin("get", "jobs,pods,configmaps,events", "--output=json").stdout
    texts = [objects, lab.logs(), server.log.read_text(), *lab.outputs, *map(repr, tracking.runs())]
    stored = [path.read_bytes() for path in server.artifacts.rglob("*") if path.is_file()]
    assert all((objects, lab.logs(), stored))
    for password in server.passwords:
        assert not any(password in text for text in texts)
        assert not any(password.encode() in content for content in stored)


def test_an_applied_study_gives_the_local_numbers_and_shows_no_password(lab, tracking, server, local, study, tmp_path):
    manifests = lab.k8s("render", *study)
    name = next(yaml.safe_load_all(manifests))["metadata"]["name"]
    lab.apply(manifests)
    for stage in ("train", "probe"):
        until(partial(lab.kubelet.running, stage))
        assert "created" not in lab.apply(manifests)
    assert lab.k8s("status", name, "--wait", "--json")["state"] == "finished"
    check_like_local(lab, tracking, local, tmp_path)
    assert "Robust models have a lower d*" in lab.k8s("logs", name)
    assert "Task: models train_size=120" in lab.k8s("logs", name, "train/2")

    started = [container.stage for container in lab.kubelet.containers]
    assert started.count("train") == 4
    lab.apply(manifests)
    assert lab.k8s("submit", *study, "--json")["is_new"] is False
    assert lab.k8s("submit", "correlate", "--study", "tiny", "--wait", "--json")["state"] == "finished"
    assert [container.stage for container in lab.kubelet.containers] == [*started, "correlate"]
    correlated = json.loads(stored(tracking, tracking.runs()[-1].info.run_id, "result.json", tmp_path).read_text())
    assert correlated["correlations"] == local[3]["correlations"]

    check_no_password(lab, tracking, server)
    search = f"{server.uri}/api/2.0/mlflow/experiments/search?max_results=1"
    logins = None, (server.user, "wrong"), (server.user, server.password)
    assert [requests.get(search, auth=login).status_code for login in logins] == [401, 401, 200]


def caught(lab, tracking, stage, condition=lambda run: True):
    """A pod of the stage, paused while its run is under way, and that run's id."""

    def catch():
        for run in filter(condition, tracking.runs(f"tags.`{ENTRY_POINT_TAG}` = '{stage}' AND status = 'RUNNING'")):
            for container in lab.kubelet.running(stage):
                if f"Task: {run.info.run_name}\n" in container.log.read_text():
                    container.process.send_signal(signal.SIGSTOP)
                    if tracking.get_run(run.info.run_id).info.status == "RUNNING":
                        return container, run.info.run_id
                    container.process.send_signal(signal.SIGCONT)
        return None

    return until(catch)


def test_a_submitted_study_outlasts_a_kill_an_eviction_and_an_outage(lab, tracking, server, local, study, tmp_path):
    name = lab.k8s("submit", *study, "--retries", 1, "--json")["name"]
    training, trained = caught(lab, tracking, "train", lambda run: CHECKPOINT_TAG in run.data.tags)
    training.kill()
    until(lambda: tracking.runs(f"tags.`{ENTRY_POINT_TAG}` = 'study'"))
    lab.kubelet.evict(*lab.kubelet.running("conductor"))

    scoring, _ = caught(lab, tracking, "robustness")
    server.stop()
    try:
        scoring.process.send_signal(signal.SIGCONT)
        time.sleep(OUTAGE_SECONDS)
    finally:
        server.start()

    probing, probed = caught(lab, tracking, "probe")
    lab.kubelet.evict(probing)

    assert lab.k8s("status", name, "--wait", "--json")["state"] == "finished"
    check_like_local(lab, tracking, local, tmp_path)
    check_no_password(lab, tracking, server)
    assert (training.process.returncode, scoring.process.returncode, probing.process.returncode) == (-9, 0, 130)
    assert all(f"Resuming the interrupted run {run_id}" in lab.logs() for run_id in (trained, probed))
    assert "Continuing after epoch" in lab.logs()
    assert sorted(point.step for point in tracking.get_metric_history(trained, "epoch/seconds")) == list(range(1, 13))
    retries = {job["metadata"]["labels"]["cutplane/stage"]: job["status"].get("failed", 0) for job in lab.get("jobs")}
    assert retries == {"train": 1, "robustness": 0, "probe": 0, "conductor": 0}
