"""Data sets as the inputs of a run."""

import json

from mlflow import entities
from mlflow.utils.mlflow_tags import MLFLOW_DATASET_CONTEXT

from cutplane.tracking.run import Run

MAX_NAME_LENGTH = 500


def log_dataset(run: Run, source: str, digest: str, context: str, shape: tuple[int, ...]) -> None:
    """`context` says what the run used it for. Logging the same input again changes nothing."""
    dataset = entities.Dataset(
        name=source[-MAX_NAME_LENGTH:],
        digest=digest,
        source_type="local",
        source=json.dumps({"uri": source}),
        profile=json.dumps({"num_rows": shape[0], "shape": shape}),
    )
    tags = [entities.InputTag(MLFLOW_DATASET_CONTEXT, context)]
    run.client.log_inputs(run.id, [entities.DatasetInput(dataset, tags)])
