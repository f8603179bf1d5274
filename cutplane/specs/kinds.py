"""Parameter types beyond click's. Each converts text and checks Python values."""

import math
import os
from collections.abc import Iterable
from fractions import Fraction
from typing import Any

import click


class Integer(click.IntRange):
    """Unlike click's, it refuses 2.5 instead of truncating it."""

    name = "integer"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        text: Any = str(value)
        return super().convert(text, param, ctx)


class Number(click.FloatRange):
    """A finite number, which may be written as a fraction such as 1/255."""

    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        text = str(value)
        try:
            number = float(Fraction(text)) if "/" in text else float(text)
        except (ValueError, ArithmeticError):
            number = math.nan
        if not math.isfinite(number):
            self.fail(f"{text!r} is not a finite number.")
        return super().convert(number, param, ctx)


class Boolean(click.ParamType):
    name = "boolean"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return click.BOOL.convert(str(value), param, ctx)


class Source(click.ParamType):
    """A name, path or URI, or from Python the object itself."""

    name = "source"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return os.fspath(value) if isinstance(value, os.PathLike) else value


class Several(click.ParamType):
    """One value or more: comma-separated as text, or any iterable from Python."""

    def __init__(self, item: click.ParamType) -> None:
        self.item = item
        self.name = f"{item.name},..."

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if isinstance(value, str):
            is_one_path = isinstance(self.item, Source) and os.path.exists(value)  # noqa: PTH110
            value = [value] if is_one_path else [part.strip() for part in value.split(",") if part.strip()]
        # One model can be iterable, as a torch.nn.Sequential is.
        is_several = isinstance(value, Iterable) and not callable(value)
        items = tuple(value) if is_several else (value,)
        if not items:
            self.fail("give at least one value.")
        return tuple(self.item.convert(item, param, ctx) for item in items)


POSITIVE = Number(min=0, min_open=True)
