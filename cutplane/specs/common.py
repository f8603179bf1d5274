"""Parameters that several entry points share."""

from dataclasses import dataclass
from typing import Any

import click

from cutplane.specs.base import Spec, parameter
from cutplane.specs.kinds import POSITIVE, Boolean, Integer, Number, Several, Source

DATASET_HELP = "A known name, an .npz or .npy file, or an IDX, CIFAR or image folder."


@dataclass(frozen=True, kw_only=True)
class RunSpec(Spec):
    """What every entry point takes."""

    seed: int = parameter(0, Integer(0, 2**31 - 1), "Fixes every random choice.")
    experiment: str | None = parameter(
        None, click.STRING, "MLflow experiment. With `mlflow run`, use its --experiment-name instead."
    )
    run_name: str | None = parameter(None, click.STRING, "Name of the run in MLflow.")


@dataclass(frozen=True, kw_only=True)
class ClassifierSpec(RunSpec):
    """What every entry point that runs a trained model on data takes."""

    model: Any = parameter(
        None,
        Several(Source()),
        "A Keras file, a SavedModel, a hub name such as timm/resnet18.a1_in1k, an MLflow URI or a run id. "
        "Several make an ensemble.",
        unset="bundled",
    )
    dataset: Any = parameter(
        None, Source(), f"{DATASET_HELP} By default, what the model was trained on, or the bundled sample."
    )
    mean: tuple[float, ...] = parameter(
        (0.0,),
        Several(Number()),
        "The model expects (x - mean) / std, with x in [0, 1]. One, or one a channel. A hub model brings its own.",
    )
    std: tuple[float, ...] = parameter(
        (1.0,), Several(POSITIVE), "See --mean. For a model that takes pixels in 0-255, give 1/255."
    )
    input_size: int | None = parameter(
        None,
        Integer(1, 4096),
        "Bring photos to RGB squares of this side, for a model that states no size, such as a PyTorch module.",
        late=True,
    )
    trust_model: bool = parameter(
        False, Boolean(), "Let the model file run its own code: a Lambda layer, a SavedModel, a pickle."
    )
