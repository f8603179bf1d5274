"""Whose a run is, and whether its owner is still at work."""

import contextlib
import os
import socket

import psutil
from mlflow import MlflowClient, entities

PROCESS_TAG = "cutplane.process"
# A submission to a cluster owns its runs, whichever of its pods is at work on them.
SUBMISSION_TAG = "cutplane.submission"
SUBMISSION_VARIABLE = "CUTPLANE_SUBMISSION"

# Runs that this process gave up but could not end. In a notebook, it lives on to take them up again.
left_running: set[str] = set()


def _process_name(pid: int) -> str:
    return f"{socket.gethostname()} {psutil.Process(pid).create_time():.0f} {pid}"


def own_tags(earlier: entities.Run | None) -> dict[str, str]:
    """The tags that make a run ours. `earlier` is the run, if it exists already."""
    submission = os.environ.get(SUBMISSION_VARIABLE, "")
    is_needed = submission or (earlier and SUBMISSION_TAG in earlier.data.tags)
    return {PROCESS_TAG: _process_name(os.getpid())} | ({SUBMISSION_TAG: submission} if is_needed else {})


def is_alive(run: entities.Run) -> bool:
    """Only processes on this host can be seen. Elsewhere, the same job starting again implies the first died."""
    if run.info.status != "RUNNING":
        return False
    if run.data.tags.get(SUBMISSION_TAG, "") not in ("", os.environ.get(SUBMISSION_VARIABLE)):
        return True
    if run.info.run_id in left_running:
        return False
    name = run.data.tags[PROCESS_TAG]
    pid = int(name.rpartition(" ")[2])
    with contextlib.suppress(psutil.Error):
        return bool(_process_name(pid) == name and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE)
    return False


def close_abandoned_runs(client: MlflowClient, experiment: str) -> None:
    """A process on this host that was killed outright could not end its run."""
    query = f"attributes.status = 'RUNNING' AND tags.`{PROCESS_TAG}` LIKE '{socket.gethostname()} %'"
    for run in client.search_runs([experiment], query):
        if not (run.data.tags.get(SUBMISSION_TAG) or is_alive(run)):
            client.set_terminated(run.info.run_id, "KILLED")
