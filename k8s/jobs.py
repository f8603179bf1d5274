"""Reading Jobs and pods."""

from collections.abc import Iterable
from typing import Any

from cutplane.k8s import names

Object = dict[str, Any]


def stage_of(item: Object) -> str:
    return str(item["metadata"]["labels"][names.STAGE_LABEL])


def condition(item: Object, kind: str, status: str = "True") -> Object | None:
    conditions = item["status"].get("conditions", ())
    return next((one for one in conditions if (one["type"], one["status"]) == (kind, status)), None)


def has_ended(job: Object) -> bool:
    """Kubernetes sets these conditions only once the Job's last pod has stopped."""
    return bool(condition(job, "Complete") or condition(job, "Failed"))


def is_held(job: Object) -> bool:
    """Whether it waits for the conductor, as opposed to Kueue."""
    return bool(job["spec"].get("suspend")) and names.QUEUE_LABEL not in job["metadata"]["labels"]


def indexes(job: Object, field: str) -> set[int]:
    """From a list in its status such as `1,3-5`."""
    spans = (span.split("-") for span in job["status"].get(field, "").split(",") if span)
    return {index for span in spans for index in range(int(span[0]), int(span[-1]) + 1)}


def latest_pods(job: Object, pods: Iterable[Object]) -> dict[int, Object]:
    """The latest attempt of each of the Job's indexes. `pods` are oldest first."""
    own = (pod for pod in pods if stage_of(pod) == stage_of(job))
    return {int(pod["metadata"]["annotations"][names.INDEX_ANNOTATION]): pod for pod in own}


def container_state(pod: Object, kind: str) -> Object:
    """`waiting`, `running` or `terminated`, or empty if its container is not so."""
    return next((dict(one["state"].get(kind, {})) for one in pod["status"].get("containerStatuses", ())), {})
