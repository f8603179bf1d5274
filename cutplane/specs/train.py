"""Parameters of `train`."""

from dataclasses import dataclass
from typing import Any, ClassVar

import click

from cutplane.errors import InputError
from cutplane.specs.architecture import NAMES, Architecture
from cutplane.specs.base import parameter
from cutplane.specs.common import DATASET_HELP, RunSpec
from cutplane.specs.kinds import POSITIVE, Boolean, Integer, Number, Several, Source

BY_RECIPE = "By default, the recipe's."


@dataclass(frozen=True, kw_only=True)
class TrainSpec(RunSpec):
    """Train an image classifier, resuming if the same training was interrupted."""

    entry_point: ClassVar[str] = "train"

    architecture: str | None = parameter(
        None, click.STRING, f"{NAMES}. By default simple-cnn, or resnet-20 and wrn-28-2 for the paper's recipes."
    )
    width: float | None = parameter(None, POSITIVE, "Multiplies the channels. `wrn-28` at width 10 is `wrn-28-10`.")
    dataset: Any = parameter(None, Source(), DATASET_HELP, unset="bundled")
    image_size: int | None = parameter(
        None, Integer(1, 4096), "The side that a folder's images are resized to. By default, their commonest size."
    )
    recipe: str = parameter(
        "short",
        click.Choice(["short", "paper-resnet", "paper-wrn"]),
        "`short` takes 10 epochs. The other two are the paper's, of 200.",
    )
    epochs: int | None = parameter(None, Integer(0, 100_000), f"The rate's schedule stretches to fit. {BY_RECIPE}")
    batch_size: int = parameter(128, Integer(2, 65_536), "Images in one step.")
    learning_rate: float | None = parameter(None, POSITIVE, f"The highest rate. {BY_RECIPE}")
    weight_decay: float | None = parameter(None, Number(min=0), f"Of convolution and dense kernels. {BY_RECIPE}")
    augmentation: str | None = parameter(
        None, click.Choice(["none", "shift", "flip-shift", "autoaugment", "noise"]), BY_RECIPE
    )
    noise_std: float = parameter(0.1, POSITIVE, "`--augmentation noise` only. Its standard deviation, in [0, 1] units.")
    train_size: int | None = parameter(
        None, Integer(min=2), "Train on a class-balanced subset of this many images.", unset="all"
    )
    random_labels: bool = parameter(False, Boolean(), "Shuffle the training labels, once.")
    until_fitted: bool = parameter(
        False, Boolean(), "Stop at 100% training accuracy. --epochs is then the limit, 200 by default."
    )
    snapshots: tuple[int, ...] | None = parameter(
        None,
        Several(Integer(min=0)),
        "Also log the model after these epochs, for `--model RUN_ID@EPOCH`. 0 is the untrained model.",
        unset="none",
    )
    mixed_precision: bool | None = parameter(
        None, Boolean(), "Compute in bfloat16. By default, on a GPU only. It also speeds up CPUs that have bfloat16."
    )

    @property
    def architecture_name(self) -> str:
        wide = "wrn-28" if self.width else "wrn-28-2"
        return self.architecture or {"short": "simple-cnn", "paper-resnet": "resnet-20", "paper-wrn": wide}[self.recipe]

    @property
    def network(self) -> Architecture:
        return Architecture.parse(self.architecture_name, self.width)

    def check(self) -> None:
        Architecture.parse(self.architecture_name, self.width)
        if self.augmentation != "noise":
            self.refuse_unused(("noise_std",), "without --augmentation noise")
        if self.snapshots and self.epochs is not None and max(self.snapshots) > self.epochs:
            raise InputError(
                f"--snapshots asks for epoch {max(self.snapshots)}, but training ends at {self.epochs}. Raise --epochs."
            )
