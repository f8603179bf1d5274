import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
# A shell's background job inherits an ignored SIGINT, and some tests press Ctrl-C.
signal.signal(signal.SIGINT, signal.default_int_handler)
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def empty_database(tmp_path_factory):
    """Creating MLflow's tables takes seconds, so tests copy them."""
    from mlflow import MlflowClient

    path = tmp_path_factory.mktemp("store") / "mlflow.db"
    MlflowClient(f"sqlite:///{path}").search_experiments()
    return path


@pytest.fixture
def store(empty_database, tmp_path, monkeypatch):
    """A client of a new tracking store in the current folder, which this process and its children use."""
    from mlflow import MlflowClient

    monkeypatch.chdir(tmp_path)
    uri = f"sqlite:///{shutil.copy(empty_database, tmp_path)}"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    client = MlflowClient(uri)
    client.experiment_id = client.create_experiment("test", artifact_location=str(tmp_path / "mlruns"))
    monkeypatch.setenv("MLFLOW_EXPERIMENT_ID", client.experiment_id)
    return client


@pytest.fixture
def cli(store):
    """Runs the real command. With `--json` and success, the result has `.document`."""

    def run(*arguments, **environment):
        command = [sys.executable, "-m", "cutplane", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment, check=False)
        if "--json" in arguments and done.returncode == 0:
            done.document = json.loads(done.stdout)
        return done

    return run


@pytest.fixture(scope="session")
def full_data():
    """Finds a file or folder under CUTPLANE_DATA, and skips the test without it."""

    def find(relative):
        path = Path(os.environ.get("CUTPLANE_DATA", "CUTPLANE_DATA is unset"), relative).absolute()
        if not path.exists():
            pytest.skip(f"needs {relative} under CUTPLANE_DATA")
        return path

    return find
