"""Parameters of `probe`."""

import re
from dataclasses import dataclass
from typing import Any, ClassVar

import click

from cutplane.specs.base import parameter
from cutplane.specs.common import ClassifierSpec
from cutplane.specs.kinds import POSITIVE, Boolean, Integer, Several

MAX_PLANES = 100_000


class Shard(click.ParamType):
    name = "i/n"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        match = re.fullmatch(r"([1-9][0-9]{0,5})/([1-9][0-9]{0,5})", str(value))
        if not match or int(match[1]) > int(match[2]):
            self.fail(f"{value!r} is not I/N with I from 1 to N, such as 2/8.")
        return match[0]


@dataclass(frozen=True, kw_only=True)
class SearchSpec(ClassifierSpec):
    """What every entry point that searches random planes takes."""

    targets: tuple[str, ...] = parameter(
        ("each",),
        Several(click.STRING),
        "Classes by index or name, boundaries such as 0+1, `all` for the region between all classes, "
        "or `each` for every single class.",
    )
    class_sample: int | None = parameter(
        None,
        Integer(min=1),
        "How many classes `each` takes, chosen by the seed. By default all, or 10 if there are more than 100.",
        late=True,
    )
    protocol: str = parameter(
        "ball",
        click.Choice(["ball", "paper"]),
        "`ball`: the best point within --radius of the start. `paper`: wherever Adam gets to.",
    )
    radius: float | None = parameter(
        None, POSITIVE, "`ball` only. By default, half the median distance between two images."
    )
    precision: float = parameter(0.1, POSITIVE, "`ball` only. The wanted standard error of log d*50.")
    max_planes: int = parameter(
        400, Integer(4, MAX_PLANES), "`ball` only. The most planes a target gets on the way to --precision."
    )
    planes: int | None = parameter(
        None, Integer(2, MAX_PLANES), "A fixed number of planes. `paper` uses 10 for each dimension."
    )
    dims: tuple[int, ...] | None = parameter(
        None, Several(Integer(min=1)), "Plane dimensions to measure, in place of the protocol's own."
    )
    steps: int | None = parameter(
        None, Integer(2, 1_000_000), "Solver budget for one plane at one dimension: `ball` 96, `paper` 300."
    )
    learning_rate: float = parameter(0.05, POSITIVE, "`paper` only. Adam's rate.")
    nonzeros: int | None = parameter(
        None, Integer(min=1), "Non-zero entries in each basis row. 1 moves single pixels.", unset="dense"
    )
    starts: str = parameter(
        "data",
        click.Choice(["data", "noise"]),
        "Start at images outside the target's classes, or at uniform noise.",
    )
    temperature: float = parameter(1.0, POSITIVE, "Divide the logits by this.")
    calibrate: bool = parameter(False, Boolean(), "Fit the temperature to the labelled data first.")
    batch_size: int | None = parameter(
        None, Integer(1, 65_536), "Planes in one call of the model. By default, chosen for the device."
    )

    def check(self) -> None:
        if "each" not in self.targets:
            self.refuse_unused(("class_sample",), "without `each` among the --targets")
        if self.protocol == "paper":
            self.refuse_unused(("radius", "precision", "max_planes"), "under --protocol paper")
        else:
            self.refuse_unused(("learning_rate",), "under --protocol ball")
        if self.planes is not None:
            self.refuse_unused(("precision", "max_planes"), "with a fixed number of --planes")
        if self.calibrate:
            self.refuse_unused(("temperature",), "with --calibrate")


@dataclass(frozen=True, kw_only=True)
class ProbeSpec(SearchSpec):
    """Measure the critical dimension d* of a classifier's class regions."""

    entry_point: ClassVar[str] = "probe"

    shard: str | None = parameter(
        None,
        Shard(),
        "Such as 2/8: search only the second of every eight targets, for --merge.",
        unset="all",
        late=True,
    )
    merge: tuple[str, ...] | None = parameter(
        None,
        Several(click.STRING),
        "The run ids of all shards, to report as one probe. Keep the other parameters as they had them.",
        unset="none",
        late=True,
    )

    def check(self) -> None:
        super().check()
        if self.merge:
            self.refuse_unused(("shard",), "with --merge")
