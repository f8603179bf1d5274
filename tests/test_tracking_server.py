"""Logging over HTTP to the server of k8s/server, with its outages."""

import os
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
import pytest
import requests
import sqlalchemy
from faulty_network import faulty_network
from mlflow import MlflowClient
from toy_models import images, network
from tracking_stack import LOOPBACK, tracking_stack

import cutplane
from cutplane.specs import TheorySpec
from cutplane.tracking.curves import Curves
from cutplane.tracking.datasets import log_dataset
from cutplane.tracking.lifecycle import open_run
from cutplane.tracking.models import fetch_model
from cutplane.tracking.run import Run
from cutplane.training.backend import keras

TRAINING = {"width": 0.25, "train_size": 40, "batch_size": 20, "epochs": 4}


@pytest.fixture(scope="module")
def stack():
    with tracking_stack() as running:
        yield running


@pytest.fixture
def server(stack, monkeypatch, tmp_path):
    """A direct client. The product goes through `server.network`, to an experiment of the test's own."""
    monkeypatch.chdir(tmp_path)
    with faulty_network(stack.port) as proxy:
        settings = {"MLFLOW_TRACKING_URI": proxy.uri, "CUTPLANE_CACHE": str(tmp_path / "cache")}
        for name, value in (stack.environment | settings).items():
            monkeypatch.setenv(name, value)
        client = MlflowClient(stack.uri)
        client.network, client.experiment_id = proxy, client.create_experiment(uuid.uuid4().hex)
        monkeypatch.setenv("MLFLOW_EXPERIMENT_ID", client.experiment_id)
        yield client


def statuses(server):
    return [run.info.status for run in server.search_runs([server.experiment_id])]


def curve(server, run_id):
    return sorted((point.step, point.value) for point in server.get_metric_history(run_id, "epoch/train_loss"))


def after_each_epoch(monkeypatch, action):
    extend = Curves.extend
    monkeypatch.setattr(Curves, "extend", lambda curves, history: (extend(curves, history), action(len(history))))


def test_a_request_without_credentials_is_refused(stack, server):
    run_id = cutplane.theory().run_id
    artifact = f"/api/2.0/mlflow-artifacts/artifacts/{server.experiment_id}/{run_id}/artifacts/result.json"
    for path in ("/", f"/api/2.0/mlflow/runs/get?run_id={run_id}", artifact):
        assert requests.get(stack.uri + path).status_code == 401
        assert requests.get(stack.uri + path, auth=(stack.user, stack.password)).status_code == 200


def test_users_are_kept_in_postgresql(stack):
    address = f"mlflow:{stack.secret['database-password']}@{LOOPBACK}:{stack.database_port}"
    engine = sqlalchemy.create_engine(f"postgresql+psycopg://{address}/mlflow", poolclass=sqlalchemy.NullPool)
    with engine.connect() as database:
        assert set(database.scalars(sqlalchemy.text("SELECT username FROM users"))) == {"admin", stack.user}


def test_no_password_reaches_a_log_an_argument_or_a_run(stack, server, monkeypatch, capsys):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", stack.uri.replace("//", f"//{stack.user}:{stack.password}@"))
    result = cutplane.probe(model=network(), dataset=images(), targets=0, planes=4, experiment="it's <remote>")
    run = server.get_run(result.run_id)
    assert run.info.status == "FINISHED"
    assert len(pd.read_csv(server.download_artifacts(result.run_id, "planes.csv"))) == 4 * 8
    assert f"{stack.uri}/#/experiments/" in str(result)
    arguments = [process.cmdline() for process in (stack.process, *stack.process.children(recursive=True))]
    artifacts = [file.read_bytes() for file in stack.artifacts.rglob("*") if file.is_file()]
    seen = f"{result}{result!r}{run}{capsys.readouterr()}{stack.log.read_text()}{arguments}{artifacts}"
    assert not [password for password in stack.passwords if password in seen]


@pytest.mark.parametrize("password", ["", "not the password"])
def test_wrong_credentials_are_bad_input_and_are_not_tried_again(server, monkeypatch, password):
    monkeypatch.setenv("MLFLOW_TRACKING_PASSWORD", password)
    monkeypatch.setenv("CUTPLANE_OUTAGE_SECONDS", "60")
    with pytest.raises(cutplane.InputError, match="MLFLOW_TRACKING_PASSWORD"):
        cutplane.train()
    assert len(server.network.requests) == 1


def test_a_job_outlasts_the_death_of_the_server_and_its_database(stack, server):
    revival = threading.Timer(1, lambda: (stack.start_database(), stack.start()))
    with open_run(TheorySpec()) as run:
        stack.stop()
        stack.stop_database()
        revival.start()
        run.log_metrics({"answer": 42})
        run.log_file("work.txt", lambda path: path.write_text("hours of it"))
    revival.join()
    assert statuses(server) == ["FINISHED"]
    assert server.get_run(run.id).data.metrics == {"answer": 42}
    assert [file.file_size for file in server.list_artifacts(run.id)] == [len("hours of it")]


def test_a_job_outlasts_a_restart_of_the_database_alone(stack, server):
    with open_run(TheorySpec()):
        stack.stop_database()
        (revival := threading.Timer(2, stack.start_database)).start()
    revival.join()
    assert statuses(server) == ["FINISHED"]


def test_lost_answers_and_cut_transfers_duplicate_and_damage_nothing(server, tmp_path):
    whole, seen = cutplane.train(**TRAINING), set()

    def each_request_once(method, path):
        if (method, path) in seen or "search" in path or (method == "GET" and "/artifacts/" not in path):
            return None
        seen.add((method, path))
        return {"PUT": "cut request", "GET": "cut answer"}.get(method, "lose answer")

    server.network.fault = each_request_once
    troubled = cutplane.train(**TRAINING)
    assert ("POST", "/api/2.0/mlflow/runs/create") in seen
    assert statuses(server) == ["FINISHED"] * 2
    assert len(server.search_logged_models([server.experiment_id])) == 2
    assert len(server.get_run(troubled.run_id).outputs.model_outputs) == 1
    assert curve(server, troubled.run_id) == curve(server, whole.run_id)
    files = [fetch_model(result.run_id, tmp_path / result.run_id).path for result in (whole, troubled)]
    np.testing.assert_equal(*(keras.saving.load_model(file).get_weights() for file in files))


def test_training_goes_on_while_the_server_is_away(server, monkeypatch):
    def away_from_first_to_last(epoch):
        server.network.fault = lambda method, path: "down" if 1 <= epoch < TRAINING["epochs"] else None

    # The server returns only after the last epoch, so a training that waited for it would fail.
    monkeypatch.setenv("CUTPLANE_OUTAGE_SECONDS", "2")
    after_each_epoch(monkeypatch, away_from_first_to_last)
    result = cutplane.train(**TRAINING)
    assert statuses(server) == ["FINISHED"]
    assert [epoch for epoch, _ in curve(server, result.run_id)] == [1, 2, 3, 4]
    assert not os.listdir("cache/checkpoints")  # noqa: PTH208


def test_an_outage_past_all_patience_loses_no_epoch(server, monkeypatch, capsys):
    def away_for_good(epoch):
        server.network.fault = lambda method, path: "down" if epoch >= 1 else None

    with monkeypatch.context() as patch:
        patch.setenv("CUTPLANE_OUTAGE_SECONDS", "0.5")
        after_each_epoch(patch, away_for_good)
        with pytest.raises(cutplane.CutplaneError, match="does not answer") as failure:
            cutplane.train(**TRAINING)
    assert failure.value.exit_code == 1
    server.network.fault = lambda method, path: None
    result = cutplane.train(**TRAINING)
    assert "Continuing after epoch 4." in capsys.readouterr().err
    assert statuses(server) == ["FINISHED"]
    assert [epoch for epoch, _ in curve(server, result.run_id)] == [1, 2, 3, 4]


def test_a_user_who_may_not_delete_still_frees_the_checkpoints_and_gets_each_table_once(server, monkeypatch):
    monkeypatch.setenv("MLFLOW_EXPERIMENT_ID", "0")
    with open_run(TheorySpec()) as run:
        for _ in range(2):
            run.save_checkpoint(".npz", lambda path: np.savez(path, [1]))
            run.log_table("rows", pd.DataFrame({"value": [1, 2]}))
    assert [file.file_size for file in server.list_artifacts(run.id, "checkpoint")] == [1, 1]
    assert server.load_table("0", "rows.json", [run.id])["value"].tolist() == [1, 2]


def test_runs_that_log_the_same_new_data_set_at_once_all_succeed(server):
    runs = [Run(server, server.create_run(server.experiment_id).info.run_id) for _ in range(4)]
    with ThreadPoolExecutor(len(runs)) as pool:
        for digest in map(str, range(5)):
            list(pool.map(partial(log_dataset, source="data", digest=digest, context="training", shape=(1,)), runs))
    assert [len(server.get_run(run.id).inputs.dataset_inputs) for run in runs] == [5] * 4


def test_a_run_takes_few_requests(server):
    cutplane.theory()
    assert len(server.network.requests) <= 12, server.network.requests
