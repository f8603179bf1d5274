"""The data as a probe uses it: images to start from, and the scale of distances between them."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import pdist

from cutplane.errors import InputError
from cutplane.training.data.dataset import Split

MAX_IMAGES = 10_000
DISTANCE_IMAGES = 500
DISTANCE_VALUES = 2**24


def shuffled_rows(split: Split, limit: int = MAX_IMAGES) -> NDArray[np.int64]:
    """A fixed sample of rows. It follows their contents, so sorting a file by class changes nothing."""
    order = np.arange(len(split))
    rng = np.random.default_rng(0)
    if isinstance(split.samples, np.ndarray):
        direction = rng.standard_normal(int(np.prod(split.shape)))
        keys = [split.pixels(chunk).reshape(-1, len(direction)) @ direction for chunk in split.chunks()]
        order = np.argsort(np.concatenate(keys), kind="stable")
    return rng.permutation(order)[:limit]


class Pool:
    """Rows of a split, each with a class."""

    def __init__(self, split: Split, rows: NDArray[np.int64], labels: NDArray[np.int64]) -> None:
        self.split, self.rows, self.labels = split, rows, labels

    def pixels(self, index: int | slice | NDArray[np.int64]) -> NDArray[np.float32]:
        return self.split.pixels(self.rows[index])

    @cached_property
    def median_distance(self) -> float:
        """Between two images. No seed affects it, so every run on this data gets the same."""
        count = int(np.clip(DISTANCE_VALUES // np.prod(self.split.shape), 2, DISTANCE_IMAGES))
        sample = self.pixels(slice(count))
        median = float(np.median(pdist(sample.reshape(len(sample), -1)))) if len(sample) > 1 else 0.0
        if median == 0:
            raise InputError("The data has too few distinct images to set a scale. Give more images, or --radius.")
        return median
