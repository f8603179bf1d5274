"""Time an image's training: cutplane with each augmentation, against `model.fit` on arrays in memory with none.

    python benchmarks/training_speed.py [--dataset cifar10] [--architectures simple-cnn,resnet-20]

Both train the same network with the same optimiser, in float32. `model.fit` gets its images ready scaled, and is
spared the weight decay of SGD. Compilation is left out, and the contestants take turns so that drift hits all alike.
"""

import dataclasses
import time
from collections.abc import Callable

import click
import numpy as np

from cutplane import console
from cutplane.specs import TrainSpec
from cutplane.training.backend import NAME, keras
from cutplane.training.preparation import load_images, prepare
from cutplane.training.recipes import choose_recipe, make_optimizer
from cutplane.training.trainer import Trainer

AUGMENTATIONS = ("none", "flip-shift", "noise", "autoaugment")
BASELINE = "model.fit"
# Low enough that nothing diverges. The time does not depend on it.
RATE = 1e-3

Epoch = Callable[[], object]


def keras_epoch(spec: TrainSpec, trainer: Trainer) -> Epoch:
    model, examples = keras.models.clone_model(trainer.model), trainer.feed.examples
    optimizer = make_optimizer(choose_recipe(spec), RATE, model.trainable_variables)
    model.compile(optimizer, keras.losses.SparseCategoricalCrossentropy(from_logits=True), metrics=["accuracy"])
    pixels = examples.pixels()
    return lambda: model.fit(pixels, examples.labels, batch_size=spec.batch_size, verbose=0)


def contestants(spec: TrainSpec) -> dict[str, Epoch]:
    dataset = load_images(spec)
    trainers = {name: prepare(dataclasses.replace(spec, augmentation=name), dataset)[0] for name in AUGMENTATIONS}
    ours = {f"cutplane, {name}": trainer.train_epoch for name, trainer in trainers.items()}
    return {BASELINE: keras_epoch(spec, trainers["none"]), **ours}


def seconds(epoch: Epoch) -> float:
    started = time.perf_counter()
    epoch()
    return time.perf_counter() - started


@click.command(help=__doc__)
@click.option("--dataset", default="cifar10")
@click.option("--architectures", default="simple-cnn,resnet-20")
@click.option("--images", default=5120, help="In one timed epoch.")
@click.option("--rounds", default=5)
def main(dataset: str, architectures: str, images: int, rounds: int) -> None:
    rows = []
    for architecture in architectures.split(","):
        epochs = contestants(
            TrainSpec(
                architecture=architecture,
                dataset=dataset,
                train_size=images,
                epochs=rounds + 1,
                learning_rate=RATE,
                mixed_precision=False,
            )
        )
        times = np.array([[seconds(epoch) for epoch in epochs.values()] for _ in range(rounds + 1)])[1:]
        for name, own in zip(epochs, times.T, strict=True):
            speed = times[:, 0] / own
            spread = f"{np.median(speed):.2f} ({speed.min():.2f} to {speed.max():.2f})"
            rows.append((architecture, name, f"{np.median(own) / images * 1e3:.3f}", spread))
    print(f"{dataset}, {images} images an epoch, median of {rounds} rounds, Keras {keras.__version__} on {NAME}")
    print(console.table(("architecture", "trainer", "ms an image", f"speed against {BASELINE}"), rows))


if __name__ == "__main__":
    main()
