"""Arrays in the layouts people save them in, brought to one layout."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cutplane.errors import InputError, reading
from cutplane.training.data.dataset import Dataset, EmptyDataError, Rows, Split
from cutplane.training.data.memory import require_room_to_read

CHANNEL_COUNTS = (1, 3, 4)
SAMPLE_NAMES = ("x", "images", "image", "data", "inputs", "features", "embeddings", "arr_0")
LABEL_NAMES = ("y", "labels", "label", "targets", "target", "arr_1")
NAMING_ADVICE = "Name the arrays x and y, or x_train, y_train, x_test and y_test."
REMEDY = (
    "Check that the file is whole. Pickles are never loaded, so save plain arrays with numpy.save or numpy.savez, "
    "and text with .astype(str)."
)
HELD_OUT = ("test", "val", "valid", "validation")
# Larger whole numbers are not exact in a float.
MAX_LABEL = 2**53

Part = tuple[Rows, Any]


def _channels_last(samples: Rows, source: str) -> Rows:
    if not isinstance(samples, np.ndarray):
        return samples
    if samples.dtype.kind not in "buif":
        raise InputError(f"{source} holds {samples.dtype} values, but samples must be real numbers.")
    if samples.size == 0:
        raise EmptyDataError(source)
    if samples.ndim == 2:
        return samples
    if samples.ndim == 3:
        return samples[..., None]
    if samples.ndim == 4:
        channels_first = samples.shape[1] in CHANNEL_COUNTS and samples.shape[3] not in CHANNEL_COUNTS
        return samples.transpose(0, 2, 3, 1) if channels_first else samples
    raise InputError(f"{source} has shape {samples.shape}. Give N×D, N×H×W, N×H×W×C or N×C×H×W.")


def _one_label_a_row(labels: Any, rows: int, source: str) -> NDArray[Any]:
    """Whole numbers as int64, and anything else as text."""
    labels = np.asarray(labels)
    if labels.ndim == 2 and labels.shape != (1, rows) and labels.shape[1] > 1:
        if labels.dtype.kind not in "buif" or not np.allclose(labels.sum(axis=1), 1, atol=1e-3):
            raise InputError(f"The labels of {source} have shape {labels.shape} but are not one-hot.")
        labels = labels.argmax(axis=1)
    labels = labels.reshape(-1)
    if len(labels) != rows:
        raise InputError(f"{source} has {rows} samples but {len(labels)} labels.")
    try:
        numbers = labels.astype(np.float64)
    except ValueError:
        return np.strings.decode(labels, errors="backslashreplace") if labels.dtype.kind == "S" else labels.astype(str)
    whole = np.isfinite(numbers) & (numbers == np.round(numbers))
    if not whole.all():
        row = int(whole.argmin())
        raise InputError(
            f"Label {labels[row]} in row {row} of {source} is neither a whole number nor a name. "
            "Give classes, or leave the labels out."
        )
    return numbers.astype(np.int64) if np.abs(numbers).max() < MAX_LABEL else labels.astype(str)


def assemble(source: str, train: Part, test: Part | None = None, names: Sequence[str] = ()) -> Dataset:
    """Build a data set from (samples, labels or None) pairs. `names` are in the order of the labels."""
    parts = [train] if test is None else [train, test]
    samples = [_channels_last(part[0], source) for part in parts]
    if samples[0].shape[1:] != samples[-1].shape[1:]:
        raise InputError(
            f"{source} has training samples of shape {samples[0].shape[1:]} "
            f"but test samples of shape {samples[-1].shape[1:]}."
        )
    labels = [
        None if part[1] is None else _one_label_a_row(part[1], rows.shape[0], source)
        for rows, part in zip(samples, parts, strict=True)
    ]
    given = [part for part in labels if part is not None]
    classes = np.unique(np.concatenate(given)) if given else np.arange(0)
    is_text = classes.dtype.kind == "U"
    if names and len(classes) != len(names):
        if not np.isin(classes, names if is_text else range(len(names))).all():
            raise InputError(f"{source} has {len(names)} class names, which do not cover its labels.")
        classes = np.array(names) if is_text else np.arange(len(names))
    elif names and is_text and set(names) == set(classes):
        classes = np.array(names)
    order = np.argsort(classes)
    splits = [
        Split(rows, None if part is None else order[np.searchsorted(classes[order], part.astype(classes.dtype))])
        for rows, part in zip(samples, labels, strict=True)
    ]
    return Dataset(
        source,
        splits[0],
        splits[1] if test is not None else None,
        class_names=tuple(map(str, names or classes)),
        ordered_classes=bool(names) or not is_text,
    )


def from_mapping(source: str, arrays: Mapping[str, Any]) -> Dataset:
    keys = {key.lower(): key for key in arrays}

    def find(names: tuple[str, ...], split: str) -> Any:
        forms = [f for n in names for f in ((f"{n}_{split}", f"{split}_{n}") if split else (n,))]
        return next((np.asarray(arrays[keys[form]]) for form in forms if form in keys), None)

    found = [(find(SAMPLE_NAMES, split), find(LABEL_NAMES, split)) for split in ("train", "", *HELD_OUT)]
    parts = [part for part in found if part[0] is not None]
    if not parts:
        tables = [array for array in map(np.asarray, arrays.values()) if array.ndim > 1 or len(arrays) == 1]
        parts = [(tables[0], found[1][1])] if len(tables) == 1 else []
    if not parts or (found[0][0] is not None and found[1][0] is not None):
        raise InputError(f"Cannot tell which of {sorted(arrays)} in {source} holds the samples. {NAMING_ADVICE}")
    names = find(("class_names",), "")
    test = parts[1] if len(parts) > 1 else None
    return assemble(source, parts[0], test, () if names is None else np.ravel(names).astype(str).tolist())


def read_numpy(path: Path) -> Dataset:
    with reading(path, REMEDY), path.open("rb") as file:
        # NumPy would take anything else for a pickle, and advise loading it.
        if not file.read(6).startswith((b"\x93NUMPY", b"PK")):
            raise ValueError("it is not a NumPy file")
        loaded = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return assemble(str(path), (loaded, None))
        with loaded:
            if {"format", "shape", "data"} <= set(loaded):
                raise InputError(f"{path} holds a sparse matrix. Save its .toarray() with numpy.save.")
            require_room_to_read(path, sum(member.file_size for member in loaded.zip.infolist()))
            return from_mapping(str(path), loaded)
