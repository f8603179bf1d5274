"""Keras models in MLflow: logging them, and finding them again by URI or run id."""

import re
import tempfile
import uuid
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from pathlib import Path
from platform import python_version
from typing import Any

import mlflow
import numpy as np
from mlflow import MlflowClient, entities
from mlflow.entities import LoggedModelOutput
from mlflow.exceptions import MlflowException
from mlflow.models import Model, ModelSignature
from mlflow.types import Schema, TensorSpec

from cutplane.errors import InputError, reading
from cutplane.tracking.artifacts import Artifacts
from cutplane.tracking.credentials import redact
from cutplane.tracking.lifecycle import ATTEMPT_TAG, ENTRY_POINT_TAG
from cutplane.tracking.outages import patiently
from cutplane.tracking.run import Run
from cutplane.tracking.store import connect

MODEL_FORMAT_VERSION = 1
RUN_ID = re.compile(r"([0-9a-f]{32})(?:@([0-9]+))?")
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
    training_digest: str | None = None


@dataclass(frozen=True)
class ModelCard:
    """What a logged model says about itself. `metrics` are of these weights, which may be a snapshot's.

    `settings` are the values in use, where a run started by `mlflow run` has parameters such as `epochs=auto`.
    """

    class_names: tuple[str, ...]
    dataset: str
    training_digest: str
    settings: Mapping[str, str]
    epoch: int
    metrics: Mapping[str, float]


def _signature(model: Any) -> ModelSignature:
    shapes = model.input_shape, model.output_shape
    inputs, outputs = (Schema([TensorSpec(np.dtype("float32"), (-1, *shape[1:]))]) for shape in shapes)
    return ModelSignature(inputs, outputs)


def _environment() -> dict[str, Any]:
    """Stating it saves MLflow many seconds of inferring it."""
    packages = [f"{name}=={version(name)}" for name in ("keras", "mlflow")] + ["tensorflow"]
    return {"channels": ["conda-forge"], "dependencies": [f"python={python_version()}", "pip", {"pip": packages}]}


def log_model(run: Run, model: Any, name: str, card: ModelCard) -> str:
    """Log a Keras model that takes pixels in [0, 1], as the output of `run` at the card's epoch. Gives its URI."""
    import mlflow.keras

    client, attempt = run.client, uuid.uuid4().hex
    tags, params = {ATTEMPT_TAG: attempt}, {"epoch": str(card.epoch)}
    logged = patiently(
        lambda: client.create_logged_model(run.experiment, name, source_run_id=run.id, tags=tags, params=params),
        lambda: next(iter(client.search_logged_models([run.experiment], f"tags.`{ATTEMPT_TAG}` = '{attempt}'")), None),
    )
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "model")
        mlflow.keras.save_model(
            model,
            str(folder),
            mlflow_model=Model(run_id=run.id, model_id=logged.model_id),
            signature=_signature(model),
            conda_env=_environment(),
            metadata={"cutplane_format": MODEL_FORMAT_VERSION, **asdict(card), "class_names": list(card.class_names)},
        )
        artifacts = Artifacts(client, logged.artifact_location)
        for file in filter(Path.is_file, folder.rglob("*")):
            artifacts.upload(file, file.relative_to(folder).as_posix())
    client.finalize_logged_model(logged.model_id, "READY")
    _add_outputs(run, {card.epoch: logged.model_id})
    return _uri(logged.model_id)


def _add_outputs(run: Run, model_ids: Mapping[int, str]) -> None:
    outputs = [LoggedModelOutput(model_id, epoch) for epoch, model_id in model_ids.items()]
    patiently(
        lambda: run.client.log_outputs(run.id, outputs),
        lambda: model_ids.items() <= _model_ids(run.client.get_run(run.id)).items(),
    )


def _uri(model_id: str) -> str:
    return f"models:/{model_id}"


def _model_ids(run: entities.Run) -> dict[int, str]:
    """By step, which for our runs is the epoch."""
    return {output.step: output.model_id for output in (run.outputs.model_outputs if run.outputs else [])}


def logged_models(run: Run) -> dict[int, str]:
    """The URIs of the run's models by epoch. Those of a run whose work it takes up become its own."""
    if run.earlier is None:
        return {}
    # A search does not return outputs from every store.
    own, earlier = (_model_ids(run.client.get_run(run_id)) for run_id in (run.id, run.earlier.info.run_id))
    if adopted := {epoch: earlier[epoch] for epoch in earlier.keys() - own.keys()}:
        _add_outputs(run, adopted)
    return {epoch: _uri(model_id) for epoch, model_id in (earlier | own).items()}


def _model_of_run(client: MlflowClient, run_id: str, epoch: str | None) -> str:
    run = client.get_run(run_id)
    if not (models := _model_ids(run)):
        raise InputError(f"Run {run_id} logged no model. Give the id of a finished training run.")
    choices = f"It has models of epochs {', '.join(map(str, sorted(models)))}: give one as {run_id}@EPOCH."
    if epoch is None and run.data.tags.get(ENTRY_POINT_TAG) == "train" and run.info.status != "FINISHED":
        raise InputError(f"Run {run_id} has not finished training. {choices}")
    if epoch is not None and int(epoch) not in models:
        raise InputError(f"Run {run_id} has no snapshot of epoch {epoch}. {choices}")
    return _uri(models[max(models) if epoch is None else int(epoch)])


def _describe_folder(folder: Path) -> StoredModel:
    """Only the model's own file is taken. MLflow's own loader would unpickle whatever lies beside it."""
    description = Model.load(folder)
    files = [path for suffix in ("keras", "h5", "pt2", "pth") for path in sorted(folder.rglob(f"*.{suffix}"))]
    if not files:
        raise InputError(f"That MLflow model holds no Keras or PyTorch file, only {', '.join(description.flavors)}.")
    metadata = description.metadata or {}
    card = metadata if "cutplane_format" in metadata else {}
    if card.get("cutplane_format", 0) > MODEL_FORMAT_VERSION:
        raise InputError("That model was logged by a newer cutplane. Upgrade cutplane.")
    try:
        data = connect().get_run(description.run_id).data if description.run_id else None
    except MlflowException:
        data = None  # A model copied from another store still works without its run.
    settings = card.get("settings", {}) | ({"model_epoch": str(card["epoch"])} if card else {})
    return StoredModel(
        files[0],
        tuple(card.get("class_names", ())),
        card.get("dataset"),
        description.run_id,
        (data.params if data else {}) | settings,
        (data.metrics if data else {}) | card.get("metrics", {}),
        card.get("training_digest"),
    )


def fetch_model(source: str, folder: Path) -> StoredModel:
    """Resolve a file, an MLflow model folder, an MLflow URI, a run id or RUN_ID@EPOCH. Downloads go to `folder`."""
    path = Path(source).expanduser()
    if not path.exists() and not (RUN_ID.fullmatch(source) or URI.match(source)):
        raise InputError(f"There is no model {path.absolute()}. Give a file, an MLflow URI or a run id.")
    try:
        with reading(f"the model {source}", "Check its name and MLFLOW_TRACKING_URI."):
            if not path.exists():
                client = connect()
                uri = _model_of_run(client, match[1], match[2]) if (match := RUN_ID.fullmatch(source)) else source
                path = Path(patiently(lambda: mlflow.artifacts.download_artifacts(uri, dst_path=str(folder))))
            return _describe_folder(path) if (path / "MLmodel").exists() else StoredModel(path)
    except InputError as error:
        raise InputError(redact(str(error))) from None
