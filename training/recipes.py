"""Named ways to train, and the optimiser that each one stands for."""

import dataclasses
from dataclasses import dataclass
from typing import Any

from cutplane.specs.train import TrainSpec
from cutplane.training.backend import keras

MOMENTUM = 0.9
WARM_UP_SHARE = 0.2
# Epochs 80 and 120 of 200.
DROP_SHARES = (0.4, 0.6)
UNTIL_FITTED_EPOCHS = 200
# A mirrored digit is not a digit.
UNFLIPPABLE = ("mnist", "svhn")


@dataclass(frozen=True)
class Recipe:
    """With `sgd` and `nesterov`, `weight_decay` times each kernel joins its gradient. `adamw` decouples it."""

    optimizer: str
    schedule: str
    epochs: int
    learning_rate: float
    weight_decay: float
    augmentation: str

    @property
    def coupled_decay(self) -> float:
        return 0.0 if self.optimizer == "adamw" else self.weight_decay


PAPER = {
    "paper-resnet": Recipe("sgd", "steps", 200, 0.1, 1e-4, "none"),
    "paper-wrn": Recipe("nesterov", "cosine", 200, 0.1, 5e-4, "autoaugment"),
}
SHORT_WITH_BATCH_NORM = Recipe("nesterov", "triangle", 10, 0.2, 5e-4, "flip-shift")
# Without batch normalisation, SGD at such a rate diverges.
SHORT = {
    "simple-cnn": Recipe("adamw", "triangle", 10, 3e-3, 0.05, "none"),
    "vit": Recipe("adamw", "triangle", 10, 1e-3, 0.05, "flip-shift"),
}
OVERRIDES = ("epochs", "learning_rate", "weight_decay", "augmentation")


def choose_recipe(spec: TrainSpec) -> Recipe:
    """The named recipe, changed by whatever the spec sets."""
    recipe = PAPER.get(spec.recipe) or SHORT.get(spec.network.family, SHORT_WITH_BATCH_NORM)
    if spec.recipe == "short":
        if spec.until_fitted or spec.random_labels:
            recipe = dataclasses.replace(recipe, augmentation="none")
        elif recipe.augmentation == "flip-shift" and isinstance(spec.dataset, str) and spec.dataset in UNFLIPPABLE:
            recipe = dataclasses.replace(recipe, augmentation="shift")
    if spec.until_fitted:
        recipe = dataclasses.replace(recipe, epochs=UNTIL_FITTED_EPOCHS)
    given = {name: getattr(spec, name) for name in OVERRIDES if getattr(spec, name) is not None}
    return dataclasses.replace(recipe, **given)


def resolved(spec: TrainSpec) -> TrainSpec:
    """The spec with nothing left to the recipe, so that the run's parameters are the values in use."""
    recipe = choose_recipe(spec)
    settings = {name: getattr(recipe, name) for name in OVERRIDES}
    return dataclasses.replace(spec, architecture=spec.architecture_name, width=spec.network.width, **settings)


class Triangle(keras.optimizers.schedules.LearningRateSchedule):
    """A straight rise to `peak` and a straight fall, with no step wasted at a rate of zero."""

    def __init__(self, peak: float, steps: int) -> None:
        self.peak, self.steps = peak, steps

    def __call__(self, step: Any) -> Any:
        done = (keras.ops.cast(step, "float32") + 0.5) / self.steps
        return self.peak * keras.ops.minimum(done / WARM_UP_SHARE, (1 - done) / (1 - WARM_UP_SHARE))


def schedule(recipe: Recipe, steps_an_epoch: int) -> Any:
    """The rate as a function of the step, counted from 0."""
    rate, steps = recipe.learning_rate, max(1, recipe.epochs * steps_an_epoch)
    if recipe.schedule == "steps":
        # Keras's boundaries are the last steps at the old rate.
        boundaries = [max(0, round(share * steps) - 1) for share in DROP_SHARES]
        return keras.optimizers.schedules.PiecewiseConstantDecay(boundaries, [rate, rate / 10, rate / 100])
    if recipe.schedule == "cosine":
        return keras.optimizers.schedules.CosineDecay(rate, steps)
    return Triangle(rate, steps)


def is_decayed(variable: Any) -> bool:
    return bool(variable.name == "kernel")


def make_optimizer(recipe: Recipe, rate: Any, variables: list[Any]) -> Any:
    if recipe.optimizer == "adamw":
        optimizer = keras.optimizers.AdamW(rate, weight_decay=recipe.weight_decay)
        optimizer.exclude_from_weight_decay([variable for variable in variables if not is_decayed(variable)])
    else:
        optimizer = keras.optimizers.SGD(rate, MOMENTUM, nesterov=recipe.optimizer == "nesterov")
    optimizer.build(variables)
    return optimizer
