"""Stores that are absent, new or broken."""

import os
import shlex
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from mlflow import MlflowClient

import cutplane


@pytest.fixture
def no_waiting(monkeypatch):
    monkeypatch.setattr("time.sleep", lambda seconds: pytest.fail("It waited."))


@pytest.mark.parametrize("scheme", ["http", "postgresql+psycopg"])
def test_an_unreachable_store_fails_at_once(entry_point, closed_port, monkeypatch, no_waiting, scheme):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"{scheme}://ada:hunter2@{closed_port}")
    with pytest.raises(cutplane.CutplaneError, match=r"does not answer.*refused.*MLFLOW_TRACKING_URI") as failure:
        getattr(cutplane, entry_point)()
    assert failure.value.exit_code == 1
    assert "hunter2" not in str(failure.value)


def test_a_server_that_never_answers_is_given_up(monkeypatch):
    monkeypatch.setattr("cutplane.tracking.outages.PING_SECONDS", 1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", "http://{}:{}".format(*silent.getsockname()))
        with pytest.raises(cutplane.CutplaneError, match="does not answer: timed out"):
            cutplane.theory()
    assert not [name for name in os.environ if name.startswith("MLFLOW_HTTP_REQUEST")]


@pytest.mark.parametrize(
    "uri", ["sqlite:///notes.txt", "sqlite:///notes.txt/mlflow.db", "sqlite:/x", "htp://x", "runs"]
)
def test_a_store_that_is_none_is_told_in_words(uri, tmp_path, monkeypatch, no_waiting):
    monkeypatch.chdir(tmp_path)
    Path("notes.txt").write_text(notes := "Not a database. " * 100)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    with pytest.raises(cutplane.CutplaneError):
        cutplane.theory()
    assert Path("notes.txt").read_text() == notes


def test_a_new_store_in_a_folder_with_an_odd_name_is_where_the_message_says(tmp_path, monkeypatch):
    (folder := tmp_path / "it's $(my) wörk").mkdir()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri := f"sqlite:///{folder}/runs.db")
    monkeypatch.chdir(folder)
    command = str(cutplane.theory(input_dim=6)).split("`")[1]
    assert shlex.split(command) == ["mlflow", "ui", "--backend-store-uri", uri]
    assert (folder / "runs.db").exists()


def test_four_first_runs_at_once_share_one_new_store(tmp_path):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("MLFLOW_")}
    command = [sys.executable, "-m", "cutplane", "theory", "--input-dim", "6", "--experiment", "new"]
    processes = [subprocess.Popen(command, cwd=tmp_path, env=environment) for _ in range(4)]
    assert [process.wait() for process in processes] == [0] * 4
    client = MlflowClient(f"sqlite:///{tmp_path}/mlflow.db")
    runs = client.search_runs([client.get_experiment_by_name("new").experiment_id])
    assert [run.info.status for run in runs] == ["FINISHED"] * 4
    assert all(client.list_artifacts(run.info.run_id) for run in runs)
    assert {path.name for path in tmp_path.iterdir()} == {"mlflow.db", "mlruns"}
