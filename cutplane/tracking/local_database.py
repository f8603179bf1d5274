"""Care for a store that is an SQLite file."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock
from mlflow.store.tracking import DEFAULT_LOCAL_FILE_AND_ARTIFACT_PATH
from sqlalchemy import URL, make_url

from cutplane.interrupts import uninterrupted

RESERVED_BYTES = 1_000_000


def database_file(uri: str) -> Path | None:
    name = make_url(uri).database if uri.startswith("sqlite") else None
    return Path(name).absolute() if name and not name.startswith((":memory:", "file:")) else None


def create_database(path: Path) -> None:
    """Unless it exists. It appears whole or not at all: MLflow can never open one that it left half made."""
    if path.exists():
        return
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    path.parent.mkdir(parents=True, exist_ok=True)
    lock = path.with_name(f"{path.name}.lock")
    with (
        FileLock(lock),
        uninterrupted(),
        tempfile.TemporaryDirectory(prefix=f"{path.name}.", dir=path.parent) as folder,
    ):
        if not path.exists():
            draft = Path(folder, "draft.db")
            uri = URL.create("sqlite", database=str(draft)).render_as_string()
            SqlAlchemyStore(uri, DEFAULT_LOCAL_FILE_AND_ARTIFACT_PATH).engine.dispose()
            draft.rename(path)
    lock.unlink(missing_ok=True)


@contextmanager
def room_reserved(uri: str) -> Iterator[None]:
    """Holds back some of the database's disk, so that a job that fills it can still be marked as failed."""
    if (path := database_file(uri)) is None:
        yield
        return
    with tempfile.TemporaryFile(dir=path.parent) as reserve:
        reserve.write(bytes(RESERVED_BYTES))
        reserve.flush()
        yield
