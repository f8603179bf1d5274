"""Tables of embeddings: which columns are coordinates, which is the label, and which only name the rows."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cutplane import console
from cutplane.errors import InputError, reading
from cutplane.training.data.arrays import assemble, require_memory
from cutplane.training.data.dataset import Dataset, EmptyDataError
from cutplane.training.data.table_text import read_text

LABEL_NAMES = ("label", "labels", "class", "target", "category")
ROW_NAMES = re.compile(r"id|idx|index|row|unnamed: \d+|.*[_ ]id", re.IGNORECASE)
NO_LABELS = "none"
SURVEYED_ROWS = 200
# Parsed text takes about this many times its size on disk.
TEXT_SWELLING = 4
REMEDY = "Save it with one point a row and the same number of values in each."


@dataclass(frozen=True)
class Columns:
    """The user's word on columns, each given by its name or its place from 1."""

    label: str | None = None
    ignored: tuple[str, ...] = ()


UNSTATED = Columns()


@dataclass(frozen=True, eq=False)
class _Table:
    """The frame's columns are numbered from 0. Its index says where each row is, in `unit`s."""

    source: str
    frame: pd.DataFrame
    names: list[str]
    unit: str
    decimal: str

    def title(self, column: int) -> str:
        return f"column {self.names[column]!r}" if self.names[column] else f"column {column + 1}"

    def find(self, given: str) -> int:
        if given in self.names:
            return self.names.index(given)
        if given.isdecimal() and 1 <= int(given) <= len(self.names):
            return int(given) - 1
        some = ", ".join(repr(name) for name in self.names[:3] + self.names[3:][-2:] if name)
        choices = f"a name, such as {some}, or " if some else ""
        raise InputError(f"{self.source} has no column {given!r}. Give {choices}a place from 1 to {len(self.names)}.")

    def numbers(self, cells: pd.Series) -> NDArray[Any]:
        """A column as rows of numbers, with NaN for a cell that is none. A cell may hold a whole vector."""
        if cells.dtype.kind in "buif":
            plain = isinstance(cells.dtype, np.dtype)
            return (cells.to_numpy() if plain else cells.to_numpy(np.float64, na_value=np.nan))[:, None]
        first = cells.loc[cells.first_valid_index()] if cells.notna().any() else ""
        if isinstance(first, np.ndarray | list) or str(first).startswith("["):
            vectors = [_vector(cell) for cell in cells]
            missing = np.full(len(_vector(first)), np.nan)
            return np.stack([vector if len(vector) == len(missing) else missing for vector in vectors])
        text = cells.astype(str).str.strip().str.replace("\N{MINUS SIGN}", "-")
        if self.decimal == ",":
            text = text.str.translate(str.maketrans(",.", ".,"))
        return pd.to_numeric(text, errors="coerce").to_numpy(np.float64, na_value=np.nan)[:, None]

    def is_numeric(self, column: int) -> bool:
        cells = self.frame[column]
        if cells.dtype.kind in "buif":
            return True
        some = cells.dropna().iloc[:: len(cells) // SURVEYED_ROWS + 1]
        return bool(np.isfinite(self.numbers(some)).all(axis=1).mean() > 0.2) if len(some) else False


def _vector(cell: Any) -> NDArray[Any]:
    try:
        if isinstance(cell, np.ndarray | list):
            return np.ravel(cell).astype(np.result_type(np.asarray(cell).dtype, np.float32))
        return np.array(str(cell).strip("[] ").replace(",", " ").split() or ["nan"], np.float64)
    except (TypeError, ValueError):
        return np.array([np.nan])


def _is_whole(cells: pd.Series) -> bool:
    return cells.dtype.kind in "buif" and bool((cells.astype(np.float64) % 1 == 0).all())


def _names_rows(table: _Table, column: int) -> bool:
    cells, name = table.frame[column], table.names[column]
    # pandas and R write their row numbers first, under an empty name.
    if ROW_NAMES.fullmatch(name) or (column == 0 and not name and any(table.names)):
        return _is_whole(cells)
    return (
        column == 0
        and _is_whole(cells)
        and any(np.array_equal(cells, np.arange(len(cells)) + first) for first in (0, 1))
    )


def _label(table: _Table, numeric: list[int], text: list[int]) -> int | None:
    named = [column for column in sorted(numeric + text) if table.names[column].lower() in LABEL_NAMES]
    repeating = [column for column in text if 2 * table.frame[column].astype(str).nunique() <= len(table.frame)]
    if len(candidates := named or repeating) > 1:
        raise InputError(
            f"The labels of {table.source} may be in {' or '.join(map(table.title, candidates[:3]))}. "
            f"Choose with --label-column, which may be `{NO_LABELS}`."
        )
    if candidates:
        return candidates[0]
    for edge, others in ((numeric[-1:], numeric[:-1]), (numeric[:1], numeric[1:])) if len(numeric) > 1 else ():
        cells = table.frame[edge[0]]
        few = _is_whole(cells) and 1 < cells.nunique() <= len(cells) // 2
        if few and not all(_is_whole(table.frame[other]) for other in others):
            place = table.names[edge[0]] or edge[0] + 1
            raise InputError(
                f"In {table.source}, {table.title(edge[0])} holds a few whole numbers, which may be labels or a "
                f"coordinate. Give --label-column {place} or --label-column {NO_LABELS}."
            )
    return None


def _coordinates(table: _Table, columns: list[int]) -> NDArray[Any]:
    if not columns or table.frame.empty:
        raise EmptyDataError(table.source)
    parts = [table.numbers(table.frame[column]) for column in columns]
    faults = [
        (int(bad.argmax()), c) for c, p in zip(columns, parts, strict=True) if (bad := ~np.isfinite(p).all(1)).any()
    ]
    if faults:
        row, column = min(faults)
        cell = table.frame[column].iloc[row]
        held = "is empty or NaN" if pd.isna(cell) is True else f"holds {str(cell)[:40]!r}"
        raise InputError(
            f"In {table.unit.format(table.frame.index[row])} of {table.source}, {table.title(column)} {held}, where "
            "the other rows have finite numbers. Repair the row, or leave the column out with --ignore-columns."
        )
    return np.ascontiguousarray(np.concatenate([part.T for part in parts]).T)


def from_frame(
    source: str, frame: pd.DataFrame, columns: Columns, unit: str | None = None, decimal: str = "."
) -> Dataset:
    names = [str(name).strip() for name in frame.columns]
    frame = frame.set_axis(range(len(names)), axis=1)
    frame = frame.dropna(how="all") if unit else frame.reset_index(drop=True)
    table = _Table(source, frame, names, unit or "row {} (counting from 0)", decimal)
    label = None if columns.label in (None, NO_LABELS) else table.find(str(columns.label))
    settled = {label, *map(table.find, columns.ignored)}
    rest = [column for column, used in frame.notna().any().items() if used and column not in settled]
    text = [column for column in rest if not table.is_numeric(column)]
    numeric = [column for column in rest if column not in text and not _names_rows(table, column)]
    if columns.label is None:
        label = _label(table, numeric, text)
    values = _coordinates(table, [column for column in numeric if column != label])
    if unused := [column for column in rest if column not in numeric and column != label]:
        console.note(f"Left out as names or text: {', '.join(map(table.title, unused[:10]))}.")
    if label is None:
        return assemble(source, (values, None))
    console.note(f"The labels are in {table.title(label)}.")
    cells = frame[label]
    if cells.isna().any():
        place = table.unit.format(cells.isna().idxmax())
        raise InputError(f"In {place} of {source}, {table.title(label)} has no label. Give one, or --ignore-columns.")
    labels = cells if cells.dtype.kind in "buif" else cells.astype(str).str.strip().str.normalize("NFC")
    return assemble(source, (values, labels.to_numpy()))


def read_table(path: Path, columns: Columns) -> Dataset:
    with reading(path, REMEDY):
        if path.suffix.lower() != ".parquet":
            require_memory(path, TEXT_SWELLING * path.stat().st_size)
            frame, decimal = read_text(path)
            return from_frame(str(path), frame, columns, "line {}", decimal)
        from pyarrow.parquet import read_metadata

        about = read_metadata(path)
        groups = [about.row_group(group) for group in range(about.num_row_groups)]
        values = sum(group.column(column).num_values for group in groups for column in range(group.num_columns))
        require_memory(path, 3 * 8 * values)
        return from_frame(str(path), pd.read_parquet(path), columns)
