"""What each release stored still opens, resumes and serves new work. tools/store_runs.py makes the archives."""

import contextlib
import json
import sqlite3
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from mlflow import MlflowClient
from mlflow.store.db.utils import _upgrade_db
from PIL import Image
from sqlalchemy import NullPool, create_engine

import cutplane
from cutplane.probes.findings import Findings
from cutplane.tracking.checkpoints import CHECKPOINT_TAG
from cutplane.tracking.lifecycle import ENTRY_POINT_TAG
from cutplane.tracking.models import fetch_model
from cutplane.tracking.search import Store
from cutplane.training.backend import keras

READERS = {
    ".csv": pd.read_csv,
    ".json": lambda path: json.loads(path.read_text()),
    ".npz": lambda path: dict(np.load(path)),
    ".png": lambda path: np.asarray(Image.open(path)),
}


@pytest.fixture(params=sorted(Path(__file__).with_name("stored").iterdir()), ids=lambda path: path.name)
def jobs(request, tmp_path, monkeypatch):
    """Each entry point's settings and result, with their store as the current one."""
    with tarfile.open(request.param) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    with contextlib.closing(sqlite3.connect("mlflow.db")) as database:
        database.executescript(Path("mlflow.sql").read_text().replace("/STORE", str(tmp_path)))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri := f"sqlite:///{tmp_path}/mlflow.db")
    _upgrade_db(create_engine(uri, poolclass=NullPool))  # As `mlflow db upgrade` does.
    return json.loads(Path("jobs.json").read_text())


def interrupted(entry_point):
    query = f"attributes.status = 'KILLED' AND tags.`{ENTRY_POINT_TAG}` = '{entry_point}'"
    (run,) = MlflowClient().search_runs(["0"], query)
    return run


def test_every_result_and_file_opens(jobs):
    store = Store()
    assert set(jobs) >= {"train", "probe", "section", "intrinsic", "robustness", "correlate", "study", "theory"}
    for entry_point, job in jobs.items():
        run_id = job["result"]["run_id"]
        assert store.get(run_id).entry_point == entry_point
        assert store.result(run_id) == job["result"]
        for file in Path(store.client.download_artifacts(run_id, "")).iterdir():
            assert len(READERS.get(file.suffix, Path.read_text)(file))


def test_a_model_opens_with_its_card_and_scores_as_it_did(jobs, tmp_path):
    trained, scored = jobs["train"]["result"], jobs["robustness"]
    final, snapshot = (fetch_model(trained["run_id"] + at, tmp_path / f"model{at}") for at in ("", "@1"))
    assert (final.class_names[1], final.dataset, final.params["model_epoch"]) == ("trouser", "fashion-sample", "3")
    assert final.metrics["test_accuracy"] == trained["test_accuracy"] != snapshot.metrics["test_accuracy"]
    assert keras.saving.load_model(snapshot.path).output_shape == (None, 10)
    again = cutplane.robustness(**scored["settings"])
    assert again["clean_accuracy"] == pytest.approx(scored["result"]["clean_accuracy"], abs=0.002)


def test_an_interrupted_training_continues(jobs, capsys):
    run = interrupted("train")
    result = cutplane.train(**jobs["train"]["settings"])
    assert result.run_id == run.info.run_id
    assert "Continuing after epoch 1." in capsys.readouterr().err
    # Another processor rounds differently.
    assert result["test_loss"] == pytest.approx(jobs["train"]["result"]["test_loss"], rel=0.02)


def test_an_interrupted_probe_continues(jobs, monkeypatch):
    run, load, loaded = interrupted("probe"), Findings.load, []
    assert CHECKPOINT_TAG in run.data.tags
    monkeypatch.setattr(Findings, "load", lambda path: loaded.append(load(path)) or loaded[-1])
    result = cutplane.probe(**jobs["probe"]["settings"])
    assert result.run_id == run.info.run_id
    assert loaded[0].points
    for now, then in zip(result["targets"], jobs["probe"]["result"]["targets"], strict=True):
        assert now["d_star"]["50"]["value"] == pytest.approx(then["d_star"]["50"]["value"], rel=0.05)


def test_a_study_repeats_nothing_and_its_runs_correlate_as_they_did(jobs):
    study = cutplane.study(**jobs["study"]["settings"])
    assert (study.run_id, study["tasks_reused"]) == (jobs["study"]["result"]["run_id"], 4)
    again = cutplane.correlate(**jobs["correlate"]["settings"])
    assert again | {"run_id": ""} == jobs["correlate"]["result"] | {"run_id": ""}


def test_a_shard_merges(jobs):
    if not (shards := MlflowClient().search_runs(["0"], "params.shard = '1/1'")):
        pytest.skip("that release had no shards")
    merged = cutplane.probe(**jobs["probe"]["settings"], merge=shards[0].info.run_id)
    for now, then in zip(merged["targets"], jobs["probe"]["result"]["targets"], strict=True):
        assert now["mean_score"] == pytest.approx(then["mean_score"])
