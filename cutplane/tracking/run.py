"""The one way to log."""

import json
import math
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mlflow import MlflowClient, entities
from mlflow.entities import Metric, Param, RunTag
from mlflow.utils.mlflow_tags import MLFLOW_LOGGED_ARTIFACTS

from cutplane import console
from cutplane.result import Result
from cutplane.tracking.artifacts import Artifacts
from cutplane.tracking.checkpoints import Checkpoints
from cutplane.tracking.credentials import redact
from cutplane.tracking.outages import STORE_ERRORS, OutageError, may_pass, patience
from cutplane.tracking.store import where_to_see

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

# MLflow's table viewer loads the whole file into the page.
MAX_VIEWER_ROWS = 20_000
# A call to a store that is away may hang until it times out. Such calls get at most this share of a job's time.
OUTAGE_SHARE = 0.1


class Run:
    """An open MLflow run. `earlier` is the interrupted run whose work it takes up, which may be itself."""

    def __init__(self, client: MlflowClient, run_id: str, earlier: entities.Run | None = None) -> None:
        self.client, self.id, self.earlier = client, run_id, earlier
        self._params: set[str] = set()
        self._tables: list[str] = []
        self._unsent_metrics: list[Metric] = []
        self._unsent_tags: list[RunTag] = []
        self._next_try: float | None = None

    @cached_property
    def stored(self) -> entities.Run:
        """The run as it was opened."""
        return self.client.get_run(self.id)

    @property
    def experiment(self) -> str:
        return str(self.stored.info.experiment_id)

    @cached_property
    def _artifacts(self) -> Artifacts:
        return Artifacts(self.client, self.stored.info.artifact_uri)

    @cached_property
    def _checkpoints(self) -> list[Checkpoints]:
        """This run's own come first."""
        others = [self.earlier] if self.earlier and self.earlier.info.run_id != self.id else []
        return [Checkpoints(self.client, run) for run in (self.stored, *others)]

    def log_params(self, params: Mapping[str, object]) -> None:
        """Keys the run already has are kept: `mlflow run` logs them as typed, and a change would raise."""
        logged = self._params | set(self.stored.data.params)
        new = [Param(key, redact(str(value))) for key, value in params.items() if key not in logged]
        self.client.log_batch(self.id, params=new)
        self._params.update(params)

    def log_metrics(self, metrics: Mapping[str, float | None], step: int = 0) -> None:
        self.log_series({name: [(step, value)] for name, value in metrics.items()})
        self.send_metrics()

    def log_series(self, series: Mapping[str, Iterable[tuple[int, float | None]]]) -> None:
        """(step, value) pairs by metric name, for the next batch. What is missing or not finite is left out."""
        now = int(time.time() * 1000)
        self._unsent_metrics += [
            Metric(name, float(value), now, int(step))
            for name, points in series.items()
            for step, value in points
            if value is not None and math.isfinite(value)
        ]

    def send_metrics(self) -> None:
        """If the store is away, they wait for `flush`, or for a checkpoint to find it back."""
        if self._next_try is None:
            self._without_waiting(self.flush)

    def flush(self) -> None:
        self.client.log_batch(self.id, metrics=self._unsent_metrics, tags=self._unsent_tags)
        self._unsent_metrics, self._unsent_tags = [], []

    def _without_waiting(self, send: Callable[[], object]) -> bool:
        """Whether the store took it. An outage does not hold up the work."""
        if (started := time.monotonic()) < (self._next_try or 0):
            return False
        try:
            with patience(0):
                send()
        except (OutageError, *STORE_ERRORS) as error:
            if not (isinstance(error, OutageError) or may_pass(error)):
                raise
            if self._next_try is None:
                console.note("The tracking store is away or failing. Work goes on, with checkpoints in the cache.")
            self._next_try = started + (time.monotonic() - started) / OUTAGE_SHARE
            return False
        self._next_try = None
        return True

    def log_file(self, name: str, write: Callable[[Path], object]) -> None:
        """`write` saves to the path it is given, which becomes the artifact `name`."""
        with tempfile.TemporaryDirectory() as scratch:
            write(file := Path(scratch, Path(name).name))
            self._artifacts.upload(file, name)

    def log_figure(self, name: str, figure: "Figure") -> None:
        self.log_file(name, lambda path: figure.savefig(path, dpi=120))

    def log_table(self, stem: str, table: "pd.DataFrame") -> None:
        """As CSV, and for the MLflow UI's table viewer as JSON."""
        # A spreadsheet would run text that starts like a formula.
        inert = table.replace(r"^([=+\-@\t\r])", r"'\1", regex=True)
        self.log_file(f"{stem}.csv", lambda path: inert.to_csv(path, index=False))
        if len(table) > MAX_VIEWER_ROWS:
            return
        # MLflow's log_table writes the same, but appends to the table that a resumed run already has.
        self.log_file(f"{stem}.json", lambda path: table.to_json(path, orient="split", index=False, date_format="iso"))
        self._tables.append(f"{stem}.json")
        entries = [{"path": name, "type": "table"} for name in dict.fromkeys(self._tables)]
        self._unsent_tags = [RunTag(MLFLOW_LOGGED_ARTIFACTS, json.dumps(entries))]

    def save_checkpoint(self, suffix: str, write: Callable[[Path], object]) -> None:
        """`write` saves a zip archive, such as an .npz file."""
        own = self._checkpoints[0]
        if not self._without_waiting(lambda: own.save(suffix, write)):
            own.save_in_cache(suffix, write)

    def download_checkpoint(self, folder: Path) -> Path | None:
        return next(filter(None, (checkpoints.download(folder) for checkpoints in self._checkpoints)), None)

    def discard_checkpoints(self) -> None:
        for checkpoints in self._checkpoints:
            self._without_waiting(checkpoints.discard)

    def result(self, document: Mapping[str, Any], summary: str, *, version: int) -> Result:
        """Store the document as result.json, and return it for the caller. `version` is its format's."""
        whole = {"run_id": self.id, "format_version": version, **document}
        text = json.dumps(whole, indent=1, allow_nan=False)
        self.log_file("result.json", lambda path: path.write_text(text, encoding="utf-8"))
        return Result(json.loads(text), f"{summary}\n\n{where_to_see(self.experiment, self.id)}")
