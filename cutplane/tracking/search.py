"""Reading many runs, a page at a time."""

import json
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from cutplane.errors import InputError
from cutplane.tracking.lifecycle import ENTRY_POINT_TAG
from cutplane.tracking.store import redact

PAGE_SIZE = 1000


@dataclass(frozen=True)
class Record:
    """A finished run, with the last value of each metric."""

    id: str
    experiment: str
    params: Mapping[str, str]
    metrics: Mapping[str, float]
    tags: Mapping[str, str]

    @property
    def entry_point(self) -> str | None:
        return self.tags.get(ENTRY_POINT_TAG)


def find_runs(client: MlflowClient, experiments: Sequence[str], query: str, *, finished: bool = True) -> list[Record]:
    """Oldest first, so that runs which start meanwhile do not shift the pages."""
    records, token = {}, None
    while True:
        try:
            page = client.search_runs(
                list(experiments), query, max_results=PAGE_SIZE, order_by=["start_time ASC"], page_token=token
            )
        except MlflowException as error:
            if error.error_code != "INVALID_PARAMETER_VALUE":
                raise
            example = "params.protocol = 'ball' AND metrics.test_accuracy > 0.8"
            raise InputError(f"MLflow refuses the filter: {redact(error.message)}. Write it as {example}.") from None
        for run in page:
            if run.info.status == "FINISHED" or not finished:
                info, data = run.info, run.data
                records[info.run_id] = Record(info.run_id, info.experiment_id, data.params, data.metrics, data.tags)
        if not (token := page.token):
            return list(records.values())


def read_artifact(client: MlflowClient, run_id: str, name: str) -> bytes | None:
    """None if the run has no such artifact."""
    if name not in {artifact.path for artifact in client.list_artifacts(run_id)}:
        return None
    with tempfile.TemporaryDirectory() as folder:
        return Path(client.download_artifacts(run_id, name, folder)).read_bytes()


def read_result(client: MlflowClient, run_id: str) -> dict[str, Any] | None:
    stored = read_artifact(client, run_id, "result.json")
    return None if stored is None else dict(json.loads(stored))
