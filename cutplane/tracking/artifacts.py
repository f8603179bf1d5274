"""Files in a run's or a model's artifact store."""

import os
from pathlib import Path

from mlflow import MlflowClient
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from mlflow.store.artifact.local_artifact_repo import LocalArtifactRepository

from cutplane.tracking.outages import patiently


class Artifacts:
    """Those under `uri`. Every transfer outlasts an outage."""

    def __init__(self, client: MlflowClient, uri: str) -> None:
        self._repository = get_artifact_repository(uri, tracking_uri=client.tracking_uri)

    def upload(self, file: Path, name: str) -> None:
        """`name` ends in the file's own."""
        patiently(lambda: self._repository.log_artifact(str(file), name.rpartition("/")[0] or None))
        if isinstance(self._repository, LocalArtifactRepository):
            # After a power cut, the database would otherwise name a file whose bytes never reached the disk.
            with Path(self._repository.artifact_dir, name).open("r+b") as stored:
                os.fsync(stored.fileno())

    def download(self, name: str, folder: Path) -> Path:
        return Path(patiently(lambda: self._repository.download_artifacts(name, str(folder))))

    def names(self, folder: str) -> list[str]:
        return [entry.path for entry in patiently(lambda: self._repository.list_artifacts(folder))]

    def delete(self, name: str) -> None:
        patiently(lambda: self._repository.delete_artifacts(name))
