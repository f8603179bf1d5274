"""One namespace of a cluster. Objects are the API's own JSON, and failures are cutplane's errors."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from kubernetes import client, config
from urllib3 import Retry
from urllib3.exceptions import HTTPError

from cutplane.errors import CutplaneError, InputError, reading
from cutplane.k8s import names
from cutplane.k8s.jobs import Object

TIMEOUT_SECONDS = (10, 60)
POD_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
PAGE_SIZE = 500


class NotFoundError(InputError):
    pass


class ExistsError(InputError):
    pass


def _configuration() -> tuple[client.Configuration, str]:
    """And the default namespace. Like kubectl, a pod without a kubeconfig uses its service account."""
    found, path = client.Configuration(), os.environ.get("KUBECONFIG") or Path("~/.kube/config").expanduser()
    with reading(f"the kubeconfig {path}", "Set KUBECONFIG so that `kubectl get jobs` works."):
        if isinstance(path, Path) and not path.exists() and "KUBERNETES_SERVICE_HOST" in os.environ:
            config.load_incluster_config(found)
            return found, POD_NAMESPACE.read_text().strip()
        config.load_kube_config(str(path), client_configuration=found)
        return found, config.list_kube_config_contexts(str(path))[1]["context"].get("namespace", "default")


def _refusal(error: client.ApiException) -> CutplaneError:
    cause = error.reason
    with suppress(TypeError, ValueError, KeyError):
        cause = json.loads(error.body or "")["message"]
    remedy = " Log in again." * (error.status == 401) + f" {names.INSTALL_ACCESS}" * (" cannot " in cause)
    is_passing = error.status == 429 or not 400 <= error.status < 500
    kind = CutplaneError if is_passing else {404: NotFoundError, 409: ExistsError}.get(error.status, InputError)
    return kind(f"Kubernetes refused: {cause.rstrip('.')}.{remedy}")


class Cluster:
    def __init__(self, namespace: str | None = None) -> None:
        configuration, default = _configuration()
        configuration.retries = Retry(2, backoff_factor=0.2)
        self.host, self.namespace = configuration.host, namespace or default
        self._api = client.ApiClient(configuration)
        self._batch, self._core = client.BatchV1Api(self._api), client.CoreV1Api(self._api)

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except client.ApiException as error:
            raise _refusal(error) from None
        except HTTPError as error:
            cause = str(getattr(error, "reason", None) or error).rpartition(": ")[2]
            raise CutplaneError(f"Cannot reach Kubernetes at {self.host}: {cause}. Check KUBECONFIG.") from None

    def _call(self, method: Callable[..., Any], **arguments: Any) -> Object:
        with self._errors():
            answer = method(
                namespace=self.namespace, _preload_content=False, _request_timeout=TIMEOUT_SECONDS, **arguments
            )
            return dict(json.loads(answer.data))

    def _list(self, method: Callable[..., Any], **selectors: str) -> list[Object]:
        items: list[Object] = []
        token = None
        while True:
            page = self._call(method, limit=PAGE_SIZE, _continue=token, **selectors)
            items += page["items"]
            if not (token := page["metadata"].get("continue")):
                return items

    def jobs(self, submission: str | None = None) -> list[Object]:
        """Those of one submission or of all, in the order that they run."""
        selector = names.SUBMISSION_LABEL + (f"={submission}" if submission else "")
        jobs = self._list(self._batch.list_namespaced_job, label_selector=selector)
        return sorted(jobs, key=lambda job: int(job["metadata"]["annotations"][names.ORDER_ANNOTATION]))

    def pods(self, submission: str, *, succeeded: bool = True) -> list[Object]:
        """Oldest first."""
        phase = {} if succeeded else {"field_selector": "status.phase!=Succeeded"}
        label = f"{names.SUBMISSION_LABEL}={submission}"
        pods = self._list(self._core.list_namespaced_pod, label_selector=label, **phase)
        return sorted(pods, key=lambda pod: pod["metadata"]["creationTimestamp"])

    def warnings(self) -> dict[str, Object]:
        """The latest warning event of each object, by its uid."""
        events = self._list(self._core.list_namespaced_event, field_selector="type=Warning")
        events.sort(key=lambda event: event.get("lastTimestamp") or event["metadata"]["creationTimestamp"])
        return {event["involvedObject"].get("uid", ""): event for event in events}

    def config_map(self, name: str) -> Object | None:
        """That of a submission, and never another of the name."""
        found = self._list(self._core.list_namespaced_config_map, label_selector=f"{names.SUBMISSION_LABEL}={name}")
        return found[0] if found else None

    def require_conductor_account(self) -> None:
        try:
            self._call(self._core.read_namespaced_service_account, name=names.CONDUCTOR_ACCOUNT)
        except NotFoundError:
            missing = f"The namespace {self.namespace} has no service account {names.CONDUCTOR_ACCOUNT}."
            raise InputError(f"{missing} {names.INSTALL_ACCESS}") from None

    def create(self, manifest: Object, *, dry_run: bool = False) -> None:
        is_job = manifest["kind"] == "Job"
        method = self._batch.create_namespaced_job if is_job else self._core.create_namespaced_config_map
        with suppress(ExistsError):
            self._call(method, body=manifest, dry_run="All" if dry_run else None)

    def patch_job(self, name: str, changes: Object) -> None:
        self._call(self._batch.patch_namespaced_job, name=name, body=changes)

    def delete_job(self, name: str) -> None:
        """The Job stays until its pods are gone, so that a new one of its name cannot overlap them."""
        with suppress(NotFoundError):
            self._call(self._batch.delete_namespaced_job, name=name, propagation_policy="Foreground")

    def delete_config_map(self, name: str) -> None:
        with suppress(NotFoundError):
            self._call(self._core.delete_namespaced_config_map, name=name)

    def log(self, pod: str, **options: Any) -> Iterator[bytes]:
        with self._errors():
            answer: Any = self._core.read_namespaced_pod_log(pod, self.namespace, _preload_content=False, **options)
            yield from answer.stream()

    def last_line(self, pod: str) -> str:
        tail = b"".join(self.log(pod, tail_lines=1, _request_timeout=TIMEOUT_SECONDS))
        return "".join(tail.decode(errors="replace").strip().splitlines()[-1:])


def check_cluster() -> str:
    """For `cutplane doctor`."""
    cluster = Cluster()
    submissions = {job["metadata"]["labels"][names.SUBMISSION_LABEL] for job in cluster.jobs()}
    cluster.require_conductor_account()
    return f"{cluster.host}, namespace {cluster.namespace}, {len(submissions)} submissions"
