"""The one way in for data."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cutplane.errors import InputError, reading
from cutplane.training.data.archives import read_cifar, read_idx
from cutplane.training.data.arrays import assemble, from_mapping, read_numpy
from cutplane.training.data.dataset import Dataset, EmptyDataError
from cutplane.training.data.generated import GENERATED_NAME, generated_data
from cutplane.training.data.image_files import WHOLE, Framing
from cutplane.training.data.image_folder import read_image_folder
from cutplane.training.data.named import NAMED, SAMPLE
from cutplane.training.data.table_files import SUFFIXES as TABLE_SUFFIXES
from cutplane.training.data.table_files import is_table, read_table
from cutplane.training.data.tables import UNSTATED, Columns, from_frame

IN_MEMORY = "<arrays>"
ARRAY_SUFFIXES = (".npy", ".npz")


def load_dataset(
    source: Any = None,
    image_shape: tuple[int, ...] | None = None,
    columns: Columns = UNSTATED,
    framing: Framing = WHOLE,
) -> Dataset:
    """Load a name, a path, an array, an (x, y) pair, a mapping of arrays or a data frame.

    Image files are brought to `image_shape` by `framing`. Arrays are never resized.
    """
    if isinstance(source, pd.DataFrame):
        return from_frame(IN_MEMORY, source, columns)
    if columns != UNSTATED and not (isinstance(source, str | Path) and is_table(Path(source).expanduser())):
        raise InputError("--columns, --label-column and --ignore-columns apply only to a table. Leave them out.")
    if source is None:
        source = SAMPLE
    if isinstance(source, Dataset):
        return source
    if isinstance(source, str) and source in NAMED:
        return NAMED[source](image_shape, framing)
    if isinstance(source, str) and (name := GENERATED_NAME.fullmatch(source)):
        return generated_data(name)
    if isinstance(source, str | Path):
        return _read_path(Path(source).expanduser().absolute(), image_shape, columns, framing)
    with reading("the data", "Give an array, an (x, y) pair, a mapping of arrays, a path or a name."):
        if isinstance(source, Mapping):
            return from_mapping(IN_MEMORY, source)
        samples, labels = source if isinstance(source, tuple) else (source, None)
        return assemble(IN_MEMORY, (np.asarray(samples), labels))


def _read_path(path: Path, image_shape: tuple[int, ...] | None, columns: Columns, framing: Framing) -> Dataset:
    if not os.path.exists(path):  # noqa: PTH110 (Path.exists raises for a name that is too long)
        raise InputError(f"There is no file or folder {path}. The known names are {', '.join(NAMED)}.")
    if path.is_dir():
        with reading(path, "Check the folder's permissions."):
            dataset = read_idx(path) or read_cifar(path) or read_image_folder(path, image_shape, framing)
        if dataset is None and not is_table(path):
            raise InputError(
                f"{path} holds no IDX files, CIFAR batches, Parquet files or images. Only images may lie in subfolders."
            )
        return dataset or read_table(path, columns)
    is_array = path.suffix.lower() in ARRAY_SUFFIXES
    if not (is_array or is_table(path)):
        raise InputError(
            f"Cannot read {path}. Give a {', '.join(ARRAY_SUFFIXES + TABLE_SUFFIXES)} file, or the folder that holds "
            "images, IDX files or CIFAR batches. Save any other array with numpy.save."
        )
    if path.stat().st_size == 0:
        raise EmptyDataError(path)
    return read_numpy(path) if is_array else read_table(path, columns)
