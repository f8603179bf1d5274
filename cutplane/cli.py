"""The command line, derived from the specs."""

import contextlib
import dataclasses
import json
import os
import signal
import sys
from typing import Any

import click

from cutplane.api import execute
from cutplane.errors import CutplaneError
from cutplane.specs import SPECS, RunSpec
from cutplane.specs.base import as_text, flag
from cutplane.specs.kinds import Boolean, Several
from cutplane.specs.process import process_environment

INTERRUPTED = 130


def _enter_callers_folder() -> None:
    """`mlflow run` starts us in the project's folder, but relative paths were typed in the caller's."""
    import psutil

    run_id = os.environ.get("MLFLOW_RUN_ID")
    with contextlib.suppress(psutil.Error, StopIteration):
        caller = next(p for p in psutil.Process().parents() if p.environ().get("MLFLOW_RUN_ID") != run_id)
        os.chdir(caller.cwd())


# `mlflow run` passes an undeclared parameter with its underscores.
@click.group(context_settings={"token_normalize_func": lambda token: token.replace("_", "-")})
@click.version_option(package_name="cutplane")
@click.option("--from-mlflow-run", is_flag=True, hidden=True)
def main(from_mlflow_run: bool) -> None:
    """Measure the geometry of a classifier. Every command logs one MLflow run."""
    if from_mlflow_run:
        _enter_callers_folder()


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


def _command(spec_type: type[RunSpec]) -> click.Command:
    def callback(as_json: bool, **given: str | tuple[str, ...] | None) -> None:
        values: dict[str, Any] = {
            name: ",".join(value) or None if isinstance(value, tuple) else value for name, value in given.items()
        }
        os.environ.update(process_environment(spec_type.entry_point) | dict(os.environ))
        # Schedulers stop a job with SIGTERM. Treat it as Ctrl-C, so the run is checkpointed and closed.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            with contextlib.redirect_stdout(sys.stderr):
                result = execute(spec_type(**values))
        except CutplaneError as error:
            click.echo(f"Error: {error}", err=True)
            sys.exit(error.exit_code)
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            sys.exit(INTERRUPTED)
        click.echo(json.dumps(result, allow_nan=False) if as_json else str(result))

    options: list[click.Parameter] = [_option(field) for field in spec_type.fields()]
    options.append(click.Option(["--json", "as_json"], is_flag=True, help="Print one JSON document."))
    return click.Command(spec_type.entry_point, callback=callback, params=options, help=spec_type.__doc__)


for _spec_type in SPECS:
    main.add_command(_command(_spec_type))
