"""One run of one entry point. A task is plain data, so any process on any host can be handed it."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

from cutplane.errors import InputError
from cutplane.specs import SPECS, RunSpec

TASK_VERSION = 1
SPEC_TYPES = {spec.entry_point: spec for spec in SPECS}


def digest_of(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


@dataclass(frozen=True)
class Task:
    """`parameters` are those that differ from the defaults, as text.

    `needs` are the keys of the trainings whose models it measures, at `epoch` if that is given.
    `contents` are digests of the files that parameters name.
    The runs of `needs` are given as the parameter `takes`, which for the merge of a probe's shards is not `model`.
    """

    entry_point: str
    parameters: Mapping[str, str]
    needs: Sequence[str] = ()
    epoch: int | None = None
    contents: Mapping[str, str] = field(default_factory=dict)
    name: str = ""
    takes: str = "model"

    def spec(self, model_runs: Sequence[str] = ()) -> RunSpec:
        """`model_runs` are the ids of the finished runs of `needs`."""
        suffix = "" if self.epoch is None else f"@{self.epoch}"
        values: dict[str, Any] = {**self.parameters, "run_name": self.name or None}
        if model_runs:
            values[self.takes] = [run_id + suffix for run_id in model_runs]
        return SPEC_TYPES[self.entry_point](**values)

    @cached_property
    def key(self) -> str:
        """Equal for tasks that compute the same, whichever study they are in and wherever their files lie."""
        settings = self.spec(self.needs).identity() | {"run_name": ""} | dict(self.contents)
        return digest_of([TASK_VERSION, self.entry_point, settings])

    def document(self) -> dict[str, Any]:
        return {"version": TASK_VERSION, **asdict(self)}

    @classmethod
    def from_document(cls, document: Mapping[str, Any]) -> "Task":
        if document["version"] != TASK_VERSION:
            raise InputError("That task was planned by another version of cutplane. Use the same one on both hosts.")
        return cls(**{name: value for name, value in document.items() if name != "version"})
