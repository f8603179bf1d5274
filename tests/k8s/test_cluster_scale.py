"""The full robustness study and the server's manifests, on a real control plane. No pod really runs."""

import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import yaml
from control_plane import until
from tracking_stack import LOOPBACK

from cutplane.k8s import status
from cutplane.k8s.client import Cluster
from cutplane.k8s.conductor import run_stages
from cutplane.k8s.work import Work

PARALLELISM = 60
SERVER = Path(__file__).parents[2] / "k8s" / "server"


def as_conductor(lab, monkeypatch):
    """A client as a pod makes it, from the files that a kubelet would mount."""
    path = f"/api/v1/namespaces/{lab.namespace}/serviceaccounts/cutplane-conductor/token"
    token = lab.plane.api("POST", path, {"spec": {}})["status"]["token"]
    Path("token").write_text(token)
    Path("namespace").write_text(lab.namespace)
    with monkeypatch.context() as patch:
        patch.setenv("KUBERNETES_SERVICE_HOST", LOOPBACK)
        patch.setenv("KUBERNETES_SERVICE_PORT", str(lab.plane.port))
        patch.setenv("HOME", str(Path.cwd()))
        patch.delenv("KUBECONFIG")
        patch.setattr("kubernetes.config.incluster_config.SERVICE_TOKEN_FILENAME", str(Path("token").absolute()))
        patch.setattr("kubernetes.config.incluster_config.SERVICE_CERT_FILENAME", str(lab.plane.certificate))
        patch.setattr("cutplane.k8s.client.POD_NAMESPACE", Path("namespace"))
        return Cluster()


def apply(lab, *arguments):
    manifests = lab.k8s("render", *arguments)
    lab.apply(manifests)
    return manifests, Work.from_text(next(yaml.safe_load_all(manifests))["data"]["work.json"])


def test_the_165_model_study_never_holds_more_gpus_than_its_parallelism(lab, monkeypatch):
    """The node has 500 GPUs, so only the manifests and the conductor can be what limits them."""
    lab.kubelet.pretends = True
    monkeypatch.setattr(status, "POLL_SECONDS", 0.2)
    _, work = apply(lab, "study", "--study", "robustness", "--scale", "paper", "--parallelism", PARALLELISM)
    assert run_stages(as_conductor(lab, monkeypatch), work.name, work.outline, lambda stage: True) == {}
    ran = [(container.stage, container.index) for container in lab.kubelet.containers if container.stage != "conductor"]
    assert Counter(stage for stage, _ in ran) == {"train": 165, "robustness": 165, "probe": 330}
    assert len(set(ran)) == len(ran)
    assert [stage for stage, _ in ran] == sorted(
        (stage for stage, _ in ran), key=["train", "robustness", "probe"].index
    )
    assert PARALLELISM / 2 < max(map(len, lab.kubelet.gpu_holders)) <= PARALLELISM
    assert max(len(set(stages)) for stages in lab.kubelet.gpu_holders) == 1


def test_a_queued_stage_is_released_by_its_label_and_left_for_kueue_to_start(lab, monkeypatch):
    """Kueue itself is not here. The test starts the labelled Job, as Kueue would on admitting it."""
    lab.kubelet.pretends = True
    _, work = apply(lab, "probe", "--shards", 2, "--queue", "gpus")
    merge = f"/apis/batch/v1/namespaces/{lab.namespace}/jobs/{work.name}-merge"
    assert "kueue.x-k8s.io/queue-name" not in lab.plane.api("GET", merge)["metadata"]["labels"]
    with ThreadPoolExecutor() as pool:
        ended = pool.submit(run_stages, as_conductor(lab, monkeypatch), work.name, work.outline, lambda stage: True)
        until(lambda: ended.done() or "kueue.x-k8s.io/queue-name" in lab.plane.api("GET", merge)["metadata"]["labels"])
        states = [stage["state"] for stage in status.status(Cluster(), work.name)["stages"]]
        lab.plane.api("PATCH", merge, {"spec": {"suspend": False}})
        assert ended.result() == {}
    assert states[:2] == ["finished", "waiting in the queue gpus"]


@pytest.mark.parametrize("variant", ["volume", "s3"])
def test_the_server_passes_pod_security(lab, variant):
    applied = lab.admin("apply", "--kustomize", SERVER / variant, "--dry-run=server", "--warnings-as-errors").stdout
    assert "deployment.apps/cutplane-mlflow created" in applied


def test_every_setting_passes_pod_security_and_is_the_same_applied_or_submitted(lab):
    settings = "--data-volume", "data", "--cache-volume", "cache", "--pull-secrets", "a,b", "--env-secrets", "hub"
    placing = "--node-selector", "example.org/pool=1e3,spot=y", "--tolerations", "spot,nvidia.com/gpu=on:NoSchedule"
    arguments = "study", *settings, *placing, "--queue", "010", "--env", "A=no,B=,C=$(HOME)"
    manifests = lab.k8s("render", *arguments)
    with pytest.raises(AssertionError, match="would violate PodSecurity"):
        lab.apply(manifests.replace("runAsNonRoot: true", "runAsNonRoot: false"), "--dry-run=server")
    _, *applied = json.loads(lab.apply(manifests, "--dry-run=server", "--output=json"))["items"]
    lab.k8s("submit", *arguments)

    def specs(jobs):
        return sorted(json.dumps(job["spec"]).replace(job["metadata"]["uid"], "") for job in jobs)

    assert len(applied) == 4
    assert specs(lab.get("jobs")) == specs(applied)


def test_the_roles_grant_no_more_than_is_needed(lab):
    def rights(user):
        rules = lab.admin("auth", "can-i", "--list", "--no-headers", f"--as={user}").stdout.splitlines()
        return {" ".join(rule.split()) for rule in rules}

    account = f"system:serviceaccount:{lab.namespace}:"
    assert rights(account + "cutplane-conductor") - rights(account + "default") == {
        "jobs.batch [] [] [list patch]",
        "pods [] [] [list]",
    }
    granted = {rule.split()[0] for rule in rights("submitter") - rights("nobody")}
    assert granted == {"jobs.batch", "configmaps", "pods", "pods/log", "events", "serviceaccounts"}
