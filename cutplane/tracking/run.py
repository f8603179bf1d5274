"""The one way to log."""

import contextlib
import json
import math
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mlflow import MlflowClient
from mlflow.entities import Metric, Param
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from cutplane.result import Result
from cutplane.tracking.store import redact, where_to_see

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

CHECKPOINT_TAG = "cutplane.checkpoint"
CHECKPOINT_FOLDER = "checkpoint"
# MLflow's table viewer loads the whole file into the page.
MAX_VIEWER_ROWS = 20_000


class Run:
    """An open MLflow run. `checkpoint_run_id` is the interrupted run whose work it takes up, if any."""

    def __init__(self, client: MlflowClient, run_id: str, checkpoint_run_id: str | None = None) -> None:
        self.client = client
        self.id = run_id
        self.checkpoint_run_id = checkpoint_run_id

    def log_params(self, params: Mapping[str, object]) -> None:
        """Keys the run already has are kept: `mlflow run` logs them as typed, and a change would raise."""
        logged = self.client.get_run(self.id).data.params
        new = [Param(key, redact(str(value))) for key, value in params.items() if key not in logged]
        self.client.log_batch(self.id, params=new)

    def log_metrics(self, metrics: Mapping[str, float | None], step: int = 0) -> None:
        self.log_series({name: [(step, value)] for name, value in metrics.items()})

    def log_series(self, series: Mapping[str, Iterable[tuple[int, float | None]]]) -> None:
        """(step, value) pairs by metric name. What is missing or not finite is left out."""
        now = int(time.time() * 1000)
        metrics = [
            Metric(name, float(value), now, int(step))
            for name, points in series.items()
            for step, value in points
            if value is not None and math.isfinite(value)
        ]
        self.client.log_batch(self.id, metrics=metrics)

    def log_file(self, name: str, write: Callable[[Path], object]) -> None:
        """`write` saves to the path it is given, which becomes the artifact `name`."""
        folder, _, file_name = name.rpartition("/")
        with tempfile.TemporaryDirectory() as scratch:
            write(Path(scratch, file_name))
            self.client.log_artifact(self.id, str(Path(scratch, file_name)), folder or None)

    def log_figure(self, name: str, figure: "Figure") -> None:
        self.log_file(name, lambda path: figure.savefig(path, dpi=120))

    def log_table(self, stem: str, table: "pd.DataFrame") -> None:
        """As CSV, and for the MLflow UI's table viewer as JSON."""
        # A spreadsheet would run text that starts like a formula.
        inert = table.replace(r"^([=+\-@\t\r])", r"'\1", regex=True)
        self.log_file(f"{stem}.csv", lambda path: inert.to_csv(path, index=False))
        if len(table) <= MAX_VIEWER_ROWS:
            self._delete_artifact(f"{stem}.json")  # log_table appends, and a resumed run may have one.
            self.client.log_table(self.id, table, f"{stem}.json")

    def save_checkpoint(self, suffix: str, write: Callable[[Path], object]) -> None:
        """Uploads are not atomic, so two files take turns and a tag names the complete one."""
        first, second = (f"{CHECKPOINT_FOLDER}/{slot}{suffix}" for slot in "ab")
        name = second if self.client.get_run(self.id).data.tags.get(CHECKPOINT_TAG) == first else first
        self.log_file(name, write)
        self.client.set_tag(self.id, CHECKPOINT_TAG, name)

    def download_checkpoint(self, folder: Path) -> Path | None:
        for run_id in filter(None, (self.id, self.checkpoint_run_id)):
            if name := self.client.get_run(run_id).data.tags.get(CHECKPOINT_TAG):
                return Path(self.client.download_artifacts(run_id, name, str(folder)))
        return None

    def discard_checkpoints(self) -> None:
        for run_id in filter(None, {self.id, self.checkpoint_run_id}):
            if CHECKPOINT_TAG in self.client.get_run(run_id).data.tags:
                self.client.delete_tag(run_id, CHECKPOINT_TAG)
                self._delete_artifact(CHECKPOINT_FOLDER, run_id)

    def _delete_artifact(self, name: str, run_id: str | None = None) -> None:
        uri = self.client.get_run(run_id or self.id).info.artifact_uri
        # Not every store lets its users delete, and a leftover file harms nothing.
        with contextlib.suppress(MlflowException, OSError):
            get_artifact_repository(uri).delete_artifacts(name)

    def result(self, document: Mapping[str, Any], summary: str, *, version: int) -> Result:
        """Store the document as result.json, and return it for the caller. `version` is its format's."""
        whole = {"run_id": self.id, "format_version": version, **document}
        text = json.dumps(whole, indent=1, allow_nan=False)
        self.log_file("result.json", lambda path: path.write_text(text, encoding="utf-8"))
        experiment = self.client.get_run(self.id).info.experiment_id
        return Result(json.loads(text), f"{summary}\n\n{where_to_see(experiment, self.id)}")
