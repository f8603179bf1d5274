"""The connection to the tracking store."""

import hashlib
import logging
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import mlflow
from filelock import FileLock
from mlflow import MlflowClient
from mlflow.environment_variables import MLFLOW_EXPERIMENT_ID, MLFLOW_EXPERIMENT_NAME
from mlflow.exceptions import MlflowException
from sqlalchemy.exc import SQLAlchemyError

from cutplane.errors import CutplaneError, InputError

DEFAULT_EXPERIMENT_ID = "0"

logging.getLogger("mlflow").setLevel(logging.WARNING)
os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")


def redact(text: str) -> str:
    """`text` without the credentials of any URI in it."""
    text = re.sub(r"(?<=://)[^/\s]*@", "", text)
    return re.sub(r"(?i)([?&][\w-]*(?:password|pwd|token|secret|signature|sig|key)=)[^&\s]*", r"\1***", text)


@contextmanager
def store_errors() -> Iterator[None]:
    try:
        yield
    except (MlflowException, SQLAlchemyError) as error:
        message = f"The tracking store {mlflow.get_tracking_uri()} failed: {error}"
        raise CutplaneError(f"{redact(message)}\nCheck MLFLOW_TRACKING_URI and its credentials.") from None


def connect() -> MlflowClient:
    uri = mlflow.get_tracking_uri()
    # Processes that create one database at the same moment crash each other.
    lock = Path(tempfile.gettempdir(), f"cutplane-{hashlib.sha256(uri.encode()).hexdigest()[:16]}.lock")
    with store_errors(), FileLock(lock, mode=0o666):
        return MlflowClient(uri)


def experiment_id(client: MlflowClient, name: str | None) -> str:
    name = name or MLFLOW_EXPERIMENT_NAME.get()
    if name is None:
        # This is also where mlflow.set_experiment leaves its choice.
        return str(MLFLOW_EXPERIMENT_ID.get() or DEFAULT_EXPERIMENT_ID)
    if (experiment := client.get_experiment_by_name(name)) is None:
        try:
            return str(client.create_experiment(name))
        except MlflowException:
            # Another process may have created it meanwhile.
            if (experiment := client.get_experiment_by_name(name)) is None:
                raise
    if experiment.lifecycle_stage != "active":
        raise InputError(f"The experiment {name!r} is deleted. Restore it, or choose another --experiment.")
    return str(experiment.experiment_id)


def where_to_see(experiment: str, run_id: str) -> str:
    uri, page = redact(mlflow.get_tracking_uri()), f"/#/experiments/{experiment}/runs/{run_id}"
    if uri.startswith("http"):
        return f"See the run at {uri.rstrip('/')}{page}"
    option = "" if uri == f"sqlite:///{Path('mlflow.db').absolute()}" else f" --backend-store-uri {uri}"
    return f"See the run with `mlflow ui{option}`, at http://127.0.0.1:5000{page}"
