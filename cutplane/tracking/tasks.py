"""How the tracking store records a study's tasks. It is the only state that they share."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import mlflow
from mlflow import MlflowClient
from mlflow.utils.mlflow_tags import MLFLOW_PARENT_RUN_ID

from cutplane.tracking.lifecycle import TASK_TAG, TASK_TAGS
from cutplane.tracking.outages import OUTAGE_VARIABLE, outage_seconds
from cutplane.tracking.search import Record, Store

# The ids of the runs whose models a task measured. If one is deleted and trained again, the task is due again.
MODELS_TAG = "cutplane.task_models"
STUDY_TAG = "cutplane.study."


@dataclass(frozen=True)
class StudyRun:
    """Where a study's tasks log. A task that an earlier study ran stays the child of that one.

    `run_id` is None for a task that has no study, or that starts before its study's run does.
    """

    name: str
    experiment: str
    run_id: str | None


def task_environment(study: StudyRun) -> dict[str, str]:
    """What points another process at the study's store and experiment. The URI may hold credentials."""
    return {
        "MLFLOW_TRACKING_URI": mlflow.get_tracking_uri(),
        "MLFLOW_EXPERIMENT_ID": study.experiment,
        OUTAGE_VARIABLE: f"{outage_seconds():f}",
    }


class TaskRuns:
    """The finished runs of an experiment's tasks: all of them, or those with `key`."""

    def __init__(self, experiment: str, key: str = "%") -> None:
        records = Store().find([experiment], f"tags.`{TASK_TAG}` LIKE '{key}'")
        # Two hosts may have run one task at once. The first to finish counts, so the choice never changes.
        records.sort(key=lambda run: run.end_time, reverse=True)
        self._runs = {(run.tags[TASK_TAG], run.tags[MODELS_TAG]): run for run in records}

    def get(self, key: str, model_runs: Sequence[str] = ()) -> Record | None:
        return self._runs.get((key, _joined(model_runs)))


def _joined(model_runs: Sequence[str]) -> str:
    return ",".join(model_runs) or "none"


@contextmanager
def as_task(study: StudyRun, key: str, model_runs: Sequence[str]) -> Iterator[None]:
    """The run that is opened inside is this task's."""
    parent = {MLFLOW_PARENT_RUN_ID: study.run_id} if study.run_id else {}
    token = TASK_TAGS.set({TASK_TAG: key, MODELS_TAG: _joined(model_runs), **parent})
    try:
        yield
    finally:
        TASK_TAGS.reset(token)


def mark_members(client: MlflowClient, study: StudyRun, scale: str | None, runs: Sequence[Record]) -> None:
    """So that the MLflow UI can filter for a study's runs, shared ones included, and nests those with no parent."""
    tag, value = STUDY_TAG + study.name, scale or "default"
    for run in runs:
        if run.tags.get(tag) != value:
            client.set_tag(run.id, tag, value)
        if MLFLOW_PARENT_RUN_ID not in run.tags:
            client.set_tag(run.id, MLFLOW_PARENT_RUN_ID, study.run_id)
