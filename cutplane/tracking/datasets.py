"""Data sets as the inputs of a run."""

import json

from mlflow import entities
from mlflow.exceptions import MlflowException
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
    inputs = [entities.DatasetInput(dataset, tags)]
    try:
        run.client.log_inputs(run.id, inputs)
    except MlflowException:
        # Another run may have added the same data set to the experiment at that moment. Now it is there.
        run.client.log_inputs(run.id, inputs)
