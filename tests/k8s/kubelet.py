"""Stands in the kubelet's place: runs each scheduled pod's own command as a process, and reports how it went.

There is no container. Mount paths in the command and the variables are rewritten to folders of this host.
"""

import base64
import os
import re
import signal
import subprocess
import sys
import threading
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

from tracking_stack import LOOPBACK

GPU = "nvidia.com/gpu"
IMAGES = ("cutplane:gpu",)
REQUIRE_GPU = "CUTPLANE_REQUIRE_GPU"


class CannotStart(Exception):
    """With the reason and the message that a kubelet gives."""


@dataclass
class Container:
    pod: dict
    log: Path
    process: subprocess.Popen | None = None
    deadline: float | None = None
    reason: str | None = None
    is_deaf: bool = False

    @property
    def name(self):
        return self.pod["metadata"]["name"]

    @property
    def stage(self):
        return self.pod["metadata"]["labels"]["cutplane/stage"]

    @property
    def index(self):
        return int(self.pod["metadata"]["annotations"]["batch.kubernetes.io/job-completion-index"])

    def kill(self, reason="Error"):
        self.reason = reason
        self.process.kill()


def _now():
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _gpus(pod):
    return int(pod["spec"]["containers"][0]["resources"]["limits"].get(GPU, 0))


class Kubelet:
    """`services` are addresses by URL in the cluster. `gpu_holders` are the stages of the pods with a GPU, over time.

    This host has no GPU, so pods run without the variable that demands one, unless `keeps_gpu_guard`.
    With `pretends`, pods succeed at once without running.
    """

    def __init__(self, plane, namespace, folder):
        self.plane, self.node, self.folder = plane, namespace, folder
        self.prefix = f"/api/v1/namespaces/{namespace}"
        self.services, self.containers, self.gpu_holders = {}, [], []
        self.keeps_gpu_guard = self.pretends = False
        self._running, self._error, self._stop = {}, None, threading.Event()

    def __enter__(self):
        folder = self.folder

        class Logs(BaseHTTPRequestHandler):
            def do_GET(self):
                self.send_response(200)
                self.end_headers()
                self.wfile.write((folder / urlsplit(self.path).path.split("/")[3] / "log").read_bytes())

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer((LOOPBACK, 0), Logs)
        self._server.socket = self.plane.server_context().wrap_socket(self._server.socket, server_side=True)
        room = {"cpu": "10000", "memory": "100Ti", "pods": "1000", GPU: "500"}
        status = {
            "capacity": room,
            "allocatable": room,
            "conditions": [{"type": "Ready", "status": "True"}],
            "addresses": [{"type": "InternalIP", "address": LOOPBACK}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": self._server.server_port}},
        }
        self.plane.api("POST", "/api/v1/nodes", {"metadata": {"name": self.node}, "status": status})
        self.change_node(spec={"taints": None})
        self._threads = [threading.Thread(target=target) for target in (self._server.serve_forever, self._loop)]
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._server.shutdown()
        for thread in self._threads:
            thread.join()
        self._server.server_close()
        for container in filter(lambda container: container.process, self.containers):
            container.process.kill()
            container.process.wait()
        self.plane.api("DELETE", f"/api/v1/nodes/{self.node}")
        assert self._error is None

    def change_node(self, **changes):
        self.plane.api("PATCH", f"/api/v1/nodes/{self.node}", changes)

    def running(self, stage):
        assert self._error is None
        return [container for container in list(self._running.values()) if container.stage == stage]

    def evict(self, container, **options):
        body = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": container.name}}
        self.plane.api("POST", f"{self.prefix}/pods/{container.name}/eviction", body | {"deleteOptions": options})

    def _mounts(self, pod, home):
        """Folders of this host, by mount path."""
        volumes, mounts = {volume["name"]: volume for volume in pod["spec"]["volumes"]}, {}
        for mount in pod["spec"]["containers"][0]["volumeMounts"]:
            volume, folder = volumes[mount["name"]], home / mount["name"]
            folder.mkdir(parents=True, exist_ok=True)
            if source := volume.get("configMap"):
                for name, text in self.plane.api("GET", f"{self.prefix}/configmaps/{source['name']}")["data"].items():
                    (folder / name).write_text(text)
            elif source := volume.get("persistentVolumeClaim"):
                claim = self.plane.api("GET", f"{self.prefix}/persistentvolumeclaims/{source['claimName']}")
                stored = self.plane.api("GET", f"/api/v1/persistentvolumes/{claim['spec']['volumeName']}")
                folder = Path(stored["spec"]["hostPath"]["path"])
            mounts[mount["mountPath"]] = folder
        return mounts

    def _variables(self, container):
        spec, variables = container.pod["spec"]["containers"][0], {}
        for name in (source["secretRef"]["name"] for source in spec.get("envFrom", ())):
            if (secret := self.plane.api("GET", f"{self.prefix}/secrets/{name}")) is None:
                raise CannotStart("CreateContainerConfigError", f'secret "{name}" not found')
            variables |= {key: base64.b64decode(value).decode() for key, value in secret["data"].items()}
        for variable in spec["env"]:
            if "valueFrom" in variable:
                kind, key = re.fullmatch(
                    r"metadata\.(\w+)\['(.+)'\]", variable["valueFrom"]["fieldRef"]["fieldPath"]
                ).groups()
                variables[variable["name"]] = container.pod["metadata"][kind][key]
            else:
                variables[variable["name"]] = variable.get("value", "").replace("$$", "$")
        if not self.keeps_gpu_guard:
            variables.pop(REQUIRE_GPU, None)
        return variables

    def _credentials(self, container):
        """The pod's own service account, as a kubeconfig, since a token cannot be mounted where clients look for it."""
        if not any("projected" in volume for volume in container.pod["spec"]["volumes"]):
            return container.log.parent / "no-credentials"
        account = container.pod["spec"]["serviceAccountName"]
        token = self.plane.api("POST", f"{self.prefix}/serviceaccounts/{account}/token", {"spec": {}})
        return self.plane.kubeconfig(container.name, token["status"]["token"], container.pod["metadata"]["namespace"])

    def _spawn(self, container):
        spec = container.pod["spec"]["containers"][0]
        if spec["image"] not in IMAGES:
            raise CannotStart("ImagePullBackOff", f'Back-off pulling image "{spec["image"]}"')
        variables, mounts = self._variables(container), self._mounts(container.pod, container.log.parent)

        def here(text):
            mount = max((path for path in mounts if Path(text).is_relative_to(path)), key=len, default=None)
            return str(mounts[mount] / Path(text).relative_to(mount)) if mount else self.services.get(text, text)

        environment = {name: here(value) for name, value in variables.items()}
        environment |= {"PATH": str(Path(sys.executable).parent), "TMPDIR": here("/tmp")}
        # These belong to the host: they choose NumPy's kernels, and so the last digits of a result.
        environment |= {name: value for name, value in os.environ.items() if name.startswith("OPENBLAS_")}
        environment |= {"KUBECONFIG": str(self._credentials(container))}
        with container.log.open("w") as log:
            command, folder = [here(word) for word in spec["command"]], here(spec["workingDir"])
            container.process = subprocess.Popen(command, env=environment, cwd=folder, stdout=log, stderr=log)

    def _report(self, container, phase, **state):
        spec, is_ready = container.pod["spec"]["containers"][0], phase == "Running"
        one = {"name": spec["name"], "image": spec["image"], "imageID": "", "restartCount": 0, "ready": is_ready}
        status = {"phase": phase, "conditions": [{"type": "Ready", "status": str(is_ready)}]}
        status["containerStatuses"] = [one | {"state": state}]
        self.plane.api("PATCH", f"{self.prefix}/pods/{container.name}/status", {"status": status})

    def _end(self, container, code):
        ended = {
            "exitCode": code,
            "reason": container.reason or ("Error" if code else "Completed"),
            "finishedAt": _now(),
        }
        if code and container.process:
            ended["message"] = container.log.read_bytes()[-2048:].decode(errors="replace")
        self._report(container, "Failed" if code else "Succeeded", terminated=ended)
        if "deletionTimestamp" in container.pod["metadata"]:
            self.plane.api("DELETE", f"{self.prefix}/pods/{container.name}", gracePeriodSeconds=0)

    def _start(self, pod):
        container = Container(pod, self.folder / pod["metadata"]["name"] / "log")
        if "deletionTimestamp" in pod["metadata"]:
            return self._end(container, 137)
        if self.pretends:
            self.containers.append(container)
            return self._end(container, 0)
        try:
            self._spawn(container)
        except CannotStart as refusal:
            waiting = dict(zip(("reason", "message"), refusal.args, strict=True))
            return self._report(container, "Pending", waiting=waiting)
        self.containers.append(container)
        self._running[container.name] = container
        return self._report(container, "Running", running={"startedAt": _now()})

    def _watch(self, container):
        if (code := container.process.poll()) is not None:
            self._end(container, code if code >= 0 else 128 - code)
            del self._running[container.name]
        elif container.deadline and time.monotonic() > container.deadline:
            container.kill()
        elif not container.deadline and "deletionTimestamp" in container.pod["metadata"]:
            container.deadline = time.monotonic() + container.pod["metadata"]["deletionGracePeriodSeconds"]
            container.process.terminate()
            # A test may have paused it, to catch it at a certain point.
            if not container.is_deaf:
                container.process.send_signal(signal.SIGCONT)

    def _loop(self):
        selector = f"spec.nodeName={self.node},status.phase!=Succeeded,status.phase!=Failed"
        try:
            while not self._stop.wait(0.2):
                # A pod stays in this list until the loop ends it, so no moment's holders are missed.
                pods = self.plane.api("GET", f"{self.prefix}/pods", fieldSelector=selector)["items"]
                self.gpu_holders.append([pod["metadata"]["labels"]["cutplane/stage"] for pod in pods if _gpus(pod)])
                for pod in pods:
                    if container := self._running.get(pod["metadata"]["name"]):
                        container.pod = pod
                        self._watch(container)
                    else:
                        self._start(pod)
        except Exception as error:
            self._error = error
            raise
