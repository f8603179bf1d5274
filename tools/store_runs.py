"""Stores a small run of each kind, as a fixture that every later version must open.

    python tools/store_runs.py tests/stored/VERSION.tar.xz

Run it at each release, with that release installed. The archive is never made again.
"""

import contextlib
import getpass
import json
import os
import socket
import sqlite3
import sys
import tarfile
import tempfile
from pathlib import Path
from typing import Any
from unittest.mock import patch

import cutplane

# Stands for the folder that the store is in.
ROOT = "/STORE"
STUDY = """\
version: 1
steps:
  models: {run: train, width: 0.05, epochs: 1, grid: {train_size: [20, 40, 60, 80]}}
claims: [{text: More data raises accuracy, y: test_accuracy, trend: train_size, above: 1}]
"""


def interrupt(entry_point: str, settings: dict[str, Any]) -> None:
    """Just after its first checkpoint."""
    from cutplane.tracking.run import Run

    save = Run.save_checkpoint

    def save_and_stop(*arguments: Any) -> None:
        save(*arguments)
        raise KeyboardInterrupt

    at_once = patch("cutplane.steps.probe.CHECKPOINT_SECONDS", 0)
    with at_once, patch.object(Run, "save_checkpoint", save_and_stop), contextlib.suppress(KeyboardInterrupt):
        getattr(cutplane, entry_point)(**settings)


def run_jobs() -> dict[str, Any]:
    jobs = {}

    def run(entry_point: str, **settings: Any) -> str:
        result = getattr(cutplane, entry_point)(**settings)
        jobs[entry_point] = {"settings": settings, "result": result}
        return str(result.run_id)

    Path("study.yaml").write_text(STUDY)
    study = run("study", study="study.yaml")
    run("correlate", study=study, x="train_images", y="test_accuracy", control="none", resamples=200)
    model = run("train", width=0.15, train_size=1000, batch_size=20, epochs=3, snapshots=1)
    run("probe", model=model, targets="0,1", planes=8, dims="4,32,256")
    run("section", model=model, resolution=8)
    run("robustness", model=model, images=100, corruptions="none", pgd_steps=2)
    run("intrinsic", manifold="ball-3", samples=200, breakdowns="none")
    run("theory", input_dim=6, target_dims=2, planes=4)
    run("compare", model=model, other_model=f"{model}@1", targets="0", planes=8, dims="4,32,256")
    cutplane.probe(**jobs["probe"]["settings"], shard="1/1")
    for entry_point in ("train", "probe"):
        interrupt(entry_point, jobs[entry_point]["settings"])
    return jobs


def anonymise(folder: Path) -> None:
    """The database becomes SQL text, in which a test can put its own folder."""
    with contextlib.closing(sqlite3.connect(folder / "mlflow.db")) as database:
        database.execute("UPDATE runs SET user_id = 'user'")
        for table, key in (("tags", "key"), ("logged_model_tags", "tag_key")):
            names = "'mlflow.user', 'mlflow.source.name'"
            database.execute(f"DELETE FROM {table} WHERE {key} IN ({names}) OR {key} LIKE 'mlflow.source.git%'")
        database.execute("UPDATE tags SET value = 'host 0 1' WHERE key = 'cutplane.process'")
        (folder / "mlflow.sql").write_text("\n".join(database.iterdump()))
    (folder / "mlflow.db").unlink()
    for file in filter(Path.is_file, folder.rglob("*")):
        file.write_bytes(content := file.read_bytes().replace(bytes(folder), ROOT.encode()))
        for private in (sys.prefix, Path.home(), Path(cutplane.__file__).parent, f"'{getpass.getuser()}'"):
            assert str(private).encode() not in content, (file, private)
        assert f"'{socket.gethostname()} ".encode() not in content, file


def without_owner(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member


if __name__ == "__main__":
    archive = Path(sys.argv[1]).absolute()
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(folder := Path(scratch).resolve()):
        os.environ["MLFLOW_TRACKING_URI"] = f"sqlite:///{folder}/mlflow.db"
        Path("jobs.json").write_text(json.dumps(run_jobs(), indent=1))
        anonymise(folder)
        with tarfile.open(archive, "x:xz") as tar:
            tar.add(".", filter=without_owner)
