"""Rendering, which needs no cluster."""

import json
import subprocess
import sys
from contextlib import nullcontext

import numpy as np
import pytest
import yaml
from click.testing import CliRunner
from control_plane import ControlPlane
from hypothesis import given
from hypothesis import strategies as st

from cutplane import CutplaneError, InputError
from cutplane.k8s.client import Cluster
from cutplane.k8s.commands import k8s
from cutplane.k8s.jobs import indexes
from cutplane.k8s.manifests import as_yaml, render
from cutplane.k8s.work import Work, make_work
from cutplane.specs import SPECS, ProbeSpec, StudySpec, TheorySpec
from cutplane.specs.cluster import ClusterSpec
from cutplane.specs.kinds import Source
from cutplane.studies.files import WORDS
from cutplane.studies.reader import BUNDLED
from cutplane.studies.study import plan_study

GPU = "nvidia.com/gpu"


@pytest.fixture(autouse=True)
def own_signals(monkeypatch):
    """A command takes over SIGTERM, which in this process is pytest's."""
    monkeypatch.setattr("cutplane.options.stoppable", nullcontext)


def invoke(*arguments):
    return CliRunner().invoke(k8s, ["render", *map(str, arguments)], catch_exceptions=False)


def rendered(*arguments):
    done = invoke(*arguments)
    assert done.exit_code == 0, done.stderr
    config, *jobs = yaml.safe_load_all(done.stdout)
    by_stage = {job["metadata"]["labels"]["cutplane/stage"]: job for job in jobs}
    return Work.from_text(config["data"]["work.json"]), by_stage


def pod(job):
    return job["spec"]["template"]["spec"]


def container(job):
    return pod(job)["containers"][0]


def variables(job):
    return {variable["name"]: variable["value"] for variable in container(job)["env"]}


@pytest.mark.parametrize("entry_point", [spec.entry_point for spec in SPECS])
def test_only_pods_that_run_a_model_get_a_gpu_and_they_insist_on_it(entry_point):
    for stage, job in rendered(entry_point, "--gpus", 2)[1].items():
        wanted = None if stage in ("intrinsic", "correlate", "theory", "conductor") else "2"
        assert container(job)["resources"]["limits"].get(GPU) == wanted
        assert ("CUTPLANE_REQUIRE_GPU" in variables(job)) == bool(wanted)
        assert pod(job)["automountServiceAccountToken"] == (stage == "conductor")


@pytest.mark.parametrize(
    ("arguments", "has_gpu"),
    [("intrinsic --model bundled", True), ("intrinsic --device gpu", True), ("train --gpus 0", False)],
)
def test_parameters_decide_on_the_gpu(arguments, has_gpu):
    (job,) = rendered(*arguments.split())[1].values()
    assert (GPU in container(job)["resources"]["limits"]) == has_gpu


@pytest.mark.parametrize("name", BUNDLED)
def test_pods_work_out_the_same_tasks_as_a_local_study(name):
    spec = StudySpec(study=name, seed=3, scale=None if name == "demo" else "paper")
    work = Work.from_text(make_work(spec, ClusterSpec()).text())
    assert [stage.tasks for stage in work.stages] == plan_study(spec).stages
    assert all(len(f"{item['metadata']['name']}-19999") <= 63 for item in render(work, ClusterSpec()))


def test_keys_on_the_cluster_follow_a_files_contents_which_rendering_never_sees(tmp_path):
    (tmp_path / "s.yaml").write_text("steps: {models: {run: train, dataset: sets/d.npy}}")
    work, _ = rendered("study", "--study", "s.yaml", "--data-volume", "data", "--data-path", tmp_path)
    (tmp_path / "sets").mkdir()
    keys = []
    for value in (0, 1):
        np.save(tmp_path / "sets" / "d.npy", value)
        keys.append(Work.from_text(work.text()).stages[0].tasks[0].key)
        assert keys[-1] == plan_study(StudySpec(study="s.yaml")).tasks[0].key
    assert keys[0] != keys[1]


def test_every_parameter_that_may_be_a_path_is_known_as_one():
    kinds = {field.name: field.metadata["kind"] for spec in SPECS for field in spec.fields()}
    assert {name for name, kind in kinds.items() if isinstance(getattr(kind, "item", kind), Source)} == {
        *WORDS,
        "study",
    }


def test_ensembles_and_hub_names_reach_the_pod():
    work, _ = rendered("probe", "--model", "a.keras,/data/b.h5,timm/resnet18.a1_in1k", "--data-volume", "data")
    assert work.outline[0].tasks[0].spec().model == ("/data/a.keras", "/data/b.h5", "timm/resnet18.a1_in1k")


def test_the_name_follows_the_work_and_not_its_spelling_or_settings():
    name = rendered("probe", "--radius", "2")[0].name
    assert rendered("probe", "--radius", "4/2", "--seed", 0, "--memory", "1Gi", "--image", "other")[0].name == name
    for change in (["--radius", "3"], ["--radius", "2", "--experiment", "other"], ["--radius", "2", "--shards", "2"]):
        assert rendered("probe", *change)[0].name != name


@given(st.text(min_size=1).filter(lambda text: text != "auto"))
def test_a_users_text_reaches_the_pod_unchanged_and_only_in_its_file(text):
    def manifests(name):
        settings = ClusterSpec()
        return list(yaml.safe_load_all(as_yaml(render(make_work(TheorySpec(run_name=name), settings), settings))))

    (config, job), (plain_config, plain_job) = manifests(text), manifests("plain")
    assert Work.from_text(config["data"]["work.json"]).stages[0].tasks[0].spec().run_name == text
    renamed = json.dumps(job).replace(config["metadata"]["name"], plain_config["metadata"]["name"])
    assert json.loads(renamed) == plain_job


def test_options_override_the_settings_file(tmp_path, monkeypatch):
    (tmp_path / "lab.yaml").write_text(
        "image: example.org/lab/cutplane:1\nnamespace: lab\nmemory: 1Gi\npull-secrets: [registry]\nenv: {A: $(B)}\n"
        "node_selector: {pool: 010}\ntolerations: [spot, 'gpu=yes:NoSchedule']\nenv_secrets: []\n"
    )
    monkeypatch.setenv("CUTPLANE_K8S_SETTINGS", "lab.yaml")
    jobs = rendered("study", "--memory", "2Gi")[1]
    job = jobs["train"]
    assert (job["metadata"]["namespace"], container(job)["image"]) == ("lab", "example.org/lab/cutplane:1")
    assert (container(job)["resources"]["limits"]["memory"], variables(job)["A"]) == ("2Gi", "$$(B)")
    assert (pod(job)["nodeSelector"], pod(job)["imagePullSecrets"]) == ({"pool": "010"}, [{"name": "registry"}])
    assert pod(job)["tolerations"] == [
        {"key": "spot", "operator": "Exists"},
        {"key": "gpu", "value": "yes", "effect": "NoSchedule", "operator": "Equal"},
    ]
    assert "nodeSelector" not in pod(jobs["conductor"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("probe --model m.keras", "Pods cannot read m.keras. Put it on a volume"),
        ("probe --data-volume d --model ../m.keras", "which they see at /data"),
        ("probe --data-volume d --dataset ~/d.npz", "which they see at /data"),
        ("probe --data-volume d --data-path /etc", "Choose another --data-path"),
        ("probe --data-path /mnt", "no effect without --data-volume"),
        ("probe --model https://me:hunter2@example.org/m", "A URI holds credentials"),
        ("probe --tracking-uri http://me:hunter2@example.org", "without credentials"),
        ("probe --env HF_TOKEN=hunter2", "Put it in one of --env-secrets"),
        ("probe --env HTTPS_PROXY=http://me:hunter2@example.org", "A URI holds credentials"),
        ("probe --env hunter2", "NAME=VALUE"),
        ("probe --memory 16", "with its unit"),
        ("probe --cpu 0", "cores such as"),
        ("probe --namespace My_Lab", "lower-case"),
        ("probe --tolerations a:Never", "NoSchedule"),
        ("probe --radius -1", "Invalid --radius"),
        ("probe --shards 2 --shard 1/2", "Leave it out"),
        ("train --shards 2", "divides a `probe`"),
        ("study --workers 2", "no effect on a cluster"),
        ("study --study absent", "no study file"),
        ("study --study large.yaml", "too many for `kubectl apply`"),
        ("probe --settings absent.yaml", "Cannot read absent.yaml"),
        ("probe --settings slip.yaml", "Did you mean `parallelism`?"),
        ("probe --settings list.yaml", "must hold settings by name"),
    ],
)
def test_bad_input_is_refused_in_one_line_that_shows_no_password(tmp_path, arguments, message):
    (tmp_path / "slip.yaml").write_text("paralelism: 2")
    (tmp_path / "list.yaml").write_text("- image")
    (tmp_path / "large.yaml").write_text(f"note: {'x' * 200_000}\nsteps: {{models: {{run: train}}}}")
    done = invoke(*arguments.split())
    assert (done.exit_code, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert message in done.stderr
    assert "hunter2" not in done.stderr


def test_a_large_study_without_a_volume_warns_of_its_downloads():
    arguments = "study", "--study", "robustness", "--scale", "paper"
    assert "660 pods will each download" in invoke(*arguments).stderr
    assert invoke(*arguments, "--cache-volume", "cache").stderr == ""


@pytest.mark.parametrize("change", [{"version": 2}, {"outline": "other"}, {"parameters": {"novel": "1"}}])
def test_an_image_of_another_version_refuses_the_work(change):
    document = json.loads(make_work(ProbeSpec(), ClusterSpec()).text())
    with pytest.raises(InputError, match="Build the image from the version"):
        Work.from_text(json.dumps(document | change))


def test_lists_of_indexes_are_read():
    assert indexes({"status": {"failedIndexes": "0,3-5,12"}}, "failedIndexes") == {0, 3, 4, 5, 12}
    assert indexes({"status": {}}, "failedIndexes") == set()


def test_a_missing_kubeconfig_and_a_cluster_that_is_down_are_told_apart(tmp_path, monkeypatch):
    done = subprocess.run([sys.executable, "-m", "cutplane", "k8s", "status"], capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "Set KUBECONFIG" in done.stderr
    monkeypatch.setenv("KUBECONFIG", str(ControlPlane(tmp_path).admin_config))
    (tmp_path / "certs").mkdir()
    (tmp_path / "certs" / "apiserver.crt").touch()
    with pytest.raises(CutplaneError, match=r"Cannot reach Kubernetes at https://127\.0\.0\.1:\d+: .*refused"):
        Cluster().jobs()
