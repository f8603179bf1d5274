"""Parameters of `compare`."""

from dataclasses import dataclass
from typing import Any, ClassVar

from cutplane.errors import InputError
from cutplane.specs.base import parameter
from cutplane.specs.kinds import POSITIVE, Number, Several, Source
from cutplane.specs.probe import SearchSpec


@dataclass(frozen=True, kw_only=True)
class CompareSpec(SearchSpec):
    """Decide whether two classifiers' d* differ, by searching both on the same planes."""

    entry_point: ClassVar[str] = "compare"

    precision: float = parameter(
        0.1, POSITIVE, "`ball` only. The wanted standard error of each target's log ratio of d*50."
    )
    other_model: Any = parameter(
        None,
        Several(Source()),
        "Model B, given as --model gives A. By default, the bundled model trained on a twelfth of its images.",
        unset="bundled",
    )
    other_mean: tuple[float, ...] | None = parameter(None, Several(Number()), "--mean for model B.", unset="same")
    other_std: tuple[float, ...] | None = parameter(None, Several(POSITIVE), "--std for model B.", unset="same")

    def check(self) -> None:
        super().check()
        if self.model is not None and self.other_model is None:
            raise InputError("There is nothing to compare --model with. Give --other-model too.")
