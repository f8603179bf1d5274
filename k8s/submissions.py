"""`k8s submit` and `k8s cancel`."""

import json
import os
import time

from cutplane import console
from cutplane.errors import CutplaneError, InputError
from cutplane.k8s import names
from cutplane.k8s.client import Cluster
from cutplane.k8s.jobs import Object
from cutplane.k8s.manifests import GRACE_SECONDS, render
from cutplane.k8s.status import FAILED, FINISHED, FORMAT_VERSION, require_jobs, state_of
from cutplane.k8s.work import Work
from cutplane.result import Result
from cutplane.specs.cluster import ClusterSpec
from cutplane.tracking.outages import is_server
from cutplane.tracking.submissions import SubmissionRuns


def _remove(cluster: Cluster, name: str) -> None:
    for job in reversed(cluster.jobs(name)):
        cluster.delete_job(job["metadata"]["name"])
    deadline = time.monotonic() + 2 * GRACE_SECONDS
    while cluster.jobs(name):
        if time.monotonic() > deadline:
            raise CutplaneError(f"Pods of {name} have not stopped, perhaps as their node is lost. Try again later.")
        time.sleep(0.5)
    cluster.delete_config_map(name)


def stored_work(config_map: Object) -> Object:
    """As plain data, which any version of cutplane can read."""
    return dict(json.loads(config_map["data"][names.WORK_FILE]))


def _settings_digest(config_map: Object) -> str:
    return str(config_map["metadata"]["annotations"][names.SETTINGS_ANNOTATION])


def standing(cluster: Cluster, work: Work, settings: ClusterSpec) -> Object | None:
    """The ConfigMap of an earlier submission of this work that has not failed. All else is checked for `submit`."""
    manifests, jobs = render(work, settings), cluster.jobs(work.name)
    if work.has_conductor:
        cluster.require_conductor_account()
    for manifest in manifests:
        cluster.create(manifest, dry_run=True)
    # With Jobs missing, the last submit was cut short.
    state = state_of(jobs) if len(jobs) == len(manifests) - 1 else FAILED
    if state == FAILED or any("deletionTimestamp" in job["metadata"] for job in jobs):
        return None
    earlier = cluster.config_map(work.name)
    if earlier and state != FINISHED and _settings_digest(earlier) != _settings_digest(manifests[0]):
        raise InputError(
            f"This work is under way with other settings. Run `cutplane k8s cancel {work.name}` first: "
            "finished tasks and checkpoints are kept."
        )
    return earlier


def create(cluster: Cluster, work: Work, settings: ClusterSpec) -> None:
    """In place of whatever is left of an earlier submission."""
    _remove(cluster, work.name)
    for manifest in render(work, settings):
        cluster.create(manifest)


def announcement(cluster: Cluster, work: Work, *, is_new: bool) -> str:
    counts = ", ".join(f"{len(stage.tasks)} {stage.name}" for stage in work.outline)
    outcome = (
        f"Submitted {work.name}: {counts}. It needs nothing more from this computer."
        if is_new
        else f"{work.name} was submitted before, so nothing is repeated. To submit it afresh, cancel it first."
    )
    return f"{outcome}\nFollow it with `cutplane k8s status {work.name} --namespace {cluster.namespace}`."


def submit(cluster: Cluster, work: Work, settings: ClusterSpec) -> Result:
    if is_new := standing(cluster, work, settings) is None:
        create(cluster, work, settings)
    document = {"format_version": FORMAT_VERSION, "name": work.name, "namespace": cluster.namespace, "is_new": is_new}
    return Result(document, announcement(cluster, work, is_new=is_new))


def cancel(cluster: Cluster, name: str) -> Result:
    stored = cluster.config_map(name)
    if stored is None:
        require_jobs(cluster, name)
    console.note("Waiting for its pods to save their work and stop.")
    _remove(cluster, name)
    # A pod ends its own run, unless it never started or was killed outright.
    if stored and is_server(os.environ.get("MLFLOW_TRACKING_URI", "")):
        runs = SubmissionRuns(name, stored_work(stored)["parameters"].get("experiment"))
        for run in runs.running():
            runs.end(run.id)
    document = {"format_version": FORMAT_VERSION, "name": name, "namespace": cluster.namespace}
    return Result(document, f"Removed {name}. Its runs and checkpoints are kept, and submitting it again continues.")
