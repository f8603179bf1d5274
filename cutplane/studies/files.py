"""The files that a study's parameters name."""

import hashlib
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

    def locate(self, parameter: str, value: str) -> tuple[str, str | None]:
        """The value to run with, and the digest of its contents if it is a path."""
        if value in WORDS[parameter] or GENERATED_NAME.fullmatch(value) or RUN_ID.fullmatch(value) or URI.match(value):
            return value, None
        if parameter in MODELS and hub_name(value) and not (self.folder / value.partition("/")[0]).exists():
            return value, None
        return self.find(parameter, value)

    def find(self, parameter: str, value: str) -> tuple[str, str | None]:
        path = self.folder / Path(value).expanduser()
        if not path.exists():
            raise InputError(f"There is no file or folder {path}. Give a path, or {', '.join(WORDS[parameter])}.")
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
