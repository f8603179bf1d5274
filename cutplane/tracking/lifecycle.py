"""Starting, resuming and ending runs."""

import contextlib
import hashlib
import json
import os
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextvars import ContextVar
from importlib import metadata

import mlflow
from mlflow import MlflowClient, entities
from mlflow.environment_variables import MLFLOW_RUN_ID
from mlflow.exceptions import MlflowException
from mlflow.tracking.context.registry import resolve_tags
from mlflow.utils.mlflow_tags import MLFLOW_PARENT_RUN_ID

from cutplane import console
from cutplane.interrupts import uninterrupted
from cutplane.specs import RunSpec
from cutplane.tracking.checkpoints import has_checkpoint
from cutplane.tracking.credentials import redact
from cutplane.tracking.local_database import room_reserved
from cutplane.tracking.outages import STORE_ERRORS, OutageError, brief_timeout, outage_seconds, patience, patiently
from cutplane.tracking.owners import close_abandoned_runs, is_alive, left_running, own_tags
from cutplane.tracking.run import Run
from cutplane.tracking.store import connect, experiment_id, store_errors

ENTRY_POINT_TAG = "cutplane.entry_point"
KEY_TAG = "cutplane.key"
ERROR_TAG = "cutplane.error"
RESUMED_FROM_TAG = "cutplane.resumed_from"
TASK_TAG = "cutplane.task"
# Unique to one request to create something, so that a repeat of the request finds the first one's result.
ATTEMPT_TAG = "cutplane.attempt"
# Set while a study's task runs.
TASK_TAGS: ContextVar[Mapping[str, str] | None] = ContextVar("task_tags", default=None)
# These name the run or locate its inputs. The inputs' contents are compared through digests.
NOT_IN_KEY = ("experiment", "run_name", "model", "dataset", "study", "workers")


def _key(spec: RunSpec, inputs: Sequence[str]) -> str:
    settings = {name: text for name, text in spec.identity().items() if name not in NOT_IN_KEY}
    return hashlib.sha256(json.dumps([spec.entry_point, settings, inputs], sort_keys=True).encode()).hexdigest()


def _tagged(client: MlflowClient, experiment: str, tag: str, value: str) -> entities.Run | None:
    """The latest such run."""
    return next(iter(client.search_runs([experiment], f"tags.`{tag}` = '{value}'", max_results=1)), None)


def _interrupted_run(client: MlflowClient, experiment: str, key: str) -> entities.Run | None:
    runs = client.search_runs([experiment], f"tags.`{KEY_TAG}` = '{key}' AND attributes.status != 'FINISHED'")
    resumable = [run for run in runs if not is_alive(run) and (has_checkpoint(run) or run.info.status != "FAILED")]
    return max(resumable, key=has_checkpoint, default=None)


def _create(client: MlflowClient, experiment: str, name: str | None, tags: dict[str, str]) -> entities.Run:
    attempt = uuid.uuid4().hex
    context = {key: redact(value) for key, value in resolve_tags().items()} | {ATTEMPT_TAG: attempt}
    if parent := mlflow.active_run():
        context[MLFLOW_PARENT_RUN_ID] = parent.info.run_id
    # With its tags from the first moment, a run can be found again whenever its process is killed.
    return patiently(
        lambda: client.create_run(experiment, tags=context | tags, run_name=name),
        lambda: _tagged(client, experiment, ATTEMPT_TAG, attempt),
    )


def _start(client: MlflowClient, spec: RunSpec, inputs: Sequence[str] | None, reopens: bool) -> Run:
    tags = {ENTRY_POINT_TAG: spec.entry_point}
    if task := TASK_TAGS.get():
        # A task takes up its interrupted run even if its entry point keeps no checkpoint.
        tags, inputs = tags | dict(task), [*(inputs or ()), task[TASK_TAG]]
    with contextlib.suppress(metadata.PackageNotFoundError):
        tags["cutplane.version"] = metadata.version("cutplane")
    # `mlflow run` has made a run for us. It serves one job, as it does for mlflow.start_run.
    given = client.get_run(run_id) if (run_id := os.environ.pop(MLFLOW_RUN_ID.name, None)) else None
    experiment = given.info.experiment_id if given else experiment_id(client, spec.experiment)
    close_abandoned_runs(client, experiment)
    earlier = None
    if inputs is not None:
        tags[KEY_TAG] = key = _key(spec, inputs)
        if given and given.data.tags.get(KEY_TAG) == key and has_checkpoint(given):
            earlier = given
        elif reopens and not given:
            earlier = _tagged(client, experiment, KEY_TAG, key)
        else:
            earlier = _interrupted_run(client, experiment, key)
    if earlier and earlier.info.status != "FINISHED":
        console.note(f"Resuming the interrupted run {earlier.info.run_id}.")
        if given and run_id != earlier.info.run_id:
            tags[RESUMED_FROM_TAG] = earlier.info.run_id
            client.set_terminated(earlier.info.run_id, "KILLED")
    stored = given or earlier
    tags |= own_tags(stored)
    if stored is None:
        stored = _create(client, experiment, spec.run_name, tags)
    else:
        client.log_batch(stored.info.run_id, tags=[entities.RunTag(key, value) for key, value in tags.items()])
        client.update_run(stored.info.run_id, status="RUNNING", name=spec.run_name)
    run = Run(client, stored.info.run_id, earlier)
    run.stored = stored
    left_running.discard(run.id)
    return run


def _finish(run: Run) -> None:
    run.flush()
    if ERROR_TAG in run.stored.data.tags:
        with contextlib.suppress(MlflowException):
            run.client.delete_tag(run.id, ERROR_TAG)
    run.client.set_terminated(run.id)


def _abandon(run: Run, error: BaseException) -> None:
    """Whoever interrupts does not want to wait for the store, and an outage has been waited for already."""
    failed = isinstance(error, Exception)
    left_running.add(run.id)
    waits = failed and not isinstance(error, OutageError)
    with (
        contextlib.nullcontext() if waits else uninterrupted(),
        patience(outage_seconds() if waits else 0),
        brief_timeout(),
        contextlib.suppress(OutageError, *STORE_ERRORS),
    ):
        run.client.set_terminated(run.id, "FAILED" if failed else "KILLED")
        left_running.discard(run.id)
        if failed:
            run.client.set_tag(run.id, ERROR_TAG, redact(str(error))[:1000])
        run.flush()


@contextlib.contextmanager
def open_run(spec: RunSpec, resume_inputs: Sequence[str] | None = None, *, reopens: bool = False) -> Iterator[Run]:
    """The run for `spec`, with its parameters logged. It always ends: FINISHED, FAILED or KILLED.

    `resume_inputs` are digests of the model and data. With them, an interrupted run of the same
    parameters and inputs is taken up again, and `Run.download_checkpoint` finds its work.
    With `reopens`, so is a finished one.
    """
    client, run = connect(), None
    try:
        with store_errors(), room_reserved(client.tracking_uri), patience(outage_seconds()):
            with uninterrupted():
                run = _start(client, spec, resume_inputs, reopens)
            settings = spec.as_text()
            run.log_params({name: settings[name] for name in settings if name not in ("experiment", "run_name")})
            yield run
            _finish(run)
    except BaseException as error:
        if run:
            _abandon(run, error)
        raise
    run.discard_checkpoints()
