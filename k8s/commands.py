"""`cutplane k8s`. Each command imports what it needs when it runs, which keeps `--help` quick."""

import sys
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from cutplane.errors import CutplaneError
from cutplane.options import JSON_OPTION, Given, as_command, options_of, show, values_of
from cutplane.result import Result
from cutplane.specs import SPECS, RunSpec
from cutplane.specs.cluster import SHORT_NAME, ClusterSpec

if TYPE_CHECKING:
    from cutplane.k8s.client import Cluster
    from cutplane.k8s.work import Work

SETTINGS_OPTION = click.Option(
    ["--settings"], metavar="FILE", help="YAML with cluster settings. By default, the file in CUTPLANE_K8S_SETTINGS."
)
WAIT_OPTION = click.Option(["--wait"], is_flag=True, help="Return when it has ended, with exit code 1 if it failed.")
WHERE = [click.Option(["--namespace", "-n"], help="By default the settings', or else kubectl's."), SETTINGS_OPTION]


@click.group("k8s")
def k8s() -> None:
    """Run an entry point or a whole study as Kubernetes Jobs."""


def _prepare(spec_type: type[RunSpec], file: str | None, given: Mapping[str, Given]) -> tuple["Work", ClusterSpec]:
    from cutplane.k8s.settings import read_settings

    spec, settings = spec_type(**values_of(spec_type, given)), read_settings(file, values_of(ClusterSpec, given))

    from cutplane.k8s.work import make_work

    return make_work(spec, settings), settings


def _cluster(namespace: str | None, file: str | None) -> "Cluster":
    from cutplane.k8s.client import Cluster
    from cutplane.k8s.settings import read_settings

    return Cluster(read_settings(file, {"namespace": namespace} if namespace else {}).namespace)


def _show_status(result: Result, *, as_json: bool, has_waited: bool) -> None:
    show(result, as_json=as_json)
    if has_waited and result["state"] != "finished":
        sys.exit(CutplaneError.exit_code)


def _render(spec_type: type[RunSpec], settings: str | None, **given: Given) -> None:
    with as_command():
        work, chosen = _prepare(spec_type, settings, given)

        from cutplane.k8s.manifests import as_yaml, render

        text = as_yaml(render(work, chosen))
    click.echo(text, nl=False)


def _submit(spec_type: type[RunSpec], settings: str | None, wait: bool, as_json: bool, **given: Given) -> None:
    with as_command():
        work, chosen = _prepare(spec_type, settings, given)

        from cutplane.k8s import client, status, submissions

        cluster = client.Cluster(chosen.namespace)
        result = submissions.submit(cluster, work, chosen)
        if wait:
            click.echo(result, err=True)
            result = status.wait(cluster, work.name)
    _show_status(result, as_json=as_json, has_waited=wait)


def _add_for_each_entry_point(name: str, action: Callable[..., None], help: str, *extra: click.Parameter) -> None:
    group = click.Group(name, help=help, subcommand_metavar="ENTRY_POINT [OPTIONS]")
    shared = [*options_of(ClusterSpec), SETTINGS_OPTION, *extra]
    for spec_type in SPECS:
        callback, options = partial(action, spec_type), [*options_of(spec_type), *shared]
        group.add_command(
            click.Command(spec_type.entry_point, callback=callback, params=options, help=spec_type.__doc__)
        )
    k8s.add_command(group)


_add_for_each_entry_point("render", _render, "Print the manifests, for `kubectl apply -f -`. It needs no cluster.")
_add_for_each_entry_point(
    "submit", _submit, "Create the Jobs. Doing so again repeats only what failed.", WAIT_OPTION, JSON_OPTION
)


@k8s.command(params=[*WHERE, WAIT_OPTION, JSON_OPTION])
@click.argument("name", required=False, type=SHORT_NAME)
def status(name: str | None, namespace: str | None, settings: str | None, wait: bool, as_json: bool) -> None:
    """Show how far a submission is, and why a task waits or failed. Without a name, list the submissions."""
    if wait and name is None:
        raise click.UsageError("--wait needs the name of a submission.")
    with as_command():
        from cutplane.k8s import status

        cluster = _cluster(namespace, settings)
        result = status.overview(cluster) if name is None else (status.wait if wait else status.status)(cluster, name)
    _show_status(result, as_json=as_json, has_waited=wait)


@k8s.command(params=list(WHERE))
@click.argument("name", type=SHORT_NAME)
@click.argument("task", required=False)
@click.option("--follow", "-f", is_flag=True, help="Go on until the pod ends.")
def logs(name: str, task: str | None, namespace: str | None, settings: str | None, follow: bool) -> None:
    """Print the log of a task such as train/3, or by default the log with the result."""
    output = sys.stdout.buffer
    with as_command():
        from cutplane.k8s.logs import read_log

        for chunk in read_log(_cluster(namespace, settings), name, task, follow=follow):
            output.write(chunk)
            output.flush()


@k8s.command(params=[*WHERE, JSON_OPTION])
@click.argument("name", type=SHORT_NAME)
def cancel(name: str, namespace: str | None, settings: str | None, as_json: bool) -> None:
    """Stop a submission, or clear away one that has ended. Its runs and checkpoints are kept."""
    with as_command():
        from cutplane.k8s import submissions

        result = submissions.cancel(_cluster(namespace, settings), name)
    show(result, as_json=as_json)


@k8s.command(hidden=True)
@click.argument("file", type=Path)
@click.argument("stage")
def pod(file: Path, stage: str) -> None:
    """What the manifests run."""
    with as_command():
        from cutplane.k8s.pod import run_pod

        result = run_pod(file, stage)
    show(result)
