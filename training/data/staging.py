"""Rows that are computed piece by piece, gathered into one array: in memory if small, else in a temporary file."""

import shutil
import tempfile
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cutplane import console
from cutplane.errors import InputError
from cutplane.geometry.parallel import slices
from cutplane.training.data.dataset import CHUNK_VALUES
from cutplane.training.data.memory import amount, free_memory

MEMORY_SHARE = 0.25


def room_for(shape: tuple[int, ...], dtype: np.dtype[Any], remedy: str) -> NDArray[Any]:
    """An array to fill, which is backed by a file if it is large."""
    size = int(np.prod(shape, dtype=np.float64)) * dtype.itemsize
    if size <= MEMORY_SHARE * free_memory():
        return np.empty(shape, dtype)
    folder = tempfile.gettempdir()
    if size > (free := shutil.disk_usage(folder).free):
        raise InputError(
            f"The data comes to {amount(size)}, which fits neither in memory nor in the {amount(free)} free "
            f"in {folder}. {remedy} Or set TMPDIR to a larger disk."
        )
    # The file has no name, so it goes with the array however the process ends.
    with tempfile.TemporaryFile() as file:
        return np.memmap(file, dtype, "w+", shape=shape)


def staged(
    rows: Callable[[slice], NDArray[Any]], count: int, remedy: str, chunk_values: int = CHUNK_VALUES
) -> NDArray[Any]:
    """All `count` rows, asked for in chunks of about `chunk_values`. `remedy` says how to make them smaller."""
    first = rows(slice(0, 1))
    gathered = room_for((count, *first.shape[1:]), first.dtype, remedy)
    with console.progress_bar("Preparing", count, "row") as bar:
        for chunk in slices(count, chunk_values // first.size):
            gathered[chunk] = rows(chunk)
            bar.update(chunk.stop - chunk.start)
    return gathered
