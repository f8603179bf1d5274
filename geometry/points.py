"""A set of distinct points, held as row numbers into an array that is never copied whole."""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from cutplane.errors import InputError
from cutplane.geometry.parallel import in_parallel, slices

BLOCK_VALUES = 2**20
# With a typical row's offset in this range, and no row more remote than this, squares fit in float32.
SAFE_SPREAD = (1e-3, 1e3)
MAX_REMOTENESS = 1e12
TYPICAL_ROWS = 31

Indices = NDArray[np.intp]
Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Points:
    """`values` is N×D and may be a memory map. All lengths are in its units times `scale`."""

    values: NDArray[Any]
    rows: Indices
    scale: float = 1.0

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def columns(self) -> int:
        return int(self.values.shape[1])

    def subset(self, chosen: Any) -> "Points":
        return dataclasses.replace(self, rows=self.rows[chosen])

    def sample(self, count: int, seed: int) -> Indices:
        return random_rows(len(self), count, seed)

    def spaced(self, count: int) -> Indices:
        """At most `count` points, spread evenly over the rows."""
        return np.arange(0, len(self), math.ceil(len(self) / count))

    def blocks(self) -> list[slice]:
        return slices(len(self), BLOCK_VALUES // self.columns)

    def stored(self, chosen: Any) -> NDArray[Any]:
        if isinstance(chosen, slice) and len(self.rows) == len(self.values):
            return self.values[chosen]
        return self.values.take(self.rows[chosen], axis=0)

    def strip(self, chosen: Indices, columns: slice) -> "Points":
        """A copy of some columns of some points."""
        return Points(self.values[self.rows[chosen], columns], np.arange(len(chosen)), self.scale)

    def offsets(self, chosen: Any, origin: NDArray[Any], dtype: DTypeLike = np.float32) -> NDArray[Any]:
        """Points minus `origin`. The subtraction comes before any rounding, so a large offset costs no precision."""
        stored = self.stored(chosen)
        exact = np.result_type(stored.dtype, dtype)
        offsets = stored.astype(exact, copy=stored.base is not None)
        offsets -= origin.astype(exact, copy=False)
        if self.scale != 1:
            offsets *= self.scale
        return offsets.astype(dtype, copy=False)

    def centre(self, chosen: Any) -> NDArray[Any]:
        """Their mean in the stored type, which `offsets` subtracts exactly in any precision."""
        return self.stored(chosen).mean(axis=0, dtype=np.float64).astype(self.values.dtype)


def random_rows(total: int, count: int, seed: int) -> Indices:
    """At most `count` of `total`, in order. With one seed, a smaller sample lies within a larger."""
    if count >= total:
        return np.arange(total)
    return np.sort(np.random.default_rng(seed).permutation(total)[:count])


def squared_lengths(vectors: NDArray[Any]) -> NDArray[Any]:
    return np.einsum("...i,...i->...", vectors, vectors)


def require_finite(values: NDArray[Any], row_numbers: Sequence[int] | Indices) -> None:
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        row = row_numbers[int(np.isfinite(values).reshape(len(values), -1).all(axis=1).argmin())]
        raise InputError(f"Row {row} of the data (counting from 0) holds NaN or infinity. Remove or repair it.")


def _words(block: NDArray[Any]) -> NDArray[Any]:
    """Rows as unsigned integers that are equal exactly when the rows are. Adding 0 turns -0.0 into 0.0."""
    block = np.ascontiguousarray(block + block.dtype.type(0) if block.dtype.kind == "f" else block)
    return block.view(f"u{math.gcd(4, block[0].nbytes)}")


def _survey(everything: Points, row_numbers: Indices) -> tuple[NDArray[np.uint64], float]:
    """In one pass: a fingerprint of each row, and the range of all values."""
    width = _words(everything.values[:1]).shape[1]
    multipliers = np.random.default_rng(0).integers(2**64, size=width, dtype=np.uint64)

    def survey(block: slice) -> tuple[NDArray[np.uint64], float, float]:
        values = everything.values[block]
        low, high = float(values.min()), float(values.max())
        if not math.isfinite(high - low):
            require_finite(values, row_numbers[block])
        return np.einsum("ij,j->i", _words(values), multipliers), low, high

    fingerprints, lows, highs = zip(*in_parallel(survey, everything.blocks()), strict=True)
    return np.concatenate(fingerprints), max(highs) - min(lows)


def _first_occurrences(everything: Points, fingerprints: NDArray[np.uint64]) -> Indices:
    ordered = np.sort(fingerprints)
    keep = np.ones(len(everything), bool)
    suspects = everything.rows if (ordered[1:] == ordered[:-1]).any() else everything.rows[:0]
    # Each round settles the first row of every fingerprint. A second is needed only after a collision.
    while len(suspects):
        _, first, group = np.unique(fingerprints[suspects], return_index=True, return_inverse=True)
        later = suspects != suspects[first[group]]
        suspects, originals = suspects[later], suspects[first[group]][later]
        for block in everything.subset(suspects).blocks():
            keep[suspects[block]] = (everything.stored(suspects[block]) != everything.stored(originals[block])).any(1)
        suspects = suspects[keep[suspects]]
    return np.flatnonzero(keep)


def _remoteness(points: Points, middle: NDArray[Any]) -> Floats:
    """Each point's largest offset from `middle`."""
    return np.concatenate([np.abs(points.offsets(block, middle, np.float64)).max(axis=1) for block in points.blocks()])


def distinct_points(values: Any, row_numbers: Indices | None = None) -> Points:
    """The rows of an array, flattened, without repeats. An error calls the rows by their `row_numbers`."""
    values = np.asarray(values)
    if values.ndim < 2 or values.size == 0 or values.dtype.kind not in "buif":
        raise InputError(f"The data is {values.dtype} of shape {values.shape}. Give real numbers, one point a row.")
    values = np.ascontiguousarray(values.reshape(len(values), -1))
    values = values.view(np.uint8) if values.dtype == bool else values
    everything = Points(values, np.arange(len(values)))
    row_numbers = everything.rows if row_numbers is None else row_numbers
    fingerprints, value_range = _survey(everything, row_numbers)
    points = Points(values, _first_occurrences(everything, fingerprints))
    if len(points) == 1:
        return points
    sample = points.spaced(TYPICAL_ROWS)
    middle = np.sort(points.stored(sample), axis=0)[len(sample) // 2]
    spread = float(np.median(_remoteness(points.subset(sample), middle)))
    if value_range > (limit := MAX_REMOTENESS * spread) and (far := _remoteness(points, middle) > limit).any():
        raise InputError(
            f"Row {row_numbers[points.rows[far.argmax()]]} of the data (counting from 0) lies over "
            f"{MAX_REMOTENESS:.0e} times as far out as a typical row, as a marker for missing values would. "
            "Remove or repair it."
        )
    if SAFE_SPREAD[0] < spread < SAFE_SPREAD[1]:
        return points
    return dataclasses.replace(points, scale=2.0 ** -math.frexp(spread)[1])
