"""The command line, derived from the specs."""

import contextlib
import os
import sys

import click

from cutplane.api import execute
from cutplane.k8s.commands import k8s
from cutplane.options import JSON_OPTION, Given, as_command, options_of, show, values_of
from cutplane.specs import SPECS, RunSpec
from cutplane.specs.process import collect_rarely, process_environment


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
    """Measure the geometry of a classifier. Every measurement is an MLflow run."""
    collect_rarely()
    if from_mlflow_run:
        _enter_callers_folder()


def _command(spec_type: type[RunSpec]) -> click.Command:
    def callback(as_json: bool, **given: Given) -> None:
        with as_command():
            spec = spec_type(**values_of(spec_type, given))
            os.environ.update(process_environment(spec_type.entry_point) | dict(os.environ))
            result = execute(spec)
        show(result, as_json=as_json)

    options = [*options_of(spec_type), JSON_OPTION]
    return click.Command(spec_type.entry_point, callback=callback, params=options, help=spec_type.__doc__)


@main.command(params=[JSON_OPTION])
def doctor(as_json: bool) -> None:
    """Check the devices, backend, data folder, tracking store and cluster."""
    from cutplane.doctor import examine

    with as_command():
        result = examine()
    show(result, as_json=as_json)
    sys.exit(not result["ok"])


for _spec_type in SPECS:
    main.add_command(_command(_spec_type))
main.add_command(k8s)
