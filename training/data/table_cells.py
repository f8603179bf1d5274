"""The numbers in a table's cells. A cell may hold a whole vector, as Python, NumPy, PyTorch or PostgreSQL print it."""

import re
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

NUMBER = re.compile(r"[-+−]?(\d+[.,]?\d*|[.,]\d+)(e[-+−]?\d+)?", re.IGNORECASE)
# Round brackets need a comma and a space, since accountants write a negative number as (1,5).
BRACKETED = re.compile(r"(\w+\()?[\[{]+\s*(np\.\w+\()?[-+.\d].*[\]})]|\([-+.\d]\S*, .*\)", re.DOTALL)
# Fewer numbers could be a date, or one number with its digits in groups.
JOINED = re.compile(r"[-+.\deE]+(?:(?: +[-+.\deE]+){7,}|(?:, ?[-+.\deE]+){7,})")
WRAPPING = re.compile(r"^\w+\(|np\.\w+\(|,\s*[a-z_]+=.*", re.DOTALL)
PUNCTUATION = str.maketrans("[]{}(),", " " * 7)
SURVEYED_ROWS = 200


def is_vector(cell: Any) -> bool:
    if isinstance(cell, str):
        return bool(BRACKETED.fullmatch(cell.strip()) or JOINED.fullmatch(cell.strip()))
    return isinstance(cell, np.ndarray | list)


def _vector(cell: Any) -> NDArray[Any]:
    try:
        if isinstance(cell, np.ndarray | list):
            stored = np.array(cell.tolist() if isinstance(cell, np.ndarray) and cell.dtype == object else cell)
            return stored.ravel().astype(np.float32 if stored.dtype in (np.float16, np.float32) else np.float64)
        text = WRAPPING.sub("", cell) if "(" in cell else cell
        return np.array(text.translate(PUNCTUATION).split() or ["nan"], np.float64)
    except (TypeError, ValueError):
        return np.array([np.nan])


def _some(cells: pd.Series) -> pd.Series:
    return cells.dropna().iloc[:: len(cells) // SURVEYED_ROWS + 1]


def holds_vectors(cells: pd.Series) -> bool:
    return cells.dtype.kind == "O" and 2 * sum(map(is_vector, some := _some(cells))) > len(some)


def numbers(cells: pd.Series, decimal: str) -> NDArray[Any]:
    """A column as rows of numbers, with NaN for a cell that is none."""
    if cells.dtype.kind in "buif":
        plain = isinstance(cells.dtype, np.dtype)
        return (cells.to_numpy() if plain else cells.to_numpy(np.float64, na_value=np.nan))[:, None]
    if holds_vectors(cells):
        vectors = [_vector(cell) for cell in cells]
        missing = np.full(np.bincount([len(vector) for vector in vectors]).argmax(), np.nan)
        return np.stack([vector if len(vector) == len(missing) else missing for vector in vectors])
    text = cells.astype(object).map(str).str.strip().str.replace("\N{MINUS SIGN}", "-")
    if decimal == ",":
        text = text.str.translate(str.maketrans(",.", ".,"))
    return pd.to_numeric(text, errors="coerce").to_numpy(np.float64, na_value=np.nan)[:, None]


def is_numeric(cells: pd.Series, decimal: str) -> bool:
    """A few numbers suffice, so that a column with many broken cells is an error and not text to leave out."""
    if cells.dtype.kind in "buif":
        return True
    some = _some(cells)
    # Vectors that NumPy cut short with an ellipsis were meant as numbers too.
    if holds_vectors(some) and any(isinstance(cell, str) and "..." in cell for cell in some):
        return True
    return bool(len(some) and np.isfinite(numbers(some, decimal)).all(axis=1).mean() > 0.2)


def is_whole(cells: pd.Series) -> bool:
    return cells.dtype.kind in "buif" and bool((cells.astype(np.float64) % 1 == 0).all())
