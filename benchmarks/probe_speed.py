"""Time both protocols beside the serial baseline, on a ResNet-32 and the ten classes of CIFAR-10.

    python benchmarks/probe_speed.py [--seeds 4]

Each contestant runs in its own process, and they take turns. `paper` gets the baseline's very planes. Spread is the
root mean square over classes of the standard deviation of log d*50 between seeds.
"""

import tempfile
from pathlib import Path
from typing import Any

import click
import numpy as np
from process import Measured, measured
from resnet32 import probe_command, resnet32

from cutplane import console

BASELINE = "serial baseline"
HEADERS = ("", "compute s", "speed", "whole process s", "gradients", "spread", "peak GB", "d*50 of each class")


def d_star(target: dict[str, Any]) -> float:
    estimate = target["d_star"]["50"]
    return 1.0 if estimate["status"] == "below_grid" else float(estimate["value"])


def compute_seconds(runs: list[Measured]) -> float:
    return float(np.mean([run.document["compute_seconds"] for run in runs]))


def row(name: str, runs: list[Measured], baseline: list[Measured]) -> list[str]:
    logs = np.log([[d_star(target) for target in run.document["targets"]] for run in runs])
    return [
        name,
        f"{compute_seconds(runs):.1f}",
        f"{compute_seconds(baseline) / compute_seconds(runs):.1f}x",
        f"{np.mean([run.seconds for run in runs]):.1f}",
        f"{np.mean([run.document['evaluations'] for run in runs]):,.0f}",
        f"{np.sqrt(logs.var(axis=0, ddof=1).mean()):.2f}",
        f"{max(run.peak_bytes for run in runs) / 1e9:.2f}",
        " ".join(f"{value:.1f}" for value in np.exp(logs.mean(axis=0))),
    ]


@click.command(help=__doc__)
@click.option("--seeds", default=4, type=click.IntRange(2))
def main(seeds: int) -> None:
    commands = {
        BASELINE: [str(Path(__file__).absolute().with_name("serial_probe.py"))],
        "paper": probe_command(**resnet32(), protocol="paper", planes=5),
        "ball": probe_command(**resnet32(), precision=0.3),
    }
    runs: dict[str, list[Measured]] = {name: [] for name in commands}
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(seeds):
            for name, command in commands.items():
                runs[name].append(measured([*command, f"--seed={seed}"], folder))
                console.note(f"Seed {seed}, {name}: {compute_seconds(runs[name][-1:]):.1f} s")
    print(console.table(HEADERS, [row(name, runs[name], runs[BASELINE]) for name in runs]))


if __name__ == "__main__":
    main()
