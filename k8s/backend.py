"""The plugin behind `mlflow run . -e NAME -b cutplane-k8s`."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from mlflow.exceptions import ExecutionException
from mlflow.projects.backend import AbstractBackend
from mlflow.projects.submitted_run import SubmittedRun
from mlflow.projects.utils import fetch_and_validate_project, get_or_create_run

from cutplane import console
from cutplane.errors import CutplaneError, InputError
from cutplane.k8s import status, submissions
from cutplane.k8s.client import Cluster
from cutplane.k8s.settings import read_settings
from cutplane.k8s.work import make_work
from cutplane.specs import RunSpec
from cutplane.studies.task import SPEC_TYPES
from cutplane.tracking.outages import is_server
from cutplane.tracking.owners import SUBMISSION_TAG
from cutplane.tracking.store import connect, store_errors, where_to_see

ADDED_BY_MLFLOW = ("ENV_MANAGER", "SYNCHRONOUS", "DOCKER_ARGS", "STORAGE_DIR", "build_image", "docker_auth")
RUN_STATES = {status.WAITING: "SCHEDULED", status.RUNNING: "RUNNING", status.FINISHED: "FINISHED"}


class SubmittedJobs(SubmittedRun):
    def __init__(self, cluster: Cluster, name: str, run_id: str) -> None:
        self.cluster, self.name, self._run_id = cluster, name, run_id

    @property
    def run_id(self) -> str:
        return self._run_id

    def wait(self) -> bool:
        ended = status.wait(self.cluster, self.name)
        console.note(str(ended))
        return bool(ended["state"] == status.FINISHED)

    def get_status(self) -> str:
        return RUN_STATES.get(status.state_of(status.require_jobs(self.cluster, self.name)), "FAILED")

    def cancel(self) -> None:
        submissions.cancel(self.cluster, self.name)


def _spec(entry_point: str, parameters: Mapping[str, Any], experiment: str) -> RunSpec:
    if entry_point not in SPEC_TYPES:
        raise InputError(f"Give -e one of {', '.join(SPEC_TYPES)}.")
    if unknown := parameters.keys() - {field.name for field in SPEC_TYPES[entry_point].fields()}:
        raise InputError(f"{entry_point} has no parameter {unknown.pop()}. docs/parameters.md lists them.")
    return SPEC_TYPES[entry_point](**{**parameters, "experiment": experiment})


class KubernetesBackend(AbstractBackend):
    """The code that runs is the image's. The project's folder only names the run's source."""

    def run(
        self,
        project_uri: str,
        entry_point: str,
        params: Mapping[str, Any] | None,
        version: str | None,
        backend_config: Mapping[str, Any],
        tracking_uri: str,
        experiment_id: str,
    ) -> SubmittedJobs:
        params = params or {}
        try:
            if not is_server(tracking_uri):
                raise InputError("Pods cannot log to a local store. Set MLFLOW_TRACKING_URI to the tracking server.")
            given = {key: value for key, value in backend_config.items() if key not in ADDED_BY_MLFLOW}
            settings, client = read_settings(None, given), connect()
            with store_errors():
                spec = _spec(entry_point, params, client.get_experiment(experiment_id).name)
                # The run is made only once the work is known to be new and acceptable.
                work = dataclasses.replace(make_work(spec, settings), run_id="")
                cluster = Cluster(settings.namespace)
                if earlier := submissions.standing(cluster, work, settings):
                    run_id = submissions.stored_work(earlier)["run_id"]
                else:
                    folder = fetch_and_validate_project(project_uri, version, entry_point, params)
                    run = get_or_create_run(None, project_uri, experiment_id, folder, version, entry_point, params)
                    run_id = run.info.run_id
                    client.set_tag(run_id, SUBMISSION_TAG, work.name)
                    try:
                        submissions.create(cluster, dataclasses.replace(work, run_id=run_id), settings)
                    except BaseException:
                        client.set_terminated(run_id, "FAILED")
                        raise
        except CutplaneError as error:
            # The one kind of error that `mlflow run` prints without a traceback.
            raise ExecutionException(str(error)) from None
        console.note(submissions.announcement(cluster, work, is_new=not earlier))
        console.note(where_to_see(experiment_id, run_id))
        return SubmittedJobs(cluster, work.name, run_id)
