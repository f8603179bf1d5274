"""What every command shares: options made from a spec, and one way to print a result or fail."""

import contextlib
import dataclasses
import json
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import click

from cutplane.errors import CutplaneError, host_errors
from cutplane.interrupts import stoppable
from cutplane.result import Result
from cutplane.specs.base import Spec, as_text, flag
from cutplane.specs.kinds import Boolean, Several

INTERRUPTED = 130
JSON_OPTION = click.Option(["--json", "as_json"], is_flag=True, help="Print one JSON document.")

Given = str | tuple[str, ...] | None


def _option(field: dataclasses.Field[Any]) -> click.Option:
    """Values stay text here: the spec converts them, as it does for Python callers."""
    kind = field.metadata["kind"]
    settings: dict[str, Any] = {"multiple": isinstance(kind, Several)}
    if isinstance(kind, Boolean):
        settings.update(is_flag=False, flag_value="true")
    return click.Option(
        [flag(field.name)],
        metavar="|".join(kind.choices) if isinstance(kind, click.Choice) else kind.name.upper(),
        help=f"{field.metadata['help']}  [default: {as_text(field, field.default)}]",
        **settings,
    )


def options_of(spec_type: type[Spec]) -> list[click.Parameter]:
    return [_option(field) for field in spec_type.fields()]


def values_of(spec_type: type[Spec], given: Mapping[str, Given]) -> dict[str, Any]:
    """Those of the spec's options that were typed."""
    typed = {field.name: given[field.name] for field in spec_type.fields() if given[field.name] not in (None, ())}
    return {name: ",".join(value) if isinstance(value, tuple) else value for name, value in typed.items()}


@contextlib.contextmanager
def as_command() -> Iterator[None]:
    """Keeps stdout for the result, and turns a deliberate failure into a message and an exit code."""
    try:
        with stoppable(), host_errors(), contextlib.redirect_stdout(sys.stderr):
            yield
    except CutplaneError as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(error.exit_code)
    except KeyboardInterrupt:
        click.echo("Interrupted.", err=True)
        sys.exit(INTERRUPTED)


def show(result: Result, *, as_json: bool = False) -> None:
    click.echo(json.dumps(result, allow_nan=False) if as_json else str(result))
