"""What an entry point returns."""

from typing import Any


class Result(dict[str, Any]):
    """The document that `--json` prints. Printing it shows the table that the CLI shows."""

    def __init__(self, document: dict[str, Any], summary: str) -> None:
        super().__init__(document)
        self.summary = summary

    @property
    def run_id(self) -> str:
        return str(self["run_id"])

    def __str__(self) -> str:
        return self.summary
