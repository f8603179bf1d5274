"""The files that a study's parameters name."""

import hashlib
import os
from pathlib import Path

from cutplane.errors import InputError, reading
from cutplane.specs.hub import hub_name
from cutplane.studies.task import digest_of
from cutplane.tracking.models import RUN_ID, URI
from cutplane.training.data.generated import GENERATED_NAME
from cutplane.training.data.named import NAMED

# The parameters that may be a path, and the words they take that are not.
WORDS = {
    "dataset": ("auto", "bundled", *NAMED),
    "model": ("bundled", "none"),
    "other_model": ("bundled",),
    "generator": ("bundled", "none"),
    "corruption_source": ("auto", "official", "generated"),
}
MODELS = ("model", "other_model")


class Files:
    """Finds paths from the study file's folder, and digests each once. Other disks override `find`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._digests: dict[Path, str] = {}

    def _path(self, value: str) -> Path | None:
        """None if there is no such file. Unlike pathlib, os.path takes any text without raising."""
        path = os.path.join(self.folder, os.path.expanduser(value))  # noqa: PTH111, PTH118
        return Path(path) if os.path.exists(path) else None  # noqa: PTH110

    def locate(self, parameter: str, given: str | list[str]) -> tuple[str, str | None]:
        """The text to run with. If it names any path, also the same with digests of their contents in their place."""
        if isinstance(given, str):
            given = given.split(",") if parameter in MODELS and not self._path(given) else [given]
        found = [self._locate_one(parameter, value.strip()) for value in given if value.strip()]
        contents = ",".join(digest or value for value, digest in found)
        return ",".join(value for value, _ in found), contents if any(digest for _, digest in found) else None

    def _locate_one(self, parameter: str, value: str) -> tuple[str, str | None]:
        if value in WORDS[parameter] or GENERATED_NAME.fullmatch(value) or RUN_ID.fullmatch(value) or URI.match(value):
            return value, None
        if parameter in MODELS and hub_name(value) and not self._path(value.partition("/")[0]):
            return value, None
        return self.find(parameter, value)

    def find(self, parameter: str, value: str) -> tuple[str, str | None]:
        if (path := self._path(value)) is None:
            choices = ", ".join(WORDS[parameter])
            raise InputError(f"There is no file or folder {self.folder / value}. Give a path, or {choices}.")
        if path not in self._digests:
            with reading(path, "Check its permissions."):
                self._digests[path] = _digest(path)
        return str(path), self._digests[path]


def _digest(path: Path) -> str:
    """A folder counts by its files' names and sizes, because reading a million images would take an epoch."""
    if path.is_dir():
        files = {file.relative_to(path): file for file in path.rglob("*") if file.is_file()}
        shown = (name for name in files if not any(part.startswith(".") for part in name.parts))
        return digest_of(sorted((name.as_posix(), files[name].stat().st_size) for name in shown))
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
