import json
import os
import secrets
import subprocess
import sys
from pathlib import Path

import pytest
from control_plane import control_plane, until
from kubelet import Kubelet
from mlflow import MlflowClient
from tracking_stack import tracking_stack

ACCESS = Path(__file__).parents[2] / "k8s" / "access"
SERVICE = "http://cutplane-mlflow:5000"


@pytest.fixture(autouse=True)
def no_cluster(monkeypatch, tmp_path):
    """No test may find this machine's own cluster or settings."""
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "absent"))
    for name in ("KUBERNETES_SERVICE_HOST", "CUTPLANE_K8S_SETTINGS", "MLFLOW_EXPERIMENT_NAME", "MLFLOW_EXPERIMENT_ID"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def plane(tmp_path_factory):
    with control_plane(tmp_path_factory.mktemp("plane")) as started:
        yield started


@pytest.fixture(scope="session")
def server(plane):
    with tracking_stack() as started:
        yield started


class Lab:
    """A namespace that enforces Pod Security `restricted`, with one node, as a user of the submitter's role has it."""

    def __init__(self, plane, kubelet):
        self.plane, self.kubelet, self.namespace = plane, kubelet, kubelet.node
        self.config = plane.kubeconfig(self.namespace, plane.tokens["submitter"], self.namespace)
        self.outputs = []

    def admin(self, *arguments, **options):
        return self.plane.kubectl("--namespace", self.namespace, *arguments, **options)

    def get(self, kind):
        return json.loads(self.admin("get", kind, "--output=json").stdout)["items"]

    def run(self, *command, code=0, **variables):
        environment = os.environ | variables
        done = subprocess.run(
            [sys.executable, "-m", *map(str, command)], capture_output=True, text=True, env=environment
        )
        self.outputs += [done.stdout, done.stderr]
        assert "Traceback" not in done.stderr
        assert done.returncode == code, done.stdout + done.stderr
        return done

    def k8s(self, *arguments, code=0, **variables):
        done = self.run("cutplane", "k8s", *arguments, code=code, **variables)
        return json.loads(done.stdout) if "--json" in arguments else done.stderr if code == 2 else done.stdout

    def apply(self, manifests, *options):
        arguments = "apply", "--warnings-as-errors", "--filename=-", *options
        return self.plane.kubectl(*arguments, text=manifests, config=self.config).stdout

    def add_volume(self, name, folder):
        shared = {"accessModes": ["ReadOnlyMany"], "storageClassName": ""}
        volume = shared | {"capacity": {"storage": "1Gi"}, "hostPath": {"path": str(folder)}}
        claim = shared | {"resources": {"requests": {"storage": "1Gi"}}, "volumeName": self.namespace}
        claims = f"/api/v1/namespaces/{self.namespace}/persistentvolumeclaims"
        self.plane.api("POST", "/api/v1/persistentvolumes", {"metadata": {"name": self.namespace}, "spec": volume})
        self.plane.api("POST", claims, {"metadata": {"name": name}, "spec": claim})
        until(lambda: self.plane.api("GET", f"{claims}/{name}")["status"]["phase"] == "Bound")

    def logs(self):
        return "\n".join(container.log.read_text() for container in self.kubelet.containers)


@pytest.fixture
def lab(plane, tmp_path, monkeypatch, no_cluster):
    namespace = f"lab-{secrets.token_hex(4)}"
    labels = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")}
    plane.api("POST", "/api/v1/namespaces", {"metadata": {"name": namespace, "labels": labels}})
    with Kubelet(plane, namespace, tmp_path / "pods") as kubelet:
        made = Lab(plane, kubelet)
        made.admin("apply", "--kustomize", ACCESS)
        made.admin("create", "rolebinding", "submitter", "--role=cutplane-submitter", "--user=submitter")
        until(lambda: plane.api("GET", f"/api/v1/namespaces/{namespace}/serviceaccounts/default"))
        monkeypatch.setenv("KUBECONFIG", str(made.config))
        yield made
        # Its unfinished pods would otherwise land on the next test's node.
        made.admin("delete", "jobs,pods", "--all", "--wait=false")


@pytest.fixture
def tracking(lab, server, monkeypatch):
    """A client of the authenticated server, in a new experiment, which the lab's commands and pods use too."""
    login = {name: value for name, value in server.environment.items() if name != "MLFLOW_TRACKING_URI"}
    secret = {"metadata": {"name": "cutplane-tracking"}, "stringData": login}
    lab.plane.api("POST", f"/api/v1/namespaces/{lab.namespace}/secrets", secret)
    lab.kubelet.services[SERVICE] = server.uri
    for name, value in (server.environment | {"MLFLOW_EXPERIMENT_NAME": lab.namespace}).items():
        monkeypatch.setenv(name, value)
    client = MlflowClient(server.uri)
    experiment = client.create_experiment(lab.namespace)
    client.runs = lambda query="": client.search_runs([experiment], query, order_by=["start_time ASC"])
    return client
