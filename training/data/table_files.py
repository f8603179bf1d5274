"""The kinds of file that hold a table, each refused unread if it cannot fit in memory."""

from pathlib import Path

import pandas as pd

from cutplane.errors import reading
from cutplane.training.data.dataset import Dataset
from cutplane.training.data.memory import require_room_to_read
from cutplane.training.data.table_text import read_text
from cutplane.training.data.tables import Columns, from_frame

TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".vec", ".jsonl")
SUFFIXES = (*TEXT_SUFFIXES, ".parquet")
# How many times its size on disk a file takes while it is parsed, and how many more if it is packed.
TEXT_SWELLING, JSON_SWELLING, GZIP_SWELLING = 4, 7, 3
PARQUET_BYTES_A_VALUE = 24
REMEDY = "Check that the file is whole, and has one point a row and the same number of values in each."


def is_table(path: Path) -> bool:
    """A folder of Parquet files is one table, as Spark and Hugging Face write it."""
    if path.is_dir():
        return any(path.glob("*.parquet"))
    return path.name.lower().endswith((*SUFFIXES, *(f"{suffix}.gz" for suffix in TEXT_SUFFIXES)))


def _read_parquet(path: Path) -> pd.DataFrame:
    from pyarrow.parquet import read_metadata

    files = [file for file in sorted(path.glob("*.parquet")) if not file.name.startswith(".")] or [path]
    groups = [about.row_group(group) for about in map(read_metadata, files) for group in range(about.num_row_groups)]
    values = sum(group.column(column).num_values for group in groups for column in range(group.num_columns))
    require_room_to_read(path, PARQUET_BYTES_A_VALUE * values + sum(group.total_byte_size for group in groups))
    return pd.concat(map(pd.read_parquet, files))


def read_table(path: Path, columns: Columns) -> Dataset:
    name = path.name.lower()
    with reading(path, REMEDY):
        if path.is_dir() or name.endswith(".parquet"):
            return from_frame(str(path), _read_parquet(path), columns)
        size = path.stat().st_size * (GZIP_SWELLING if name.endswith(".gz") else 1)
        if name.removesuffix(".gz").endswith(".jsonl"):
            require_room_to_read(path, JSON_SWELLING * size)
            frame = pd.read_json(path, lines=True, dtype=False, precise_float=True, encoding="utf-8-sig")
            return from_frame(str(path), frame, columns)
        require_room_to_read(path, TEXT_SWELLING * size)
        frame, decimal = read_text(path, size)
        return from_frame(str(path), frame, columns, "line {}", decimal)
