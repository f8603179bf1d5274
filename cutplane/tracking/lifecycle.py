"""Starting, resuming and ending runs."""

import contextlib
import hashlib
import json
import os
import socket
from collections.abc import Iterator, Mapping, Sequence
from contextvars import ContextVar
from importlib import metadata

import mlflow
import psutil
from mlflow import MlflowClient, entities
from mlflow.environment_variables import MLFLOW_RUN_ID
from mlflow.exceptions import MlflowException
from mlflow.tracking.context.registry import resolve_tags
from mlflow.utils.mlflow_tags import MLFLOW_PARENT_RUN_ID

from cutplane import console
from cutplane.specs import RunSpec
from cutplane.tracking.run import CHECKPOINT_TAG, Run
from cutplane.tracking.store import connect, experiment_id, redact, store_errors

ENTRY_POINT_TAG = "cutplane.entry_point"
KEY_TAG = "cutplane.key"
PROCESS_TAG = "cutplane.process"
ERROR_TAG = "cutplane.error"
RESUMED_FROM_TAG = "cutplane.resumed_from"
TASK_TAG = "cutplane.task"
# Set while a study's task runs.
TASK_TAGS: ContextVar[Mapping[str, str] | None] = ContextVar("task_tags", default=None)
# These name the run or locate its inputs. The inputs' contents are compared through digests.
NOT_IN_KEY = ("experiment", "run_name", "model", "dataset", "study", "workers")


def _key(spec: RunSpec, inputs: Sequence[str]) -> str:
    settings = {name: text for name, text in spec.identity().items() if name not in NOT_IN_KEY}
    return hashlib.sha256(json.dumps([spec.entry_point, settings, inputs], sort_keys=True).encode()).hexdigest()


def _process_name(pid: int) -> str:
    return f"{socket.gethostname()} {psutil.Process(pid).create_time():.0f} {pid}"


def _is_alive(run: entities.Run) -> bool:
    """Only processes on this host can be seen. Elsewhere, the same job starting again implies the first died."""
    name = run.data.tags[PROCESS_TAG]
    pid = int(name.rpartition(" ")[2])
    with contextlib.suppress(psutil.Error):
        same_process = _process_name(pid) == name and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        return bool(run.info.status == "RUNNING" and same_process)
    return False


def _interrupted_run(client: MlflowClient, experiment: str, key: str) -> entities.Run | None:
    runs = client.search_runs([experiment], f"tags.`{KEY_TAG}` = '{key}' AND attributes.status != 'FINISHED'")
    resumable = [
        run for run in runs if not _is_alive(run) and (CHECKPOINT_TAG in run.data.tags or run.info.status != "FAILED")
    ]
    return max(resumable, key=lambda run: CHECKPOINT_TAG in run.data.tags, default=None)


def _latest_run(client: MlflowClient, experiment: str, key: str) -> entities.Run | None:
    return next(iter(client.search_runs([experiment], f"tags.`{KEY_TAG}` = '{key}'", max_results=1)), None)


def _start(client: MlflowClient, spec: RunSpec, inputs: Sequence[str] | None, reopens: bool) -> Run:
    tags = {ENTRY_POINT_TAG: spec.entry_point, PROCESS_TAG: _process_name(os.getpid())}
    if task := TASK_TAGS.get():
        # A task takes up its interrupted run even if its entry point keeps no checkpoint.
        tags, inputs = tags | dict(task), [*(inputs or ()), task[TASK_TAG]]
    with contextlib.suppress(metadata.PackageNotFoundError):
        tags["cutplane.version"] = metadata.version("cutplane")
    # `mlflow run` has made a run for us. It serves one job, as it does for mlflow.start_run.
    run_id = os.environ.pop(MLFLOW_RUN_ID.name, None)
    experiment = client.get_run(run_id).info.experiment_id if run_id else experiment_id(client, spec.experiment)
    earlier = None
    if inputs is not None:
        tags[KEY_TAG] = _key(spec, inputs)
        earlier = (_latest_run if reopens and not run_id else _interrupted_run)(client, experiment, tags[KEY_TAG])
    earlier_id = earlier.info.run_id if earlier else None
    if earlier and earlier_id and earlier.info.status != "FINISHED":
        console.note(f"Resuming the interrupted run {earlier_id}.")
        if run_id not in (None, earlier_id):
            tags[RESUMED_FROM_TAG] = earlier_id
            client.set_terminated(earlier_id, "KILLED")
    run_id = run_id or earlier_id
    if run_id is None:
        context = {key: redact(value) for key, value in resolve_tags().items()}
        if parent := mlflow.active_run():
            context[MLFLOW_PARENT_RUN_ID] = parent.info.run_id
        # With its tags from the first moment, a run can be found again whenever its process is killed.
        run_id = client.create_run(experiment, tags=context | tags, run_name=spec.run_name).info.run_id
    else:
        client.update_run(run_id, status="RUNNING", name=spec.run_name)
        client.log_batch(run_id, tags=[entities.RunTag(key, value) for key, value in tags.items()])
    return Run(client, run_id, earlier_id)


@contextlib.contextmanager
def open_run(spec: RunSpec, resume_inputs: Sequence[str] | None = None, *, reopens: bool = False) -> Iterator[Run]:
    """The run for `spec`, with its parameters logged. It always ends: FINISHED, FAILED or KILLED.

    `resume_inputs` are digests of the model and data. With them, an interrupted run of the same
    parameters and inputs is taken up again, and `Run.download_checkpoint` finds its work.
    With `reopens`, so is a finished one.
    """
    client = connect()
    with store_errors():
        run = _start(client, spec, resume_inputs, reopens)
        try:
            settings = spec.as_text()
            run.log_params({name: settings[name] for name in settings if name not in ("experiment", "run_name")})
            yield run
        except BaseException as error:
            with contextlib.suppress(MlflowException):
                client.set_terminated(run.id, "FAILED" if isinstance(error, Exception) else "KILLED")
                if isinstance(error, Exception):
                    client.set_tag(run.id, ERROR_TAG, redact(str(error))[:1000])
            raise
        if ERROR_TAG in client.get_run(run.id).data.tags:
            client.delete_tag(run.id, ERROR_TAG)
        client.set_terminated(run.id)
        run.discard_checkpoints()
