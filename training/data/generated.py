"""Data sets of known intrinsic dimension, made from their name alone so that any host has them."""

import dataclasses
import re
from functools import lru_cache

from cutplane.errors import InputError
from cutplane.training.data.dataset import Dataset, Split
from cutplane.training.data.variants import resized

# generated-D, or generated-D@SIDE for the same images at another resolution.
GENERATED_NAME = re.compile(r"generated-([1-9][0-9]{0,3})(?:@([1-9][0-9]{0,8}))?")
TRAINING_IMAGES, TEST_IMAGES = 10_000, 2000
MAX_SIDE = 1024


@lru_cache(maxsize=1)
def _images(dim: int) -> Dataset:
    # Keras takes seconds to import, and other data needs none of it.
    from cutplane.training.backend import keras
    from cutplane.training.generator import BUNDLED_GENERATOR, Generator

    whole = Generator(keras.saving.load_model(BUNDLED_GENERATOR)).dataset(dim, TRAINING_IMAGES + TEST_IMAGES)
    samples, labels = whole.train.samples, whole.train.labels
    assert labels is not None
    train, test = (
        Split(samples[rows], labels[rows]) for rows in (slice(TRAINING_IMAGES), slice(TRAINING_IMAGES, None))
    )
    return dataclasses.replace(whole, train=train, test=test)


def generated_data(name: re.Match[str]) -> Dataset:
    """Two classes of images from the bundled generator, with D of its latent inputs free."""
    if int(name[2] or 0) > MAX_SIDE:
        raise InputError(f"{name[0]} is past the limit of {MAX_SIDE} pixels a side. Choose a smaller one.")
    dataset = _images(int(name[1]))
    return dataclasses.replace(resized(dataset, int(name[2])) if name[2] else dataset, source=name[0])
