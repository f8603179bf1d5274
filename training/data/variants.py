"""Pope et al.'s changes to data: resizing alters only the number of pixels, and noise adds dimensions."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cutplane.errors import InputError
from cutplane.geometry.parallel import slices
from cutplane.training.data.dataset import CHUNK_VALUES, Dataset, Rows, Split

MAX_BASIS_VALUES = 2**27


@dataclass(frozen=True, eq=False)
class Resized:
    """Images at `side` × `side`, each pixel a copy of the nearest one towards the top left, as in PyTorch."""

    images: Rows
    side: int

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.images.shape[0], self.side, self.side, self.images.shape[3])

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.images.dtype

    def __getitem__(self, index: Any) -> NDArray[Any]:
        rows = np.arange(self.shape[0])[index]
        if rows.ndim == 0:
            return self._sampled(self.images[int(rows)])
        # The originals may be far larger than what is asked for.
        pieces = slices(len(rows), CHUNK_VALUES // int(np.prod(self.images.shape[1:]))) or [slice(0)]
        return np.concatenate([self._sampled(self.images[rows[piece]]) for piece in pieces])

    def _sampled(self, images: NDArray[Any]) -> NDArray[Any]:
        for axis in (-3, -2):
            images = images.take(np.arange(self.side) * images.shape[axis] // self.side, axis)
        return images


@dataclass(frozen=True, eq=False)
class Noisy:
    """Pixels in [0, 1] with `dim` uniform random numbers each. A row's noise does not depend on how it is read.

    `pixels` puts them in place of values chosen anew for each image. `hypercube` adds them along fixed directions.
    """

    clean: Split
    dim: int
    kind: str
    seed: tuple[int, ...]
    # Noise may take the range well past 0 and 1, so it could not be told from the values.
    white = 1.0

    def __post_init__(self) -> None:
        size = int(np.prod(self.clean.shape))
        if self.dim > size:
            raise InputError(f"--noise-dim is {self.dim}, but a sample has only {size} values.")
        if self.kind == "hypercube" and self.dim * size > MAX_BASIS_VALUES:
            raise InputError(f"{self.dim} directions among {size} values are too many. Use --noise-kind pixels.")

    @property
    def shape(self) -> tuple[int, ...]:
        return self.clean.samples.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(np.float32)

    @cached_property
    def _directions(self) -> NDArray[np.float32]:
        random = np.random.default_rng(self.seed[0]).standard_normal((np.prod(self.clean.shape), self.dim), np.float32)
        return np.linalg.qr(random)[0].T

    def __getitem__(self, index: Any) -> NDArray[np.float32]:
        pixels = np.ascontiguousarray(self.clean.pixels(index))
        rows = np.atleast_1d(np.arange(len(self.clean))[index])
        flat, generators = pixels.reshape(len(rows), -1), [np.random.default_rng([*self.seed, row]) for row in rows]
        noise = np.array([rng.random(self.dim, np.float32) for rng in generators])
        if self.kind == "hypercube":
            flat += (noise - 0.5) @ self._directions
        else:
            places = np.array([rng.choice(flat.shape[1], self.dim, replace=False) for rng in generators])
            np.put_along_axis(flat, places, noise, axis=1)
        return pixels


def resized(dataset: Dataset, side: int) -> Dataset:
    if len(dataset.train.shape) != 3:
        raise InputError(f"--resize needs images, but {dataset.source} holds vectors. Leave it out.")
    if dataset.train.shape[:2] == (side, side):
        return dataset
    return _changed(dataset, lambda split, _: Resized(split.samples, side))


def with_noise(dataset: Dataset, dim: int, kind: str = "pixels", seed: int = 0) -> Dataset:
    return _changed(dataset, lambda split, place: Noisy(split, dim, kind, (seed, 1 + place)))


def _changed(dataset: Dataset, change: Callable[[Split, int], Rows]) -> Dataset:
    train, test = dataset.train, dataset.test
    return dataclasses.replace(
        dataset,
        train=Split(change(train, 0), train.labels),
        test=None if test is None else Split(change(test, 1), test.labels),
    )
