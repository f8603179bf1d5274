"""Tables of embeddings: which columns are coordinates, which is the label, and which only describe the rows."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cutplane import console
from cutplane.errors import InputError
from cutplane.training.data.arrays import assemble
from cutplane.training.data.dataset import Dataset, EmptyDataError
from cutplane.training.data.table_cells import holds_vectors, is_numeric, is_whole, numbers

LABEL_NAMES = ("label", "labels", "class", "target", "category")
ROW_NAMES = re.compile(r"id|idx|index|row|unnamed: \d+|.*[_ ]id", re.IGNORECASE)
NUMBERED = re.compile(r"(.*?)(\d{1,9})", re.DOTALL)
NO_LABELS = "none"
# This many columns numbered in order are an embedding, and a few other numbers beside them describe the rows.
SERIES_COLUMNS = 8
STRAY_SHARE = 0.25
DOMINANT_SHARE = 0.9
SURVEYED_ROWS = 2000
NAMED_COLUMNS = 10
ELSEWHERE = "Only `intrinsic` has that option: for other commands, name the column `label` or remove it."


@dataclass(frozen=True)
class Columns:
    """The user's word on columns, each given by its name, its place from 1, or a pattern such as `emb_*`."""

    label: str | None = None
    ignored: tuple[str, ...] = ()
    coordinates: tuple[str, ...] = ()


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

    def titles(self, columns: list[int]) -> str:
        return ", ".join(map(self.title, columns[:NAMED_COLUMNS])) + ", …" * (len(columns) > NAMED_COLUMNS)

    def find(self, given: str) -> list[int]:
        if given in self.names:
            return [self.names.index(given)]
        if given.isdecimal() and 1 <= int(given) <= len(self.names):
            return [int(given) - 1]
        if matches := [column for column, name in enumerate(self.names) if fnmatchcase(name, given)]:
            return matches
        some = ", ".join(repr(name) for name in self.names[:3] + self.names[3:][-2:] if name)
        choices = f"a name, such as {some}, or " if some else ""
        raise InputError(f"{self.source} has no column {given!r}. Give {choices}a place from 1 to {len(self.names)}.")

    def find_all(self, given: Iterable[str]) -> set[int]:
        return {column for one in given for column in self.find(one)}


def _names_rows(table: _Table, column: int) -> bool:
    name = table.names[column]
    # pandas and R write their row numbers first, under an empty name.
    if ROW_NAMES.fullmatch(name) or (column == 0 and not name and any(table.names)):
        return is_whole(table.frame[column])
    cells = table.frame[0]
    return column == 0 and is_whole(cells) and any(np.array_equal(cells, np.arange(len(cells)) + i) for i in (0, 1))


def _embedding(table: _Table, numeric: list[int]) -> list[int]:
    """The columns of vectors, or else the numbered series, or else all of them."""
    kinds = table.frame.dtypes
    if vectors := [column for column in numeric if kinds[column].kind == "O" and holds_vectors(table.frame[column])]:
        return vectors
    by_stem: dict[str, dict[int, int]] = defaultdict(dict)
    for column in numeric:
        if name := NUMBERED.fullmatch(table.names[column]):
            by_stem[name[1]][column] = int(name[2])
    in_series = sorted(
        column
        for series in by_stem.values()
        if len(series) >= SERIES_COLUMNS and np.ptp([*series.values()]) < 2 * len(series)
        for column in series
    )
    return in_series if len(in_series) >= (1 - STRAY_SHARE) * len(numeric) else numeric


def _evident_label(table: _Table, columns: list[int], text: list[int]) -> int | None:
    named = [column for column in columns if table.names[column].lower() in LABEL_NAMES]
    repeating = [column for column in text if 2 * table.frame[column].map(str).nunique() <= len(table.frame)]
    if len(candidates := named or repeating) > 1:
        raise InputError(
            f"The labels of {table.source} may be in {' or '.join(map(table.title, candidates[:3]))}. "
            f"Choose with --label-column, which may be `{NO_LABELS}`. {ELSEWHERE}"
        )
    return candidates[0] if candidates else None


def _refuse_possible_label(table: _Table, chosen: list[int]) -> None:
    for edge, others in ((chosen[-1], chosen[:-1]), (chosen[0], chosen[1:])) if len(chosen) > 1 else ():
        cells = table.frame[edge]
        few = is_whole(cells) and 1 < cells.nunique() <= len(cells) // 2
        if few and not all(is_whole(table.frame[other]) for other in others):
            raise InputError(
                f"In {table.source}, {table.title(edge)} holds a few whole numbers, which may be labels or a "
                f"coordinate. Give --label-column {table.names[edge] or edge + 1} or --label-column {NO_LABELS}. "
                + ELSEWHERE
            )


def _coordinates(table: _Table, columns: list[int]) -> NDArray[Any]:
    parts = [numbers(table.frame[column], table.decimal) for column in columns]
    faults = [
        (int(bad.argmax()), c) for c, p in zip(columns, parts, strict=True) if (bad := ~np.isfinite(p).all(1)).any()
    ]
    if not faults:
        return np.ascontiguousarray(np.concatenate([part.T for part in parts]).T)
    row, column = min(faults)
    cell = table.frame[column].iloc[row]
    place = f"In {table.unit.format(table.frame.index[row])} of {table.source}, {table.title(column)}"
    if isinstance(cell, str) and "..." in cell and holds_vectors(table.frame[column]):
        raise InputError(
            f"{place} holds a vector that was cut short with '...'. Save the vectors as lists, or as .npy."
        )
    held = "is empty or NaN" if pd.isna(cell) is True else f"holds {str(cell)[:40]!r}"
    raise InputError(
        f"{place} {held}, where the other rows have finite numbers. "
        "Repair the row, or leave the column out with --ignore-columns."
    )


def _warn_if_one_column_rules(table: _Table, columns: list[int], values: NDArray[Any]) -> None:
    if values.shape[1] != len(columns) or len(columns) < SERIES_COLUMNS:
        return
    some = values[:: len(values) // SURVEYED_ROWS + 1].astype(np.float64)
    variances = (some / (np.abs(some).max() or 1)).var(axis=0)
    if variances.max() > DOMINANT_SHARE * variances.sum():
        console.note(
            f"Warning: {table.title(columns[variances.argmax()])} has {variances.max() / variances.sum():.0%} of the "
            "variance, so distances follow it alone. If it is no coordinate, leave it out with --ignore-columns."
        )


def _labels(table: _Table, column: int) -> NDArray[Any]:
    cells = table.frame[column]
    if cells.isna().any():
        place = table.unit.format(cells.isna().idxmax())
        raise InputError(
            f"In {place} of {table.source}, {table.title(column)} has no label. Give one, or --ignore-columns."
        )
    console.note(f"The labels are in {table.title(column)}.")
    if cells.dtype.kind in "buif":
        return cells.to_numpy()
    names = cells.astype(object).map(str).str.strip().str.normalize("NFC")
    spellings: dict[str, str] = {}
    for name in names.unique():
        first = spellings.setdefault(unicodedata.normalize("NFKC", name).casefold().rstrip("."), name)
        if first != name:
            console.note(
                f"Warning: {first!r} and {name!r} are taken as two classes. If they are one, spell them alike."
            )
            break
    return names.to_numpy()


def from_frame(
    source: str, frame: pd.DataFrame, columns: Columns, unit: str | None = None, decimal: str = "."
) -> Dataset:
    """With a `unit`, such as `line {}`, the frame's index counts in it, and empty rows are gaps."""
    names = [str(name).strip() for name in frame.columns]
    frame = frame.set_axis(range(len(names)), axis=1)
    frame = frame.dropna(how="all") if unit else frame.reset_index(drop=True)
    if frame.empty:
        raise EmptyDataError(source)
    table = _Table(source, frame, names, unit or "row {} (counting from 0)", decimal)
    label = None if columns.label in (None, NO_LABELS) else table.find(str(columns.label))[0]
    ignored, stated = table.find_all(columns.ignored), table.find_all(columns.coordinates)
    rest = [column for column, used in frame.notna().any().items() if used and column not in ignored]
    free = [column for column in rest if column not in stated]
    text = {column for column in free if not is_numeric(frame[column], decimal)}
    if columns.label is None:
        label = _evident_label(table, free, sorted(text))
    numeric = [column for column in free if column not in text and column != label and not _names_rows(table, column)]
    chosen = sorted(stated - ignored - {label}) if stated else _embedding(table, numeric)
    if not chosen:
        raise InputError(f"{source} has no column of numbers to take as coordinates. It has {table.titles(rest)}.")
    if columns.label is None and label is None and not stated:
        _refuse_possible_label(table, chosen)
    values = _coordinates(table, chosen)
    if not stated:
        if unused := sorted({*rest} - {*chosen, label}):
            console.note(f"Left out, as they only describe the rows: {table.titles(unused)}. --columns overrules that.")
        _warn_if_one_column_rules(table, chosen, values)
    return assemble(source, (values, None if label is None else _labels(table, label)))
