"""Data as every entry point sees it, whatever it was read from."""

import dataclasses
import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from cutplane.errors import InputError
from cutplane.geometry.points import require_finite

CHUNK_VALUES = 2**23
# Added noise and resampling push pixels a little out of range. Standardised images go much further.
UNIT_RANGE = (-0.75, 1.75)


class EmptyDataError(InputError):
    """The caller may know how many rows it needs, and say so."""

    def __init__(self, source: object) -> None:
        super().__init__(f"{source} has no rows of numbers. It needs at least 2, one sample a row.")
        self.source = source


class Rows(Protocol):
    """An array, a memory map or a folder of images: anything that hands out rows on demand."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> np.dtype[Any]: ...

    def __getitem__(self, index: Any, /) -> Any: ...


@dataclass(frozen=True, eq=False)
class Split:
    """`samples` are as stored, N×H×W×C for images and N×D for vectors. `labels` count from 0."""

    samples: Rows
    labels: NDArray[np.int64] | None = None

    def __len__(self) -> int:
        return self.samples.shape[0]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.samples.shape[1:]

    def chunks(self) -> Iterator[slice]:
        """Slices that cover the rows in bounded memory."""
        rows = max(1, CHUNK_VALUES // int(np.prod(self.shape)))
        return (slice(start, min(start + rows, len(self))) for start in range(0, len(self), rows))

    def pixels(self, index: Any) -> NDArray[np.float32]:
        """Rows as float32, with images scaled to [0, 1]."""
        return np.asarray(self.samples[index], dtype=np.float32) / np.float32(self.white)

    @cached_property
    def white(self) -> float:
        """The stored value that stands for 1. Vectors that are not flattened images keep their units."""
        if stated := getattr(self.samples, "white", None):
            return float(stated)
        if self.samples.dtype == np.uint8:
            return 255.0
        low, high, whole = np.inf, -np.inf, True
        for chunk in self.chunks():
            values = np.asarray(self.samples[chunk])
            require_finite(values, range(chunk.start, chunk.stop))
            low, high = min(low, float(values.min())), max(high, float(values.max()))
            whole = whole and bool((values == values.astype(np.int64)).all())
        if len(self.shape) == 1:
            return 255.0 if whole and low >= 0 and 127 < high <= 255 else 1.0
        if UNIT_RANGE[0] <= low and high <= UNIT_RANGE[1]:
            return 1.0
        if low >= 0 and high <= 255:
            return 255.0
        if self.samples.dtype == np.uint16:
            return 65535.0
        raise InputError(
            f"The images range from {low:.3g} to {high:.3g}, which is neither 0-1 nor 0-255. "
            "Give the raw pixels, and the model's normalisation as --mean and --std."
        )


@dataclass(frozen=True, eq=False)
class Dataset:
    """`source` loads it again. `ordered_classes` is false when only the alphabet put the names in order."""

    source: str
    train: Split
    test: Split | None = None
    class_names: tuple[str, ...] = ()
    ordered_classes: bool = True

    @property
    def held_out(self) -> Split:
        """The test split, or all there is."""
        return self.train if self.test is None else self.test

    def relabelled(self, new_label: NDArray[np.int64]) -> "Dataset":
        """The same data with class i renumbered as new_label[i]."""

        def relabel(split: Split) -> Split:
            return Split(split.samples, None if split.labels is None else new_label[split.labels])

        return dataclasses.replace(
            self,
            train=relabel(self.train),
            test=None if self.test is None else relabel(self.test),
            class_names=tuple(self.class_names[old] for old in np.argsort(new_label)),
            ordered_classes=True,
        )


def digest(*arrays: NDArray[Any]) -> str:
    hasher = hashlib.sha256()
    for array in arrays:
        hasher.update(f"{array.dtype}{array.shape}".encode())
        hasher.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return hasher.hexdigest()[:32]
