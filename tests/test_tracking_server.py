"""Logging over HTTP, to a real MLflow server."""

import os
import socket
import subprocess
import sys
import time

import pandas as pd
import psutil
import pytest
from mlflow import MlflowClient
from toy_models import images, network

import cutplane
from cutplane.specs import TheorySpec
from cutplane.tracking.lifecycle import open_run


@pytest.fixture
def server(store, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = free.getsockname()
    settings = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_MODEL_CATALOG_URI": "", "PATH": ""}
    command = [sys.executable, "-m", "mlflow", "server", "--host", address[0], "--port", str(address[1])]
    command += ["--workers", "1", "--backend-store-uri", store.tracking_uri, "--artifacts-destination", tmp_path / "a"]
    with psutil.Popen(command, env=os.environ | settings, stderr=subprocess.DEVNULL) as process:
        try:
            while True:
                assert process.poll() is None
                with socket.socket() as knock:
                    if knock.connect_ex(address) == 0:
                        break
                time.sleep(0.2)
            yield "{}:{}".format(*address)
        finally:
            for started in (*process.children(recursive=True), process):
                started.kill()


def test_a_probe_logs_to_a_server_and_never_repeats_its_password(server, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://ada:hunter2@{server}")
    result = cutplane.probe(model=network(), dataset=images(), targets=0, planes=4, experiment="it's <remote>")
    client = MlflowClient(f"http://{server}")
    run = client.get_run(result.run_id)
    assert run.info.status == "FINISHED"
    assert len(pd.read_csv(client.download_artifacts(result.run_id, "planes.csv"))) == 4 * 8
    assert f"http://{server}/#/experiments/" in str(result)
    assert "hunter2" not in f"{result}{result!r}{run}"


def test_text_in_a_table_is_never_a_formula(store):
    with open_run(TheorySpec()) as run:
        run.log_table("names", pd.DataFrame({"name": ["=1+1", "cat"], "value": [-1, 2]}))
    table = pd.read_csv(store.download_artifacts(run.id, "names.csv"))
    assert table.to_dict("list") == {"name": ["'=1+1", "cat"], "value": [-1, 2]}
