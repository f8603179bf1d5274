"""Why a pod waits or has failed, in words, with the remedy."""

import re
from collections.abc import Mapping

from cutplane.errors import InputError
from cutplane.k8s import names
from cutplane.k8s.jobs import Object, condition, container_state
from cutplane.options import INTERRUPTED

POD_GONE = "It failed, and Kubernetes has since removed its pod."
# By what the scheduler says of each node.
OBSTACLES = {
    r"no nodes available": "The cluster has no nodes.",
    r"Insufficient ([\w.-]+/[\w.-]*\w)": "{nodes} lack a free GPU ({0}). It starts when one is free. If the cluster "
    "has none of that name, set --gpu-resource, or --gpus 0.",
    r"Insufficient (cpu|memory)": "{nodes} have too little {0} free. Wait, or lower --{0}.",
    r"node affinity/selector": "{nodes} lack the labels of --node-selector.",
    r"untolerated taint": "{nodes} have a taint that --tolerations does not list.",
    r'persistentvolumeclaim "(.+?)" not found': "There is no volume claim {0}. Create it, or correct the setting.",
    r"unbound immediate PersistentVolumeClaims": "A volume claim has no volume yet.",
}
BAD_IMAGE = "The image cannot be pulled. Push it where the nodes can reach it, and check --image and --pull-secrets."
WAITING = {
    "ErrImagePull": BAD_IMAGE,
    "ImagePullBackOff": BAD_IMAGE,
    "InvalidImageName": BAD_IMAGE,
    "CreateContainerConfigError": "The container cannot be set up. Check that --tracking-secret and --env-secrets "
    "exist, and that the image is cutplane's.",
}


def _quoting(words: str, message: str) -> str:
    return f"{words} Kubernetes says: {' '.join(message.split())}" if message else words


def why_no_pods(event: Object) -> str:
    message = event["message"].removeprefix("(combined from similar events): ").removeprefix("Error creating: ")
    remedy = f" {names.INSTALL_ACCESS}" * (names.CONDUCTOR_ACCOUNT in message)
    remedy += " It starts when the namespace's quota has room." * ("exceeded quota" in message)
    return _quoting(f"Its pods cannot be created.{remedy}", message)


def why_waiting(pod: Object, events: Mapping[str, Object]) -> str | None:
    """None if it is only starting. `events` are warnings by uid."""
    if unscheduled := condition(pod, "PodScheduled", "False"):
        # The rest tells why pre-emption would not help.
        message = re.split(r" no new claims| preemption:", unscheduled.get("message", ""))[0]
        found = [(words, match) for pattern, words in OBSTACLES.items() for match in re.finditer(pattern, message)]
        nodes = "All nodes" if len(found) == 1 and ", " not in message else "Some nodes"
        reasons = (words.format(*match.groups(), nodes=nodes) for words, match in found)
        return _quoting(" ".join(["It cannot be scheduled.", *reasons]), message)
    waiting = container_state(pod, "waiting")
    if words := WAITING.get(waiting.get("reason", "")):
        return _quoting(words, waiting.get("message", ""))
    if (event := events.get(pod["metadata"]["uid"])) and event["reason"] in ("FailedMount", "FailedAttachVolume"):
        words = "A volume cannot be mounted. Pods on several nodes need a ReadOnlyMany or ReadWriteMany claim."
        return _quoting(words, event["message"])
    return None


def why_stalled(last_line: str) -> str | None:
    """Of a running pod, from its log."""
    if away := re.search(r"The tracking store \S+ does not answer.*", last_line):
        return f"{away[0]} If the server is up, check --tracking-uri."
    return None


def why_failed(pod: Object) -> str:
    ended = container_state(pod, "terminated")
    code, log = ended.get("exitCode"), ended.get("message", "")
    if disruption := condition(pod, "DisruptionTarget"):
        return _quoting("It was pre-empted or evicted, which costs no retry.", disruption.get("message", ""))
    if ended.get("reason") == "OOMKilled":
        limit = pod["spec"]["containers"][0]["resources"]["limits"]["memory"]
        return f"It ran out of its {limit} of memory. Raise --memory."
    if code == INTERRUPTED:
        return "It was told to stop, which costs no retry."
    if code is None or ended.get("reason") in ("StartError", "ContainerCannotRun"):
        return _quoting("Its container did not start.", log or pod["status"].get("message", ""))
    # The message is the end of the log, where our own errors start a line.
    if own := re.split(r"(?m)^Error: ", log)[1:]:
        return " ".join(own[-1].split())
    cause = "It was killed, perhaps for lack of memory." if code == 137 else f"It ended with code {code}."
    return " Its last words: ".join([cause, *log.strip().splitlines()[-1:]])


def is_final(pod: Object) -> bool:
    """Whether it failed in a way that is never retried."""
    return container_state(pod, "terminated").get("exitCode") == InputError.exit_code
