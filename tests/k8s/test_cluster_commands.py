"""`status`, `logs`, `cancel`, shards and the MLflow backend, on a real control plane."""

import json
import signal
from pathlib import Path

import mlflow
import pytest
from control_plane import until
from tracking_stack import LOOPBACK, free_port

import cutplane
from cutplane.k8s.client import Cluster, check_cluster
from cutplane.k8s.status import status, wait
from cutplane.k8s.submissions import cancel, submit
from cutplane.k8s.work import make_work
from cutplane.specs import IntrinsicSpec, ProbeSpec, StudySpec, TheorySpec
from cutplane.specs.cluster import ClusterSpec

PROJECT = Path(__file__).parents[2]
POINTS = "steps: {estimates: {run: intrinsic, breakdowns: none, grid: {samples: [5, 200]}, manifold: ball-2}}"


def submitted(spec, **settings):
    """In this process, which saves starting one."""
    return submit(Cluster(), make_work(spec, ClusterSpec(**settings)), ClusterSpec(**settings))["name"]


def explained(name, state=None):
    def look():
        found = status(Cluster(), name)
        return found if found["problems"] and state in (None, found["state"]) else None

    return " ".join(str(until(look, 0.3)).split())


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"gpu_resource": "amd.com/gpu"}, "It cannot be scheduled. All nodes lack a free GPU (amd.com/gpu)."),
        ({"memory": "999Ti"}, "All nodes have too little memory free. Wait, or lower --memory."),
        ({"node_selector": "pool=a100"}, "All nodes lack the labels of --node-selector."),
        ({"data_volume": "absent"}, "There is no volume claim absent."),
        ({"image": "mistyped"}, "The image cannot be pulled."),
        ({}, "Check that --tracking-secret and --env-secrets exist, and that the image is cutplane's. Kubernetes says"),
    ],
)
def test_status_explains_why_a_task_cannot_start(lab, settings, words):
    assert words in explained(submitted(ProbeSpec(), **settings), "waiting")


def test_status_explains_a_taint_and_a_toleration_overcomes_it(lab):
    lab.kubelet.pretends = True
    lab.kubelet.change_node(spec={"taints": [{"key": "example.org/spot", "value": "true", "effect": "NoSchedule"}]})
    name = submitted(ProbeSpec())
    assert "All nodes have a taint that --tolerations does not list." in explained(name)
    assert "has no log" in lab.run("cutplane", "k8s", "logs", name, code=1).stderr
    assert "under way with other settings" in lab.k8s("submit", "probe", "--tolerations", "example.org/spot", code=2)
    assert f"Removed {name}" in lab.k8s("cancel", name)
    assert lab.get("jobs,pods,configmaps") == []
    assert lab.k8s("submit", "probe", "--tolerations", "example.org/spot", "--wait", "--json")["state"] == "finished"
    assert [row["state"] for row in lab.k8s("status", "--json")["submissions"]] == ["finished"]


def test_status_explains_a_full_quota(lab):
    lab.admin("create", "quota", "gpus", "--hard=requests.nvidia.com/gpu=1")
    until(lambda: lab.get("quota")[0]["status"].get("used"))
    assert "It starts when the namespace's quota has room." in explained(submitted(ProbeSpec(), gpus=2))


def test_refusals_name_their_cause_and_leave_nothing(lab, monkeypatch):
    assert lab.namespace in check_cluster()
    lab.admin("delete", "serviceaccount", "cutplane-conductor")
    with pytest.raises(cutplane.InputError, match="kubectl apply -k k8s/access"):
        submitted(StudySpec())
    assert lab.get("jobs,configmaps") == []
    for command in (status, cancel):
        with pytest.raises(cutplane.InputError, match="has no submission absent"):
            command(Cluster(), "absent")
    with pytest.raises(cutplane.InputError, match='cannot list resource "jobs"'):
        Cluster("default").jobs()
    monkeypatch.setenv("KUBECONFIG", str(lab.plane.kubeconfig("expired", "expired")))
    with pytest.raises(cutplane.InputError, match="Log in again"):
        Cluster().jobs()


def test_a_pod_without_its_gpu_fails_and_one_out_of_memory_says_so(lab, tracking):
    lab.kubelet.keeps_gpu_guard = True
    name = submitted(ProbeSpec(), retries=0)
    assert "GPU" in explained(name, "failed").partition("Failed: probe")[2]
    assert tracking.runs() == []

    assert submitted(ProbeSpec(), retries=0, memory="1Gi") == name
    until(lambda: lab.kubelet.running("probe"))[0].kill("OOMKilled")
    assert "It ran out of its 1Gi of memory. Raise --memory." in explained(name, "failed")


def test_status_tells_of_a_pod_that_waits_for_the_tracking_server(lab):
    name = submitted(TheorySpec(), tracking_uri=f"http://{LOOPBACK}:{free_port()}", tracking_secret="none")
    assert "check --tracking-uri" in explained(name)
    cancel(Cluster(), name)
    assert lab.kubelet.containers[0].process.returncode == 130


def test_an_evicted_pod_that_is_killed_before_it_can_stop_costs_no_retry(lab, tracking):
    name = submitted(TheorySpec(), retries=0)
    (first,) = until(lambda: lab.kubelet.running("theory"))
    first.is_deaf = True
    first.process.send_signal(signal.SIGSTOP)
    lab.kubelet.evict(first, gracePeriodSeconds=1)
    assert wait(Cluster(), name)["state"] == "finished"
    assert [container.process.returncode for container in lab.kubelet.containers] == [-9, 0]


def test_bad_input_is_not_retried_and_the_study_reports_the_rest(lab, tracking, tmp_path):
    (tmp_path / "points.yaml").write_text(POINTS)
    ended = lab.k8s("submit", "study", "--study", "points.yaml", "--wait", "--json", code=1)
    task, conductor = ended["problems"]
    assert (task["task"], task["name"], task["state"]) == ("intrinsic/0", "estimates samples=5 seed=0", "failed")
    assert conductor["cause"].startswith(f"1 of 2 tasks did not finish. The first is {task['name']}: {task['cause']}")
    assert len(lab.kubelet.containers) == 3
    assert not any(lab.kubelet.gpu_holders)
    (study,) = tracking.runs("tags.`cutplane.entry_point` = 'study'")
    assert (study.info.status, study.data.metrics["tasks_finished"]) == ("FAILED", 1)
    assert tracking.runs("status = 'RUNNING'") == []


def test_cancel_ends_the_run_of_a_pod_that_was_killed_outright(lab, tracking):
    name = submitted(IntrinsicSpec(manifold="all", estimators="all"))
    until(tracking.runs)
    lab.kubelet.containers[0].process.kill()
    cancel(Cluster(), name)
    assert [run.info.status for run in tracking.runs()] == ["KILLED"]


def test_mlflow_run_shards_a_probe_into_the_run_that_it_made(lab, tracking, tmp_path):
    parameters = {"targets": "0,1,7", "planes": 4, "steps": 8}
    command = ["mlflow", "run", PROJECT, "-e", "probe", "-b", "cutplane-k8s", "--backend-config", '{"shards": 2}']
    command += [f"-P{name}={value}" for name, value in parameters.items()]
    assert "Submitted probe-" in lab.run(*command).stderr
    assert "nothing is repeated" in lab.run(*command).stderr
    ((name, *_),) = (row.values() for row in lab.k8s("status", "--json")["submissions"])
    lab.k8s("status", name, "--wait")
    whole, *shards = tracking.runs()
    assert [run.info.status for run in (whole, *shards)] == ["FINISHED"] * 3
    assert {run.data.params["shard"] for run in shards} == {"1/2", "2/2"}
    assert {stage for stages in lab.kubelet.gpu_holders for stage in stages} == {"shards"}
    assert whole.info.run_id in lab.k8s("logs", name)
    options = [f"--{name}={value}" for name, value in parameters.items()]
    local = json.loads(lab.run("cutplane", "probe", *options, "--json").stdout)["mean"]["d_star"]["50"]["value"]
    assert whole.data.metrics["d_star_50/mean"] == local


def test_mlflow_run_gives_its_run_to_a_studys_conductor(lab, tracking, tmp_path):
    (tmp_path / "points.yaml").write_text(POINTS.replace("5, ", ""))
    arguments = {"backend": "cutplane-k8s", "experiment_name": lab.namespace}
    run = mlflow.run(str(PROJECT), "study", parameters={"study": "points.yaml"}, **arguments)
    study, task = tracking.runs()
    assert (study.info.run_id, task.data.tags["mlflow.parentRunId"]) == (run.run_id, run.run_id)
    assert (study.info.status, study.data.metrics["tasks_finished"]) == ("FINISHED", 1)


def test_the_backend_ends_its_run_when_the_pod_refuses_its_input(lab, tracking, tmp_path):
    lab.add_volume("data", tmp_path)
    settings = {"data_volume": "data", "data_path": str(tmp_path)}
    arguments = {"backend": "cutplane-k8s", "experiment_name": lab.namespace, "synchronous": False}
    with pytest.raises(mlflow.exceptions.ExecutionException, match=r"Pods cannot read x\.npy"):
        mlflow.run(str(PROJECT), "intrinsic", parameters={"dataset": "x.npy"}, **arguments)
    run = mlflow.run(str(PROJECT), "intrinsic", parameters={"dataset": "x.npy"}, backend_config=settings, **arguments)
    assert (run.wait(), run.get_status()) == (False, "FAILED")
    (stored,) = tracking.runs()
    assert (stored.info.run_id, stored.info.status) == (run.run_id, "FAILED")
    assert f"There is no file or folder {tmp_path / 'x.npy'}" in stored.data.tags["cutplane.error"]
