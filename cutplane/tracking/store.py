"""The connection to the tracking store."""

import hashlib
import logging
import os
import shlex
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import cast

import mlflow
from filelock import FileLock
from mlflow import MlflowClient
from mlflow.environment_variables import MLFLOW_EXPERIMENT_ID, MLFLOW_EXPERIMENT_NAME
from mlflow.exceptions import MlflowException

from cutplane.errors import CutplaneError, InputError, host_errors, is_exhaustion, root_cause
from cutplane.tracking.credentials import redact
from cutplane.tracking.local_database import create_database, database_file
from cutplane.tracking.outages import (
    STORE_ERRORS,
    PatientClient,
    await_store,
    http_status,
    is_database_server,
    is_server,
    patience,
)

DEFAULT_EXPERIMENT_ID = "0"

logging.getLogger("mlflow").setLevel(logging.WARNING)
# It logs a traceback for errors that it then raises.
logging.getLogger("mlflow.store.db.utils").addFilter(lambda record: not record.exc_info)
os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")

_answered: set[str] = set()


def _explained(error: Exception) -> CutplaneError:
    store, status = redact(f"The tracking store {mlflow.get_tracking_uri()}"), http_status(error)
    cause = redact(root_cause(error))
    if status == 401:
        return InputError(
            f"{store} refuses the credentials. Set MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD to those of "
            "one of its users."
        )
    if status == 403:
        remedy = "Add this address to its allowed hosts" if "Host header" in cause else "Ask its administrator"
        return InputError(f"{store} denies access: {cause}. {remedy}.")
    if status >= 500 and is_server(mlflow.get_tracking_uri()):
        return CutplaneError(f"{store} failed: {cause}. Look at the server's log, and at whether its disk is full.")
    return CutplaneError(f"{store} failed: {cause}. Check MLFLOW_TRACKING_URI.")


@contextmanager
def store_errors() -> Iterator[None]:
    with host_errors():
        try:
            yield
        except STORE_ERRORS as error:
            if is_exhaustion(error) and not is_server(mlflow.get_tracking_uri()):
                raise
            raise _explained(error) from None


@store_errors()
def require_store() -> None:
    """Fail in seconds if the store is on another host that does not answer, or does not let us in."""
    try:
        await_store()
    except ImportError as error:
        raise InputError(f"The tracking store needs the package {error.name}. Install it.") from None
    _answered.add(mlflow.get_tracking_uri())


@store_errors()
def connect() -> MlflowClient:
    uri = mlflow.get_tracking_uri()
    if uri not in _answered:
        require_store()
    if path := database_file(uri):
        create_database(path)
    # Processes that create one database's tables at the same moment crash each other.
    lock = Path(tempfile.gettempdir(), f"cutplane-{hashlib.sha256(uri.encode()).hexdigest()[:16]}.lock")
    with FileLock(lock, mode=0o666) if path or is_database_server(uri) else nullcontext():
        return cast(MlflowClient, PatientClient(MlflowClient(uri)))


@store_errors()
def describe_store() -> str:
    """For `doctor`. It creates nothing, and does not wait."""
    uri = mlflow.get_tracking_uri()
    if path := database_file(uri):
        if not os.access(nearest := next(filter(Path.exists, (path, *path.parents))), os.W_OK):
            raise InputError(f"{nearest} cannot be written to. Work in another folder, or set MLFLOW_TRACKING_URI.")
        if nearest != path:
            return f"The first run will create {path}."
    with patience(0):
        connect().search_experiments(max_results=1)
    return f"{redact(uri)} answers."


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
    if is_server(uri):
        return f"See the run at {uri.rstrip('/')}{page}"
    option = "" if database_file(uri) == Path("mlflow.db").absolute() else f" --backend-store-uri {shlex.quote(uri)}"
    return f"See the run with `mlflow ui{option}`, at http://127.0.0.1:5000{page}"
