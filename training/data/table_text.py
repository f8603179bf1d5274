"""CSV and TSV files as people save them, read into a frame whose index is the line number."""

import csv
import gzip
import itertools
import re
from dataclasses import dataclass
from pathlib import Path
from statistics import multimode
from typing import TextIO

import pandas as pd

from cutplane.errors import InputError
from cutplane.training.data.dataset import EmptyDataError
from cutplane.training.data.memory import require_room_to_read
from cutplane.training.data.table_cells import BRACKETED, NUMBER, is_vector

# None is any run of spaces, which is what numpy.savetxt writes.
DELIMITERS = ("\t", ";", "|", ",", None)
SURVEYED_LINES = 200
# A cell that holds a printed array runs over a hundred lines, so the survey goes on at least this far.
SURVEYED_CHARACTERS = 2**18
MISSING = re.compile(r"[+-]?(nan|inf|infinity)|#?n/?a|null|none|\?|", re.IGNORECASE)
CELL_BYTES = 28
GROUPED = r"[+-]?[1-9]\d{0,2},\d{3}"


@dataclass(frozen=True)
class Layout:
    """`skipped` counts the records above the data. `header` is empty if the columns have no names."""

    delimiter: str | None
    skipped: int
    width: int
    header: list[str]
    decimal: str


def _open(path: Path) -> TextIO:
    # Bytes that are not UTF-8 can only be in names, which this keeps apart without guessing an encoding.
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    return opener(path, "rt", encoding="utf-8-sig", errors="backslashreplace")


def _records(lines: list[str], delimiter: str | None) -> list[tuple[int, list[str]]]:
    """Each record that is not empty, with the number of records above it."""
    rows = map(str.split, lines) if delimiter is None else csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    stripped = ([field.strip() for field in fields] for fields in rows)
    return list(itertools.islice(((above, row) for above, row in enumerate(stripped) if any(row)), SURVEYED_LINES))


def _is_value(field: str) -> bool:
    return bool(NUMBER.fullmatch(field) or is_vector(field))


def _is_word(field: str) -> bool:
    return any(map(str.isalpha, field)) and not _is_value(field) and not MISSING.fullmatch(field)


def _is_header(fields: list[str], numeric: list[int]) -> bool:
    """It has words above most columns of numbers, or it numbers them in order, as pandas does."""
    above = [fields[column] for column in numeric if column < len(fields)]
    words = list(filter(_is_word, above))
    numbers = [field for field in above if _is_value(field)]
    counting = any(numbers == [str(first + i) for i in range(len(numbers))] for first in (0, 1))
    return 2 * len(words) > len(above) or (counting and len(numbers) > 1)


def _layout_with(lines: list[str], delimiter: str | None) -> Layout | None:
    records = _records(lines, delimiter)
    lower = [fields for _, fields in records[len(records) // 2 :]]
    width = min(multimode(map(len, lower)), default=0)
    lower = [fields for fields in lower if len(fields) == width][:5]
    numeric = [c for c in range(width) if 2 * sum(_is_value(fields[c]) for fields in lower) > len(lower)]
    if not numeric or (width == 1 and delimiter is not None and not BRACKETED.fullmatch(lower[0][0])):
        return None
    header: list[str] = []
    for place, (above, fields) in enumerate(records):
        values = sum(_is_value(fields[c]) for c in numeric if c < len(fields))
        has_words = any(_is_word(fields[c]) for c in numeric if c < len(fields))
        filled = sum(map(bool, fields))
        if not header and len(fields) >= width - 1 and 2 * filled > len(numeric) and _is_header(fields, numeric):
            header = fields
        elif 2 * values > len(numeric) or (header and values) or (len(fields) == width == filled and not has_words):
            sample = [f for _, row in records[place:][:20] for f in row if NUMBER.fullmatch(f)]
            commas, points = (sum(mark in field for field in sample) for mark in ",.")
            # R leaves the column of row names out of its header.
            header = [""] * (len(header) == width - 1 and bool(fields[-1])) + header if header else []
            return Layout(delimiter, above, width, header, "," if commas > points else ".")
        elif 2 * filled > len(numeric) and _is_header(fields, numeric) and len(fields) > len(header):
            header = fields
    return None


def _first_lines(path: Path) -> list[str]:
    with _open(path) as file:
        return [*file.readlines(SURVEYED_CHARACTERS), *itertools.islice(file, SURVEYED_LINES)]


def _layout(path: Path, lines: list[str]) -> Layout:
    if any("\0" in line for line in lines):
        raise InputError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.")
    csv.field_size_limit(max([csv.field_size_limit(), sum(map(len, lines))]))
    for delimiter in DELIMITERS:
        if layout := _layout_with(lines, delimiter):
            return layout
    raise EmptyDataError(path)


def _refuse_grouped_digits(path: Path, lines: list[str], layout: Layout) -> None:
    """If every comma could as well separate thousands, nothing says which it does."""
    records = _records(lines[layout.skipped :], layout.delimiter)
    fields = [(above, field) for above, row in records for field in row if NUMBER.fullmatch(field)]
    marked = [(above, field) for above, field in fields if "," in field]
    if all(re.fullmatch(GROUPED, field) for _, field in marked):
        raise InputError(
            f"In line {layout.skipped + marked[0][0] + 1} of {path}, the comma of {marked[0][1]} may mark decimals or "
            "thousands. Save the numbers with a decimal point and no thousands separator."
        )


def read_text(path: Path, characters: int) -> tuple[pd.DataFrame, str]:
    """The table, of about that many `characters`, and its decimal mark. Columns without a name have an empty one."""
    lines = _first_lines(path)
    layout = _layout(path, lines)
    if layout.decimal == ",":
        _refuse_grouped_digits(path, lines, layout)
    width = max(layout.width, len(layout.header))
    # Short numbers take far more room as cells than as text.
    require_room_to_read(path, CELL_BYTES * width * characters * len(lines) / sum(map(len, lines)))
    # Among word vectors, a quotation mark is a word.
    has_words = layout.delimiter is None and any(line.count('"') % 2 for line in lines)
    with _open(path) as file:
        frame = pd.read_csv(
            file,
            sep=layout.delimiter or r"\s+",
            decimal=layout.decimal if layout.delimiter != "," else ".",
            header=None,
            quoting=csv.QUOTE_NONE if has_words else csv.QUOTE_MINIMAL,
            skiprows=layout.skipped,
            # One spare column shows up a row that is too long, which pandas would cut short or shift.
            names=range(width + 1),
            index_col=False,
            skipinitialspace=True,
            skip_blank_lines=False,
            keep_default_na=False,
            na_values=[""],
            low_memory=False,
        )
    frame.index += layout.skipped + 1
    if (line := frame.pop(width).first_valid_index()) is not None:
        raise InputError(f"Line {line} of {path} has more than the {width} values of the other rows.")
    frame.columns = [*layout.header, *[""] * (width - len(layout.header))]
    return frame, layout.decimal
