"""The share of a probe's compute time that the model's own forward and backward passes take.

    python benchmarks/probe_share.py [--model timm/resnet18.a1_in1k --targets goldfish,zebra --planes 4]

It notes the size of every batch in a probe. Then it times the model alone on batches of those sizes, with the lanes
side by side as before: once with the blurred gradient that `ball` uses, and once with the plain one.
"""

import os

import click

from cutplane.specs.process import process_environment

os.environ.update(process_environment("probe"))

import resource
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from unittest import mock

import numpy as np
from resnet32 import resnet32

from cutplane import console
from cutplane.probes.classifier import Classifier
from cutplane.probes.lane import Lane
from cutplane.probes.sweep import Sweep
from cutplane.specs import ProbeSpec
from cutplane.steps.inputs import load_subject
from cutplane.steps.probe import prepare

# Of each size's batches.
TIMED_SHARE = 0.1


def model_seconds(sweep: Sweep, batches: Counter[int], view: Callable[[int], Classifier]) -> float:
    runtime, lanes, total = sweep.engine.classifier.runtime, sweep.engine.layout.lanes, 0.0
    with runtime.side_by_side(lanes), ThreadPoolExecutor(lanes) as threads:
        for size, count in batches.items():
            classifier, repeats = view(size), max(round(TIMED_SHARE * count), 3)
            wanted = np.eye(size, classifier.class_count, dtype=np.float32)
            arguments = [*map(runtime.ops.convert_to_tensor, (sweep.cutter.pool.pixels(slice(size)), wanted))]
            passes = runtime.compiled(classifier.loss_gradient)
            passes(*arguments)
            for calls in (2 * lanes, repeats * lanes):
                started = time.perf_counter()
                list(threads.map(passes, *([argument] * calls for argument in arguments)))
            total += (time.perf_counter() - started) / calls * count
    return total


@click.command(help=__doc__)
@click.option("--model", help="By default, the ResNet-32.")
@click.option("--targets", default="each")
@click.option("--planes", default=10)
def main(model: str | None, targets: str, planes: int) -> None:
    spec = ProbeSpec(**{"model": model} if model else resnet32(), targets=targets, planes=planes)
    sweep, chosen = prepare(spec, load_subject(spec))
    batches, run = Counter[int](), Lane.run

    def noted(lane: Lane, fresh: Any, running: set[int], steps: int) -> Any:
        if running and sweep.engine.compile_seconds:
            batches[lane.shown(len(running))] += steps
        return run(lane, fresh, running, steps)

    with mock.patch.object(Lane, "run", noted):
        gradients = sum(found.evaluations for found in sweep.run(chosen))
    classifier, seconds = sweep.engine.classifier, sweep.findings.seconds

    def blurred(size: int) -> Classifier:
        lengths = classifier.runtime.ops.convert_to_tensor(np.ones((size, 1), np.float32))
        return sweep.engine.solver.smoothing.blurred(classifier, lengths)

    rows = [
        ("compute", f"{seconds:.1f} s"),
        ("gradients", f"{gradients:,}"),
        ("rows in use", f"{gradients / sum(size * count for size, count in batches.items()):.0%}"),
        ("peak memory", f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9:.2f} GB"),
        ("model, as the probe runs it", f"{model_seconds(sweep, batches, blurred) / seconds:.0%}"),
        ("model, with the plain gradient", f"{model_seconds(sweep, batches, lambda _: classifier) / seconds:.0%}"),
    ]
    print(console.table((f"D = {classifier.input_dim}", ""), rows))


if __name__ == "__main__":
    main()
