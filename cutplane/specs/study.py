"""Parameters of `study`."""

from dataclasses import dataclass
from typing import Any, ClassVar

import click

from cutplane.errors import InputError
from cutplane.specs.base import parameter
from cutplane.specs.common import RunSpec
from cutplane.specs.kinds import Boolean, Integer, Source


@dataclass(frozen=True, kw_only=True)
class StudySpec(RunSpec):
    """Train a grid of models, measure them, and report on a study's claims. A rerun skips finished work."""

    entry_point: ClassVar[str] = "study"

    study: Any = parameter("demo", Source(), "A study file, or the name of a bundled study. `list` names those.")
    scale: str | None = parameter(
        None, click.STRING, "`quick` (the default, minutes on a CPU), `paper` (for GPUs), or a scale of your file."
    )
    dry_run: bool = parameter(False, Boolean(), "Print the plan, and neither run nor log anything.")
    workers: int = parameter(1, Integer(1, 256), "Tasks that run at once on this host.")
    seed: int = parameter(0, Integer(0, 2**30), "Added to the seed of every task, for an independent repeat.")

    def check(self) -> None:
        if not isinstance(self.study, str):
            raise InputError("--study must be the path of a study file or the name of a bundled study.")
