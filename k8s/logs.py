"""`k8s logs`."""

from collections.abc import Iterator

from cutplane.errors import CutplaneError, InputError
from cutplane.k8s import names
from cutplane.k8s.client import Cluster
from cutplane.k8s.jobs import has_ended, latest_pods, stage_of
from cutplane.k8s.status import require_jobs


def read_log(cluster: Cluster, name: str, task: str | None, *, follow: bool) -> Iterator[bytes]:
    """Of the latest attempt of STAGE/INDEX. By default, of the pod that prints the result."""
    jobs = {stage_of(job): job for job in require_jobs(cluster, name)}
    has_merged = names.MERGE in jobs and has_ended(jobs[names.MERGE])
    stage, _, index = (task or (names.MERGE if has_merged else list(jobs)[-1])).partition("/")
    index = index or "0"
    if stage not in jobs or not index.isdecimal() or int(index) >= jobs[stage]["spec"]["completions"]:
        last = {stage: job["spec"]["completions"] - 1 for stage, job in jobs.items()}
        choices = ", ".join(f"{stage}/0 to {stage}/{index}" if index else stage for stage, index in last.items())
        raise InputError(f"{name} has no task {task}. It has {choices}.")
    pod = latest_pods(jobs[stage], cluster.pods(name)).get(int(index))
    if pod is None or pod["status"]["phase"] == "Pending":
        raise CutplaneError(f"{stage}/{index} has no log. `cutplane k8s status {name}` tells if it has started.")
    yield from cluster.log(pod["metadata"]["name"], follow=follow)
