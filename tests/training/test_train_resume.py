import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import cutplane
from cutplane.errors import InputError
from cutplane.steps import train as step
from cutplane.steps.inputs import load_models
from cutplane.tracking.artifacts import Artifacts
from cutplane.tracking.curves import Curves
from cutplane.tracking.owners import PROCESS_TAG
from cutplane.training.data.named import BUNDLED_FOLDER

EPOCHS = 8
SETTINGS = {"architecture": "resnet-8", "width": 0.25, "augmentation": "autoaugment", "batch_size": 32}


def weights(source):
    (model,), _ = load_models((source,), trusted=False)
    return np.concatenate([weight.ravel() for weight in model.model.get_weights()])


def stop(*arguments):
    raise KeyboardInterrupt


def stop_after_an_epoch(curves, history):
    if history:
        stop()


def curve(store, run_id):
    return [(point.step, point.value) for point in store.get_metric_history(run_id, "epoch/train_loss")]


def test_a_killed_training_resumes_elsewhere_to_the_uninterrupted_weights(store, cli):
    settings = SETTINGS | {"epochs": EPOCHS, "train_size": 640, "snapshots": "0,1"}
    options = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]
    first, second = (shutil.copy(BUNDLED_FOLDER / "fashion-sample.npz", name) for name in ("first.npz", "second.npz"))

    with subprocess.Popen([sys.executable, "-m", "cutplane", "train", "--dataset", first, *options]) as process:
        try:
            while not (
                (runs := store.search_runs([store.experiment_id])) and len(curve(store, runs[0].info.run_id)) >= 2
            ):
                assert process.poll() is None
                time.sleep(0.05)
        finally:
            process.send_signal(signal.SIGKILL)
    run_id = runs[0].info.run_id
    assert store.get_run(run_id).info.status == "RUNNING"
    assert len(curve(store, run_id)) < EPOCHS
    with pytest.raises(InputError, match="has not finished training"):
        weights(run_id)

    # Another host shares only the store: its data lies elsewhere, and the dead process's id means nothing to it.
    Path(first).unlink()
    store.set_tag(run_id, PROCESS_TAG, f"another-host 0 {os.getpid()}")
    resumed = cli("train", "--dataset", second, *options, "--json")
    assert resumed.returncode == 0, resumed.stderr
    assert "Continuing after epoch" in resumed.stderr
    assert resumed.document["run_id"] == run_id

    whole = cutplane.train(dataset=second, **settings)
    assert whole.run_id != run_id
    np.testing.assert_array_equal(weights(run_id), weights(whole.run_id))
    assert curve(store, run_id) == curve(store, whole.run_id)
    assert sorted(output.step for output in store.get_run(run_id).outputs.model_outputs) == [0, 1, EPOCHS]


def test_an_interruption_at_any_stage_of_saving_loses_and_repeats_nothing(store, monkeypatch):
    settings = {"width": 0.25, "train_size": 40, "batch_size": 20, "epochs": 5}
    upload = Artifacts.upload

    def cut_upload(artifacts, file, name):
        file.write_bytes(b"half a checkpoint")
        upload(artifacts, file, name)
        raise KeyboardInterrupt

    # Each attempt gets one stage further: saved but not plotted, half saved, trained but not published.
    for owner, name, replacement in (
        (Curves, "extend", stop_after_an_epoch),
        (Artifacts, "upload", cut_upload),
        (step, "log_model", stop),
    ):
        with monkeypatch.context() as patch:
            patch.setattr(owner, name, replacement)
            with pytest.raises(KeyboardInterrupt):
                cutplane.train(**settings)
    resumed, whole = cutplane.train(**settings), cutplane.train(**settings)
    assert len(store.search_runs([store.experiment_id])) == 2
    np.testing.assert_array_equal(weights(resumed.run_id), weights(whole.run_id))
    assert curve(store, resumed.run_id) == curve(store, whole.run_id)


def test_the_new_run_that_mlflow_run_makes_takes_over_the_work(store, monkeypatch):
    settings = {"width": 0.25, "train_size": 40, "batch_size": 20, "epochs": 2, "snapshots": 0}
    with monkeypatch.context() as patch:
        patch.setattr(Curves, "extend", stop_after_an_epoch)
        with pytest.raises(KeyboardInterrupt):
            cutplane.train(**settings)
    (earlier,) = store.search_runs([store.experiment_id])
    (snapshot,) = store.get_run(earlier.info.run_id).outputs.model_outputs
    run_id = store.create_run(store.experiment_id).info.run_id
    monkeypatch.setenv("MLFLOW_RUN_ID", run_id)
    result = cutplane.train(**settings)
    assert (result.run_id, result["snapshots"]) == (run_id, {"0": f"models:/{snapshot.model_id}"})
    assert [epoch for epoch, _ in curve(store, run_id)] == [1, 2]
    assert not np.array_equal(weights(f"{run_id}@0"), weights(run_id))
