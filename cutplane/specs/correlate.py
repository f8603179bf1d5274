"""Parameters of `correlate`."""

from dataclasses import dataclass
from typing import ClassVar

import click

from cutplane.errors import InputError
from cutplane.specs.base import parameter
from cutplane.specs.common import RunSpec
from cutplane.specs.kinds import Integer, Several


@dataclass(frozen=True, kw_only=True)
class CorrelateSpec(RunSpec):
    """Correlate two logged quantities across models, joining each model's training, probe and robustness runs."""

    entry_point: ClassVar[str] = "correlate"

    x: str = parameter(
        "noise_accuracy",
        click.STRING,
        "A metric or a numeric parameter. A prefix such as `train.` or `robustness.` says whose.",
    )
    y: str = parameter("d_star_50/mean", click.STRING, "The other quantity.")
    control: str = parameter(
        "clean_accuracy", click.STRING, "Also give the correlation with this quantity held fixed. Or `none`."
    )
    study: str | None = parameter(
        None, click.STRING, "Read only this study's runs: its run id, or its name for the latest.", unset="none"
    )
    experiments: tuple[str, ...] | None = parameter(
        None, Several(click.STRING), "Names of the experiments to read. By default, the one this run is logged to."
    )
    filter: str | None = parameter(
        None, click.STRING, "An MLflow search filter, such as \"params.protocol = 'ball'\".", unset="none"
    )
    group_by: tuple[str, ...] | None = parameter(
        None,
        Several(click.STRING),
        "The parameters that define a configuration, or `model`. By default, all settings but the seeds.",
    )
    mix: tuple[str, ...] | None = parameter(
        None,
        Several(click.Choice(["protocol", "radius", "dataset", "robustness"])),
        "Allow runs that differ in protocol, radius, dataset or robustness settings.",
        unset="none",
    )
    resamples: int = parameter(2000, Integer(200, 100_000), "Permutations, and bootstrap resamples.")

    def check(self) -> None:
        if self.x == self.y:
            raise InputError(f"--x and --y are both {self.x}. Give two different quantities.")
