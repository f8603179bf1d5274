"""Reading runs, a page at a time."""

import json
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mlflow import entities
from mlflow.environment_variables import MLFLOW_EXPERIMENT_NAME, MLFLOW_RUN_ID
from mlflow.exceptions import MlflowException

from cutplane.errors import InputError
from cutplane.tracking.credentials import redact
from cutplane.tracking.lifecycle import ENTRY_POINT_TAG
from cutplane.tracking.store import connect, experiment_id, store_errors

PAGE_SIZE = 1000
EXAMPLE_FILTER = "params.protocol = 'ball' AND metrics.test_accuracy > 0.8"


@dataclass(frozen=True)
class Record:
    """A run, with the last value of each metric."""

    id: str
    experiment: str
    params: Mapping[str, str]
    metrics: Mapping[str, float]
    tags: Mapping[str, str]
    end_time: int = 0

    @classmethod
    def of(cls, run: entities.Run) -> "Record":
        info, data = run.info, run.data
        return cls(info.run_id, info.experiment_id, data.params, data.metrics, data.tags, info.end_time or 0)

    @property
    def entry_point(self) -> str | None:
        return self.tags.get(ENTRY_POINT_TAG)


class Store:
    """The tracking store, for reading."""

    def __init__(self) -> None:
        self.client = connect()

    @store_errors()
    def experiments(self, names: Sequence[str | None]) -> list[str]:
        """Their ids. None stands for the experiment that a new run would be logged to."""
        ids = []
        for name in names:
            if name is None and (run_id := MLFLOW_RUN_ID.get()):
                ids.append(self.client.get_run(run_id).info.experiment_id)
            elif (name := name or MLFLOW_EXPERIMENT_NAME.get()) and not self.client.get_experiment_by_name(name):
                raise InputError(f"There is no experiment {name!r}. Check its name and MLFLOW_TRACKING_URI.")
            else:
                ids.append(experiment_id(self.client, name))
        return ids

    @store_errors()
    def get(self, run_id: str) -> Record | None:
        try:
            return Record.of(self.client.get_run(run_id))
        except MlflowException as error:
            if error.error_code not in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
                raise
            return None

    @store_errors()
    def find(self, experiments: Sequence[str], query: str = "", *, finished: bool = True) -> list[Record]:
        """Oldest first, so that runs which start meanwhile do not shift the pages."""
        records: dict[str, Record] = {}
        token = None
        while True:
            try:
                page = self.client.search_runs(
                    list(experiments), query, max_results=PAGE_SIZE, order_by=["start_time ASC"], page_token=token
                )
            except MlflowException as error:
                if error.error_code != "INVALID_PARAMETER_VALUE":
                    raise
                cause = redact(error.message).rstrip(".")
                raise InputError(f"MLflow refuses the filter: {cause}. Write it as {EXAMPLE_FILTER}.") from None
            records |= {r.info.run_id: Record.of(r) for r in page if r.info.status == "FINISHED" or not finished}
            if not (token := page.token):
                return list(records.values())

    @store_errors()
    def artifact(self, run_id: str, name: str) -> bytes | None:
        if name not in {artifact.path for artifact in self.client.list_artifacts(run_id)}:
            return None
        with tempfile.TemporaryDirectory() as folder:
            return Path(self.client.download_artifacts(run_id, name, folder)).read_bytes()

    def result(self, run_id: str) -> dict[str, Any] | None:
        stored = self.artifact(run_id, "result.json")
        return None if stored is None else dict(json.loads(stored))
