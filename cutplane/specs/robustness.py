"""Parameters of `robustness`."""

from dataclasses import dataclass
from typing import ClassVar

import click

from cutplane.errors import InputError
from cutplane.specs.base import parameter
from cutplane.specs.common import ClassifierSpec
from cutplane.specs.kinds import POSITIVE, Integer, Several, Source

# The common corruptions of Hendrycks and Dietterich (2019).
CORRUPTIONS = (
    *("gaussian_noise", "shot_noise", "impulse_noise"),
    *("defocus_blur", "glass_blur", "motion_blur", "zoom_blur"),
    *("snow", "frost", "fog", "brightness"),
    *("contrast", "elastic_transform", "pixelate", "jpeg_compression"),
)
SEVERITIES = (1, 2, 3, 4, 5)
COSTLY_IMAGES = 500


@dataclass(frozen=True, kw_only=True)
class RobustnessSpec(ClassifierSpec):
    """Score a classifier under noise, common corruptions and a PGD attack."""

    entry_point: ClassVar[str] = "robustness"

    images: int | None = parameter(
        None,
        Integer(min=1),
        f"The most test images for each score. By default all, but {COSTLY_IMAGES} for PGD and generated corruptions.",
    )
    noise_std: float = parameter(0.05, POSITIVE, "The Gaussian noise of `noise_accuracy`, in [0, 1] units.")
    noise_sweep: tuple[float, ...] = parameter((0.01, 0.02, 0.1, 0.2), Several(POSITIVE), "Further noise levels.")
    corruptions: tuple[str, ...] | None = parameter(
        None, Several(click.STRING), "Names, `all` or `none`. By default all 15, if the data is grey or RGB images."
    )
    corruption_source: str | None = parameter(
        None,
        Source(),
        "`official` (CIFAR-10-C or CIFAR-100-C, a 2.9 GB download), `generated`, or a folder in the official layout. "
        "By default the official files if they are on this host, else generated.",
    )
    pgd_steps: int = parameter(20, Integer(0, 10_000), "Steps of the attack. 0 skips it.")
    pgd_norm: str = parameter("linf", click.Choice(["linf", "l2"]), "The norm that bounds the attack.")
    pgd_epsilon: float | None = parameter(None, POSITIVE, "The bound. By default 8/255 for `linf` and 0.5 for `l2`.")

    @property
    def epsilon(self) -> float:
        return self.pgd_epsilon or {"linf": 8 / 255, "l2": 0.5}[self.pgd_norm]

    @property
    def corruption_names(self) -> tuple[str, ...]:
        asked = self.corruptions or ("all",)
        return tuple(name for name in CORRUPTIONS if name in asked or asked == ("all",))

    def check(self) -> None:
        if self.corruptions not in (None, ("all",), ("none",)):
            for name in self.corruptions or ():
                if name not in CORRUPTIONS:
                    raise InputError(
                        f"There is no corruption {name!r}. Give `all`, `none`, or some of {', '.join(CORRUPTIONS)}."
                    )
        if not isinstance(self.corruption_source, str | None):
            raise InputError("--corruption-source must be `official`, `generated` or the path of a folder.")
        if not self.corruption_names:
            self.refuse_unused(("corruption_source",), "with --corruptions none")
        if self.pgd_steps == 0:
            self.refuse_unused(("pgd_norm", "pgd_epsilon"), "with --pgd-steps 0")
