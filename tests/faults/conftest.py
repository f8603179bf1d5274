import socket
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from toy_models import images, network

import cutplane
from cutplane.specs import SPECS, TrainSpec
from cutplane.studies import study
from cutplane.studies.worker import run_task
from cutplane.tracking.lifecycle import open_run


class InThisProcess:
    """Stands in for the study's workers, so that a fault made in this process reaches its tasks."""

    def __init__(self, workers):
        pass

    def execute(self, stages, parent):
        for stage in stages:
            for task in stage:
                run_task(task, parent)
        return {}


def correlate():
    for width in (1, 2, 3, 4, 5):
        with open_run(TrainSpec(width=width)) as run:
            run.log_metrics({"test_accuracy": 1 / width, "test_loss": width % 3})
    return {"x": "test_loss", "y": "test_accuracy", "control": "none", "resamples": 200}


def small_study():
    Path("study.yaml").write_text(
        "steps: {points: {run: intrinsic, manifold: sphere-3, samples: 100, breakdowns: none}}"
    )
    return {"study": "study.yaml"}


def subject(**settings):
    return lambda: {"model": network(), "dataset": images(), **settings}


SEARCH = {"targets": 0, "planes": 4, "dims": "2,8,32"}
SETTINGS = {
    "train": lambda: {"dataset": images(40), "width": 0.1, "epochs": 2},
    "probe": subject(**SEARCH),
    "compare": lambda: subject(other_model=network(seed=1), **SEARCH)(),
    "section": subject(resolution=8),
    "intrinsic": lambda: {"dataset": np.random.default_rng(0).random((100, 3)), "breakdowns": "none"},
    "robustness": subject(corruptions="none", pgd_steps=0),
    "correlate": correlate,
    "study": small_study,
    "theory": lambda: {"input_dim": 6, "planes": 4},
}


@pytest.fixture
def small_job(store, monkeypatch, tmp_path):
    """Gives a quick call of an entry point."""
    monkeypatch.setenv("CUTPLANE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(study, "LocalExecutor", InThisProcess)
    return lambda name: partial(getattr(cutplane, name), **SETTINGS[name]())


@pytest.fixture(params=[spec.entry_point for spec in SPECS])
def entry_point(request):
    return request.param


@pytest.fixture
def statuses(store):
    """Of the runs in the current experiment, oldest first."""
    return lambda: [run.info.status for run in store.search_runs([store.experiment_id], order_by=["start_time ASC"])]


@pytest.fixture
def closed_port():
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        yield "{}:{}".format(*ours.getsockname())
