"""On a real file system of a few megabytes."""

import contextlib
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from mlflow import MlflowClient
from toy_models import images, network

import cutplane
from cutplane.tracking.curves import Curves
from cutplane.tracking.run import Run


class Disk:
    def __init__(self, folder):
        self.folder = folder

    def fill(self, leaving=0):
        with (self.folder / "filler").open("ab", buffering=0) as filler:
            filler.write(bytes(max(0, shutil.disk_usage(self.folder).free - leaving)))

    def clear(self):
        (self.folder / "filler").unlink()


@pytest.fixture
def disk(tmp_path):
    (folder := tmp_path / "disk").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", folder]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True, check=False).returncode:
        pytest.skip("needs the right to mount a tmpfs")
    yield Disk(folder)
    subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.fixture(params=["store", "artifacts", "temporary folder"])
def place(request, disk, monkeypatch):
    """Puts one of them on the small disk."""
    if request.param == "store":
        monkeypatch.chdir(disk.folder)
        uri = f"sqlite:///{shutil.copy(request.getfixturevalue('empty_database'), disk.folder)}"
        store = request.getfixturevalue("store")
        store.__init__(uri)
        monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
        store.create_experiment("test", artifact_location=str(disk.folder.parent / "mlruns"))
    elif request.param == "artifacts":
        (disk.folder.parent / "mlruns").symlink_to(disk.folder)
    else:
        monkeypatch.setattr(tempfile, "tempdir", str(disk.folder))


@contextlib.contextmanager
def filled_after(owner, method, disk, when=lambda *arguments: True):
    original = getattr(owner, method)

    def fill(*arguments):
        original(*arguments)
        if when(*arguments):
            disk.fill()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(owner, method, fill)
        with pytest.raises(cutplane.CutplaneError, match="A disk is full") as failure:
            yield
    assert failure.value.exit_code == 1
    disk.clear()


def test_a_disk_that_fills_fails_the_run_in_words(place, small_job, entry_point, disk, statuses, capfd):
    job = small_job(entry_point)
    with filled_after(Run, "log_params", disk):
        job()
    assert statuses()[-1] == "FAILED"
    assert "RUNNING" not in statuses()
    assert "Traceback" not in capfd.readouterr().err


def test_training_continues_once_there_is_room(place, small_job, disk, statuses, capsys):
    job = small_job("train")
    with filled_after(Curves, "extend", disk, when=lambda _, history: history):
        job()
    resumed = job()
    assert "Continuing after epoch 1." in capsys.readouterr().err
    assert statuses() == ["FINISHED"]
    assert resumed["train_loss"] == job()["train_loss"]


def test_a_store_that_could_not_be_created_is_not_left_half_made(disk, monkeypatch):
    monkeypatch.chdir(disk.folder)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri := f"sqlite:///{disk.folder}/mlflow.db")
    disk.fill(leaving=300_000)
    with pytest.raises(cutplane.CutplaneError, match="A disk is full"):
        cutplane.theory(input_dim=6)
    disk.clear()
    run_id = cutplane.theory(input_dim=6).run_id
    assert MlflowClient(uri).get_run(run_id).info.status == "FINISHED"
    assert {path.name for path in Path().iterdir()} == {"mlflow.db", "mlruns"}


def test_a_full_cache_is_named_and_spoils_no_later_score(store, disk, statuses, monkeypatch):
    def score(cache):
        monkeypatch.setenv("CUTPLANE_CACHE", str(cache))
        job = {"model": network(), "dataset": images(), "corruptions": "contrast", "pgd_steps": 0}
        return cutplane.robustness(**job)["corruption_accuracy"]

    disk.fill()
    with pytest.raises(cutplane.CutplaneError, match="CUTPLANE_CACHE"):
        score(disk.folder)
    assert "RUNNING" not in statuses()
    disk.clear()
    assert score(disk.folder) == score("sound")
