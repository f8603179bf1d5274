"""From a spec and its data to a trainer, refusing what cannot be trained."""

from cutplane import console
from cutplane.errors import InputError
from cutplane.specs.train import TrainSpec
from cutplane.training.architectures.blueprint import Blueprint
from cutplane.training.augmentation import Augmentation
from cutplane.training.backend import HAS_GPU
from cutplane.training.batches import Feed
from cutplane.training.data.dataset import Dataset
from cutplane.training.data.loading import load_dataset
from cutplane.training.examples import (
    Examples,
    balanced_subset,
    channel_statistics,
    train_and_test,
    with_shuffled_labels,
)
from cutplane.training.recipes import choose_recipe
from cutplane.training.trainer import Trainer


def load_images(spec: TrainSpec) -> Dataset:
    side = spec.image_size
    dataset = load_dataset(spec.dataset, (side, side, 3) if side else None)
    shape = dataset.train.shape
    if len(shape) != 3:
        raise InputError(f"{dataset.source} holds vectors, but training needs images. Reshape them to N×H×W×C.")
    if side and shape[:2] != (side, side):
        raise InputError(
            f"--image-size resizes only a folder of image files, and {dataset.source} has a fixed "
            f"{shape[0]}×{shape[1]}. Leave it out."
        )
    return dataset


def uses_mixed_precision(spec: TrainSpec) -> bool:
    return HAS_GPU if spec.mixed_precision is None else spec.mixed_precision


def prepare(spec: TrainSpec, dataset: Dataset) -> tuple[Trainer, Examples]:
    """A trainer before its first epoch, and the images to test it on."""
    train, test = train_and_test(dataset)
    if len(set(train.labels.tolist())) < 2:
        raise InputError(f"The training images of {dataset.source} are all of one class. Training needs two or more.")
    if test.split is train.split:
        console.note(f"The data has no labelled test images, so {len(test)} are held out.")
    # The whole test set is next read after the last epoch. Removing a bad image then would start a new training.
    for batch in test.batches():
        batch.pixels()
    if spec.train_size is not None:
        train = balanced_subset(train, spec.train_size, spec.seed)
    if spec.random_labels:
        train = with_shuffled_labels(train, spec.seed)
    mean, std = channel_statistics(train)
    recipe = choose_recipe(spec)
    blueprint = Blueprint(spec.network, dataset.train.shape, len(dataset.class_names), mean, std)
    feed = Feed(train, spec.batch_size, Augmentation(recipe.augmentation, mean, spec.noise_std), spec.seed)
    return Trainer(blueprint, recipe, feed, mixed_precision=uses_mixed_precision(spec)), test
