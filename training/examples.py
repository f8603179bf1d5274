"""Which images a model trains and is tested on, and with which labels."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cutplane.errors import InputError
from cutplane.training.data.dataset import CHUNK_VALUES, Dataset, Split

HELD_OUT_SHARE = 0.1
STATISTICS_IMAGES = 5000
# Independent random streams of one seed.
SUBSET, LABELS, ORDER, AUGMENTATION = range(4)


@dataclass(frozen=True, eq=False)
class Examples:
    """Rows of a split, each with its label. Their pixels are read on demand."""

    split: Split
    rows: NDArray[np.int64]
    labels: NDArray[np.int64]

    @classmethod
    def of(cls, split: Split) -> "Examples":
        assert split.labels is not None
        return cls(split, np.arange(len(split)), split.labels)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: slice | NDArray[np.int64] | NDArray[np.bool_]) -> "Examples":
        return Examples(self.split, self.rows[index], self.labels[index])

    def pixels(self) -> NDArray[np.float32]:
        return self.split.pixels(self.rows)

    def batches(self, size: int | None = None) -> Iterator["Examples"]:
        """By default, as large as fits in bounded memory."""
        size = size or max(1, CHUNK_VALUES // int(np.prod(self.split.shape)))
        return (self[start : start + size] for start in range(0, len(self), size))

    def sample(self, limit: int) -> "Examples":
        """At most `limit` of them, the same ones whatever the run's seed."""
        return self[np.sort(np.random.default_rng(0).permutation(len(self))[:limit])]


def _rank_in_class(labels: NDArray[np.int64], rng: np.random.Generator) -> NDArray[np.int64]:
    """A random numbering of each class's members, from 0."""
    order = np.lexsort((rng.random(len(labels)), labels))
    ranks = np.empty(len(labels), np.int64)
    ranks[order] = np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])
    return ranks


def train_and_test(dataset: Dataset) -> tuple[Examples, Examples]:
    """Data without labelled test images gives up a fixed tenth of each class."""
    if dataset.train.labels is None:
        raise InputError(f"{dataset.source} has no labels. Add an array y, or put each class in its own folder.")
    train = Examples.of(dataset.train)
    if dataset.test is not None and dataset.test.labels is not None:
        return train, Examples.of(dataset.test)
    counts = np.bincount(train.labels)
    held_out_counts = np.minimum(np.ceil(HELD_OUT_SHARE * counts), counts - 1)
    is_held_out = _rank_in_class(train.labels, np.random.default_rng(0)) < held_out_counts[train.labels]
    if not is_held_out.any():
        raise InputError(f"Every class of {dataset.source} has only one image. Check that its labels are classes.")
    return train[~is_held_out], train[is_held_out]


def balanced_subset(examples: Examples, size: int, seed: int) -> Examples:
    """Class sizes differ by one at most. With one seed, a smaller subset lies inside a larger one."""
    if size == len(examples):
        return examples
    counts = np.unique(examples.labels, return_counts=True)[1]
    largest = len(counts) * counts.min() + (counts > counts.min()).sum()
    if not len(counts) <= size <= largest:
        raise InputError(
            f"--train-size {size} cannot be balanced over {len(counts)} classes, the smallest of which has "
            f"{counts.min()} training images. Give {len(counts)} to {largest}, or leave it out for all {len(examples)}."
        )
    ranks = _rank_in_class(examples.labels, np.random.default_rng([seed, SUBSET]))
    return examples[np.sort(np.lexsort((examples.labels, ranks))[:size])]


def with_shuffled_labels(examples: Examples, seed: int) -> Examples:
    return Examples(examples.split, examples.rows, np.random.default_rng([seed, LABELS]).permutation(examples.labels))


def channel_statistics(examples: Examples) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """The mean and standard deviation of each channel, rounded so that every host finds the same."""
    sample = examples.sample(STATISTICS_IMAGES)
    moments = np.zeros((2, examples.split.shape[-1]))
    for batch in sample.batches():
        pixels = batch.pixels().astype(np.float64)
        moments += np.einsum("nhwc->c", pixels), np.einsum("nhwc,nhwc->c", pixels, pixels)
    mean, square = moments / (len(sample) * np.prod(examples.split.shape[:2]))
    std = np.sqrt(np.maximum(square - mean**2, 0)).round(4)
    return tuple(mean.round(4).tolist()), tuple(np.where(std > 0, std, 1.0).tolist())
