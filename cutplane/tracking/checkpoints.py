"""A run's checkpoints, which are zip archives such as .npz files.

Two files take turns, and a tag names the newer whole one. While the store is away, the newest waits in the cache.
"""

import contextlib
import shutil
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path

from mlflow import MlflowClient, entities

from cutplane import console
from cutplane.errors import InputError
from cutplane.interrupts import uninterrupted
from cutplane.tracking.artifacts import Artifacts
from cutplane.tracking.outages import STORE_ERRORS
from cutplane.training.data.downloads import cache_folder

CHECKPOINT_TAG = "cutplane.checkpoint"
FOLDER = "checkpoint"


def _unsent(run_id: str) -> list[Path]:
    with contextlib.suppress(InputError):
        return list(cache_folder("checkpoints").glob(f"{run_id}.*"))
    return []


def has_checkpoint(run: entities.Run) -> bool:
    return CHECKPOINT_TAG in run.data.tags or bool(_unsent(run.info.run_id))


def _is_whole(path: Path) -> bool:
    with contextlib.suppress(zipfile.BadZipFile, EOFError), zipfile.ZipFile(path) as archive:
        return archive.testzip() is None
    return False


class Checkpoints:
    def __init__(self, client: MlflowClient, run: entities.Run) -> None:
        self._client, self._run_id = client, run.info.run_id
        self._artifacts = Artifacts(client, run.info.artifact_uri)
        self._newest: str | None = run.data.tags.get(CHECKPOINT_TAG)

    def save(self, suffix: str, write: Callable[[Path], object]) -> None:
        first, second = (f"{FOLDER}/{slot}{suffix}" for slot in "ab")
        name = second if self._newest == first else first
        with uninterrupted(), tempfile.TemporaryDirectory() as scratch:
            write(file := Path(scratch, Path(name).name))
            self._artifacts.upload(file, name)
            self._client.set_tag(self._run_id, CHECKPOINT_TAG, name)
            self._newest = name
            self._forget_unsent()

    def save_in_cache(self, suffix: str, write: Callable[[Path], object]) -> None:
        folder = cache_folder("checkpoints")
        with uninterrupted(), tempfile.TemporaryDirectory(dir=folder) as scratch:
            write(file := Path(scratch, self._run_id + suffix))
            file.replace(folder / file.name)

    def _forget_unsent(self) -> None:
        for file in _unsent(self._run_id):
            file.unlink(missing_ok=True)

    def download(self, folder: Path) -> Path | None:
        """The newest that is whole."""
        for file in filter(_is_whole, _unsent(self._run_id)):
            return Path(shutil.copy(file, folder))
        if self._newest is None:
            return None
        stored = self._artifacts.names(FOLDER)
        for name in sorted(stored, key=lambda name: name != self._newest):
            if _is_whole(file := self._artifacts.download(name, folder)):
                if name != self._newest:
                    console.note("The last checkpoint is damaged, so the one before it is used.")
                self._newest = name
                return file
        console.note("The interrupted run has no whole checkpoint, so its work is done again.")
        return None

    def discard(self) -> None:
        self._forget_unsent()
        if self._newest is None:
            return
        self._newest = None
        # A leftover file harms nothing.
        with contextlib.suppress(*STORE_ERRORS, OSError), tempfile.TemporaryDirectory() as scratch:
            self._client.delete_tag(self._run_id, CHECKPOINT_TAG)
            try:
                self._artifacts.delete(FOLDER)
            except STORE_ERRORS:
                # A server lets only an experiment's owner delete. Anyone who can log can still free the space.
                for name in self._artifacts.names(FOLDER):
                    (stub := Path(scratch, Path(name).name)).write_bytes(b"\n")
                    self._artifacts.upload(stub, name)
