"""Keras models in MLflow: logging them, and finding them again by URI or run id."""

import re
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

import mlflow
from mlflow import MlflowClient
from mlflow.entities import LoggedModelOutput
from mlflow.exceptions import MlflowException
from mlflow.models import Model

from cutplane.errors import InputError, reading
from cutplane.tracking.run import Run
from cutplane.tracking.store import connect, redact

MODEL_FORMAT_VERSION = 1
RUN_ID = re.compile(r"[0-9a-f]{32}")
URI = re.compile(r"[a-z][a-z0-9+.-]+:/")


@dataclass(frozen=True)
class StoredModel:
    """A model file, with what its training recorded about it."""

    path: Path
    class_names: tuple[str, ...] = ()
    dataset: str | None = None
    run_id: str | None = None
    params: Mapping[str, str] = field(default_factory=dict)
    metrics: Mapping[str, float] = field(default_factory=dict)


def log_model(run: Run, model: Any, class_names: tuple[str, ...], dataset: str, name: str, step: int) -> str:
    """Log a Keras model that takes pixels in [0, 1], as an output of `run` at `step`. Gives its URI."""
    import mlflow.keras

    experiment = run.client.get_run(run.id).info.experiment_id
    logged = run.client.create_logged_model(experiment, name, source_run_id=run.id)
    with tempfile.TemporaryDirectory() as scratch:
        mlflow.keras.save_model(
            model,
            f"{scratch}/model",
            mlflow_model=Model(run_id=run.id, model_id=logged.model_id),
            # Naming the requirements saves MLflow many seconds of inferring them.
            pip_requirements=[f"keras=={version('keras')}", "tensorflow"],
            metadata={"cutplane_format": MODEL_FORMAT_VERSION, "class_names": list(class_names), "dataset": dataset},
        )
        run.client.log_model_artifacts(logged.model_id, f"{scratch}/model")
    run.client.finalize_logged_model(logged.model_id, "READY")
    run.client.log_outputs(run.id, [LoggedModelOutput(logged.model_id, step)])
    return f"models:/{logged.model_id}"


def _latest_model_uri(client: MlflowClient, run_id: str) -> str:
    outputs = client.get_run(run_id).outputs
    if not outputs or not outputs.model_outputs:
        raise InputError(f"Run {run_id} logged no model. Give the id of a finished training run.")
    return f"models:/{max(outputs.model_outputs, key=lambda output: output.step).model_id}"


def _describe_folder(folder: Path) -> StoredModel:
    """Only the Keras file is taken. MLflow's own loader would unpickle whatever lies beside it."""
    description = Model.load(folder)
    files = [path for suffix in ("keras", "h5") for path in sorted(folder.rglob(f"*.{suffix}"))]
    if not files:
        raise InputError(f"That MLflow model holds no Keras file, only {', '.join(description.flavors)}.")
    metadata = description.metadata or {}
    if metadata.get("cutplane_format", 0) > MODEL_FORMAT_VERSION:
        raise InputError("That model was logged by a newer cutplane. Upgrade cutplane.")
    try:
        data = connect().get_run(description.run_id).data if description.run_id else None
    except MlflowException:
        data = None  # A model copied from another store still works without its run.
    return StoredModel(
        files[0],
        tuple(metadata.get("class_names", ())),
        metadata.get("dataset"),
        description.run_id,
        data.params if data else {},
        data.metrics if data else {},
    )


def fetch_model(source: str, folder: Path) -> StoredModel:
    """Resolve a file, an MLflow model folder, an MLflow URI or a run id. Downloads go to `folder`."""
    path = Path(source).expanduser()
    if not path.exists() and not (RUN_ID.fullmatch(source) or URI.match(source)):
        raise InputError(f"There is no model {path.absolute()}. Give a file, an MLflow URI or a run id.")
    try:
        with reading(f"the model {source}", "Check its name and MLFLOW_TRACKING_URI."):
            if not path.exists():
                client = connect()
                uri = _latest_model_uri(client, source) if RUN_ID.fullmatch(source) else source
                path = Path(mlflow.artifacts.download_artifacts(uri, dst_path=str(folder)))
            return _describe_folder(path) if (path / "MLmodel").exists() else StoredModel(path)
    except InputError as error:
        raise InputError(redact(str(error))) from None
