"""Published files: found under CUTPLANE_DATA, or else downloaded once and checked."""

import logging
import os
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from cutplane import console
from cutplane.errors import CutplaneError, InputError

TIMEOUT_SECONDS = 30
ARCHIVES = (".tar", ".tar.gz")


def data_folder() -> Path | None:
    """Where the user keeps data sets. It is only ever read."""
    return Path(folder).expanduser().absolute() if (folder := os.environ.get("CUTPLANE_DATA")) else None


def where_to_put(name: str) -> str:
    if own := data_folder():
        return str(own / name)
    return f"{Path('DIR', name)}, with CUTPLANE_DATA set to DIR"


def _cache_root() -> Path:
    return Path(os.environ.get("CUTPLANE_CACHE") or user_cache_path("cutplane")).expanduser().absolute()


def cache_folder(name: str) -> Path:
    folder = _cache_root() / name
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}. Set CUTPLANE_CACHE to a folder.") from None
    return folder


@dataclass(frozen=True)
class Published:
    """`files` maps names under `url` to checksums. They are the files of `folder`, or one archive that holds it."""

    folder: str
    url: str
    files: Mapping[str, str]

    def on_this_host(self) -> Path | None:
        roots = filter(None, (data_folder(), _cache_root() / "data"))
        return next((root / self.folder for root in roots if (root / self.folder).is_dir()), None)

    def fetch(self) -> Path:
        if found := self.on_this_host():
            return found
        cache = cache_folder("data")
        with FileLock(cache / f"{self.folder}.lock"):
            if not self.on_this_host():
                # The folder appears only when it is whole.
                with tempfile.TemporaryDirectory(dir=cache) as scratch:
                    self._assemble(Path(scratch)).rename(cache / self.folder)
        return cache / self.folder

    def _assemble(self, scratch: Path) -> Path:
        for name in self.files:
            if name.endswith(ARCHIVES):
                shutil.unpack_archive(self._own_copy(name) or self._download(name, scratch), scratch, filter="data")
            else:
                self._download(name, scratch / self.folder)
        return scratch / self.folder

    def _own_copy(self, name: str) -> Path | None:
        import pooch

        if not ((own := data_folder()) and (own / name).is_file()):
            return None
        algorithm, checksum = self.files[name].split(":")
        if pooch.file_hash(own / name, algorithm) != checksum:
            raise InputError(f"{own / name} does not have the published checksum. Get it again from {self.url}{name}.")
        return own / name

    def _download(self, name: str, folder: Path) -> Path:
        import pooch

        pooch.get_logger().setLevel(logging.WARNING)
        console.note(f"Downloading {self.url}{name}")
        downloader = pooch.HTTPDownloader(progressbar=True, timeout=TIMEOUT_SECONDS)
        try:
            return Path(pooch.retrieve(self.url + name, self.files[name], name, folder, downloader=downloader))
        except (OSError, ValueError) as error:
            cause = "it does not have the published checksum" if isinstance(error, ValueError) else str(error)[:200]
            place = where_to_put("" if name.endswith(ARCHIVES) else self.folder)
            raise CutplaneError(
                f"Cannot download {self.url}{name}: {cause}.\nGet {', '.join(self.files)} from {self.url} some other "
                f"way, and put {'them' if len(self.files) > 1 else 'it'} in {place}."
            ) from None
