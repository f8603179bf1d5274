"""Probe the same weights as a Keras model and as a PyTorch module, on the same planes.

python benchmarks/probe_libraries.py [--model resnet32] [--protocol ball] [--planes 10]
"""

import os

import click

from cutplane.specs.process import process_environment

os.environ.update(process_environment("probe"))

import dataclasses

import numpy as np
from resnet32 import resnet32
from torch_twin import Twin

from cutplane import console
from cutplane.geometry.critical import mean_estimate
from cutplane.specs import ProbeSpec
from cutplane.steps.inputs import load_models, load_subject
from cutplane.steps.probe import prepare


def d_stars(spec: ProbeSpec) -> tuple[list[float], float]:
    """Of each class and then their mean, and the seconds. A class that one dimension reaches counts as 1."""
    sweep, targets = prepare(spec, load_subject(spec))
    measured = [found.measure() for found in sweep.run(targets)]
    estimates = [*(one.estimate(0.5) for one in measured), mean_estimate(measured, 0.5)]
    return [
        1.0 if one.status == "below_grid" else float(one.value or np.nan) for one in estimates
    ], sweep.findings.seconds


@click.command(help=__doc__)
@click.option("--model", type=click.Choice(["bundled", "resnet32"]), default="resnet32")
@click.option("--protocol", type=click.Choice(["ball", "paper"]), default="ball")
@click.option("--planes", default=10)
def main(model: str, protocol: str, planes: int) -> None:
    spec = ProbeSpec(**resnet32() if model == "resnet32" else {}, protocol=protocol, planes=planes)
    twin = Twin(load_models(spec.model, trusted=False)[0][0].model)
    (keras, keras_seconds), (torch, torch_seconds) = d_stars(spec), d_stars(dataclasses.replace(spec, model=twin))
    names = [*map(str, range(len(keras) - 1)), "mean"]
    rows = [(name, f"{a:.2f}", f"{b:.2f}", f"{b / a - 1:+.1%}") for name, a, b in zip(names, keras, torch, strict=True)]
    rows.append(("seconds", f"{keras_seconds:.1f}", f"{torch_seconds:.1f}", ""))
    print(console.table(("d*50", "Keras", "PyTorch", "difference"), rows))


if __name__ == "__main__":
    main()
