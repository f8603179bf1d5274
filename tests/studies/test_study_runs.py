"""Studies that really run, in real worker processes."""

import re
import shutil
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest

import cutplane
from cutplane.specs import StudySpec
from cutplane.studies.study import run
from cutplane.studies.worker import run_task
from cutplane.tracking.checkpoints import CHECKPOINT_TAG
from cutplane.tracking.lifecycle import ENTRY_POINT_TAG
from cutplane.training.data.named import BUNDLED_FOLDER

STUDY = """\
title: <script>alert(1)</script>
steps:
  models: {run: train, dataset: data.npz, width: 0.125, grid: {epochs: [1, 30]}}
  probes: {run: probe, from: models, targets: 0, planes: 4, dims: [1, 8, 64]}
figures: [{x: epochs, y: test_accuracy, caption: Accuracy}]
claims: [{text: =1+1, y: test_accuracy, trend: epochs, above: 1}]
"""
POINTS = "steps: {estimates: {run: intrinsic, samples: 200, breakdowns: none, grid: {manifold: [%s]}}}"


class ThisProcess:
    """Stands where another executor would, and saves starting processes."""

    def execute(self, stages, study):
        self.ran = [run_task(task, study) for stage in stages for task in stage]
        return {}


@pytest.fixture
def study_file(store, tmp_path):
    labels = np.arange(60) % 2
    np.savez("data.npz", x=np.random.default_rng(0).random((60, 8, 8)) / 2 + labels[:, None, None] / 2, y=labels)
    (tmp_path / "my study.yaml").write_text(STUDY)
    return tmp_path / "my study.yaml"


def runs(store):
    return store.search_runs([store.experiment_id], order_by=["start_time ASC"])


def workers_of(process):
    """MLflow also keeps a git process."""
    return [child for child in process.children() if "cutplane.studies.worker" in " ".join(child.cmdline())]


def wait_for(condition, process):
    while not (found := condition()):
        assert process.poll() is None
        time.sleep(0.02)
    return found


def test_a_killed_study_finishes_with_nothing_repeated_and_no_duplicate_run(store, study_file):
    with psutil.Popen([sys.executable, "-m", "cutplane", "study", "--study", study_file]) as process:
        wait_for(
            lambda: any(r.data.params["epochs"] == "30" for r in runs(store) if CHECKPOINT_TAG in r.data.tags), process
        )
        for started in (process, *process.children(recursive=True)):
            started.kill()
    parent, finished, broken = runs(store)
    assert [run.info.status for run in (parent, finished, broken)] == ["RUNNING", "FINISHED", "RUNNING"]

    result = cutplane.study(study=study_file, workers=2)
    after = runs(store)
    assert (result.run_id, result["tasks_reused"]) == (parent.info.run_id, 1)
    assert Counter(run.data.tags[ENTRY_POINT_TAG] for run in after) == {"study": 1, "train": 2, "probe": 2}
    assert {run.info.status for run in after} == {"FINISHED"}
    assert {run.data.tags["mlflow.parentRunId"] for run in after[1:]} == {result.run_id}
    assert after[1].info.end_time == finished.info.end_time
    epochs = store.get_metric_history(broken.info.run_id, "epoch/seconds")
    assert len({point.step for point in epochs}) == len(epochs) >= 29

    page = Path(store.download_artifacts(result.run_id, "report.html")).read_text(encoding="utf-8")
    assert "&lt;script&gt;" in page
    assert 'src="data:image/png;base64,' in page
    assert not any(text in page for text in ("<script", "http:", "https:"))
    table = pd.read_csv(store.download_artifacts(result.run_id, "measurements.csv"))
    assert list(table.query("metric == 'test_accuracy'")["value"]) == [
        r.data.metrics["test_accuracy"] for r in after[1:3]
    ]

    assert cutplane.study(study=study_file)["tasks_reused"] == 4
    assert len(runs(store)) == 5


def test_studies_share_runs_and_a_retrained_model_is_probed_again(store, study_file):
    executor = ThisProcess()
    study_file.write_text(STUDY.replace("[1, 30]", "[1]"))
    first = run(StudySpec(study=study_file), executor)
    other = study_file.with_name("other.yaml")
    other.write_text(STUDY.replace("[1, 30]", "[1, 2]"))
    second = run(StudySpec(study=other), executor)
    assert (second["tasks_reused"], len(executor.ran)) == (2, 2)
    assert len(store.search_runs([store.experiment_id], "tags.`cutplane.study.other` = 'default'")) == 4
    with pytest.raises(cutplane.InputError, match="the 2 runs with both"):
        cutplane.correlate(study="other", x="epochs", y="evaluations")
    with pytest.raises(cutplane.InputError, match="the 1 runs with both"):
        cutplane.correlate(study=first.run_id, x="epochs", y="evaluations")

    store.delete_run(first["tasks"][0]["run_id"])
    again = run(StudySpec(study=other), executor)
    assert (again["tasks_reused"], executor.ran) == (2, [again["tasks"][0]["run_id"], again["tasks"][2]["run_id"]])


def test_a_probe_gets_its_models_robustness_for_the_mlflow_ui(store, study_file):
    scoring = "  noise: {run: robustness, from: models, corruptions: none, pgd_steps: 0}\nfigures"
    study_file.write_text(STUDY.replace("[1, 30]", "[1, 2]").replace("figures", scoring))
    run(StudySpec(study=study_file), ThisProcess())
    scored, probed = (
        {r.data.params["model_run_id"]: r.data.metrics[name] for r in runs(store) if name in r.data.metrics}
        for name in ("calibration_error", "robustness/calibration_error")
    )
    assert scored == probed
    assert len(set(probed.values())) == 2


def test_a_study_of_model_files_with_no_claims_prints_its_numbers(store, tmp_path):
    for name, bundled in (("a.keras", "simple-cnn.keras"), ("b.keras", "simple-cnn-5k.keras")):
        shutil.copy(BUNDLED_FOLDER / bundled, name)
    step = "{run: robustness, images: 200, corruptions: none, pgd_steps: 0, grid: {model: [a.keras, b.keras]}}"
    (tmp_path / "own.yaml").write_text(f"steps: {{noise: {step}}}")
    result = run(StudySpec(study="own.yaml"), ThisProcess())
    for name, scored in zip(("a.keras", "b.keras"), runs(store)[1:], strict=True):
        assert f"model={name} noise_accuracy {scored.data.metrics['noise_accuracy']:.3f}" in " ".join(
            str(result).split()
        )
    report = Path(re.search("The report is (.*)[.]", str(result))[1])
    assert "model=b.keras" in report.read_text(encoding="utf-8")
    assert set(pd.read_csv(report.with_name("measurements.csv"))["model"]) == {"a.keras", "b.keras"}


def test_a_failed_training_stops_only_its_own_probe(cli, store, study_file):
    study_file.write_text(STUDY.replace("{epochs: [1, 30]}", "{train_size: [999, 20], epochs: [1]}"))
    done = cli("study", "--study", study_file)
    assert done.returncode == 2
    assert "2 of 4 tasks did not finish. The first is models train_size=999" in done.stderr
    assert "Traceback" not in done.stderr
    parent, *children = runs(store)
    assert [run.info.status for run in (parent, *children)] == ["FAILED", "FINISHED", "FINISHED"]
    assert "cannot be balanced" in Path(store.download_artifacts(parent.info.run_id, "report.html")).read_text("utf-8")


def test_a_crashed_worker_costs_one_task_whose_run_is_taken_up_again(store, tmp_path):
    path = tmp_path / "points.yaml"
    path.write_text(POINTS % "ball-2, ball-3")
    command = [sys.executable, "-m", "cutplane", "study", "--study", path]
    with psutil.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        wait_for(lambda: len(runs(store)) == 2, process)
        workers_of(process)[0].kill()
        assert "1 of 2 tasks did not finish" in process.communicate()[1]
    assert process.returncode == 1
    assert run(StudySpec(study=path), ThisProcess())["tasks_reused"] == 1
    assert [run.info.status for run in runs(store)] == ["FINISHED"] * 3


def test_sigterm_closes_every_run_and_leaves_no_process(store, tmp_path):
    path = tmp_path / "points.yaml"
    path.write_text(POINTS % "all")
    with psutil.Popen([sys.executable, "-m", "cutplane", "study", "--study", path]) as process:
        wait_for(lambda: len(runs(store)) == 2 and runs(store)[1].data.params, process)
        (worker,) = workers_of(process)
        process.terminate()
    assert process.returncode == 130
    assert not worker.is_running()
    assert [run.info.status for run in runs(store)] == ["KILLED", "KILLED"]
