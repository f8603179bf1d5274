import json
import os
import sys

import pytest
import yaml

from cutplane import doctor


@pytest.fixture(autouse=True)
def no_cluster(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("KUBECONFIG", raising=False)


def test_a_sound_machine_passes_and_no_store_is_created(cli, tmp_path):
    (tmp_path / "data/mnist").mkdir(parents=True)
    done = cli("doctor", "--json", MLFLOW_TRACKING_URI="sqlite:///new/runs.db", CUTPLANE_DATA="data")
    assert done.returncode == 0, done.stdout + done.stderr
    checks = done.document["checks"]
    assert checks["backend"]["detail"].startswith("Keras 3")
    assert checks["data"]["detail"].endswith("fashion-sample, mnist.")
    assert checks["cluster"]["status"] == "skipped"
    assert not (tmp_path / "new").exists()


def test_every_fault_is_reported_with_its_remedy(cli, tmp_path, closed_port):
    context = {"name": "c", "context": {"cluster": "c"}}
    cluster = {"name": "c", "cluster": {"server": f"http://{closed_port}"}}
    (tmp_path / "kube").write_text(yaml.dump({"clusters": [cluster], "contexts": [context], "current-context": "c"}))
    (tmp_path / "torch.py").write_text("import os; os.abort()")
    faults = {
        "backend": ("KERAS_BACKEND", "abacus", "pip install"),
        "pytorch": ("PYTHONPATH", str(tmp_path), "[torch]"),
        "data": ("CUTPLANE_DATA", "nowhere", "unset it"),
        "disks": ("CUTPLANE_CACHE", "kube", "CUTPLANE_CACHE"),
        "tracking": ("MLFLOW_TRACKING_URI", f"http://ada:hunter2@{closed_port}", "MLFLOW_TRACKING_URI"),
        "cluster": ("KUBECONFIG", "kube", "KUBECONFIG"),
    }
    done = cli("doctor", "--json", CUTPLANE_OUTAGE_SECONDS="600", **{name: value for name, value, _ in faults.values()})
    assert (done.returncode, done.stderr) == (1, "")
    checks = json.loads(done.stdout)["checks"]
    for name, (_, _, remedy) in faults.items():
        assert checks[name]["status"] == "failed"
        assert remedy in checks[name]["remedy"]
    assert "hunter2" not in done.stdout


def test_a_gpu_that_the_framework_does_not_see_is_a_warning(monkeypatch, tmp_path):
    (driver := tmp_path / "nvidia-smi").write_text(f"#!{sys.executable}\nprint('Some GPU, 81559 MiB')")
    driver.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr(doctor, "KERAS_TRIAL", "print(json.dumps(['Keras', False]))")
    assert "Some GPU, 81559 MiB" in doctor.CHECKS["devices"]().detail
    finding = doctor.CHECKS["backend"]()
    assert finding.status == "warning"
    assert "[gpu]" in finding.remedy
