"""The serial baseline: the paper's procedure, one plane at a time, with a JAX-compiled gradient in a Python loop.

It gets every advantage that needs no batching: inference mode, folded batch normalisation, one compiled gradient
for all dimensions, and a clock that runs neither while that compiles nor while a basis is drawn.
"""

import json
import os
import time
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

os.environ["KERAS_BACKEND"] = "jax"

import click
import numpy as np
from numpy.typing import NDArray
from resnet32 import resnet32

from cutplane.geometry.critical import Measurement
from cutplane.geometry.targets import Target, parse_targets
from cutplane.probes.assembly import build_sweep
from cutplane.probes.solvers import Adam
from cutplane.probes.sweep import Sweep
from cutplane.specs import ProbeSpec
from cutplane.steps.inputs import load_subject
from cutplane.training.backend import compiled

Vector = NDArray[np.float32]


def descend(
    gradient_at: Callable[..., Any], start: Vector, basis: Vector, wanted: Vector, steps: int, rate: float
) -> list[float]:
    """The loss at each step of Adam on one plane."""
    theta, mean, square = np.zeros((3, len(basis)), np.float32)
    (first, second), losses = Adam.BETAS, []
    for step in range(1, steps + 1):
        log_probs, by_pixel = gradient_at((start + theta @ basis)[None], wanted)
        losses.append(-float(np.vdot(np.asarray(log_probs), wanted)))
        recent = losses[-Adam.WINDOW :]
        if losses[-1] < Adam.NEAR_FLOOR or (step >= Adam.WINDOW and np.std(recent) < Adam.STILL):
            break
        gradient = basis @ np.asarray(by_pixel)[0]
        mean = first * mean + (1 - first) * gradient
        square = second * square + (1 - second) * gradient**2
        theta = theta - rate * mean / (1 - first**step) / (np.sqrt(square / (1 - second**step)) + Adam.EPSILON)
    return losses


def serial_probe(sweep: Sweep, targets: list[Target]) -> tuple[list[NDArray[np.float64]], float, int]:
    """Scores (planes × dims) of single classes on the planes of a `paper` sweep, the seconds, and the gradients."""
    classifier, protocol = sweep.engine.classifier, sweep.protocol
    gradient_at = compiled(classifier.loss_gradient)
    one_hot = np.eye(classifier.class_count, dtype=np.float32)
    gradient_at(np.zeros((1, classifier.input_dim), np.float32), one_hot[:1])
    scores, seconds, evaluations = [], 0.0, 0
    for target in targets:
        scores.append(np.zeros((protocol.planes, len(protocol.dims))))
        for plane, column in np.ndindex(scores[-1].shape):
            dim = protocol.dims[column]
            cut = sweep.cutter.cut(target, plane, dim)
            basis, wanted = cut.family.basis(cut.plane, dim), one_hot[list(target.classes)]
            started = time.perf_counter()
            losses = descend(gradient_at, cut.start, basis, wanted, protocol.steps, ProbeSpec.learning_rate)
            seconds += time.perf_counter() - started
            evaluations += len(losses)
            scores[-1][plane, column] = np.exp(-min(losses))
    return scores, seconds, evaluations


@click.command(help=__doc__)
@click.option("--seed", default=0)
def main(seed: int) -> None:
    spec = ProbeSpec(**resnet32(), protocol="paper", planes=5, seed=seed)
    subject = load_subject(spec)
    targets = parse_targets(spec.targets, subject.dataset.class_names)
    sweep = build_sweep(spec, subject.classifier, subject.pool, len(targets))
    scores, seconds, evaluations = serial_probe(sweep, targets)
    estimates = [Measurement(np.array(sweep.protocol.dims, float), part, nested=False).estimate(0.5) for part in scores]
    documents = [{"d_star": {"50": asdict(estimate)}} for estimate in estimates]
    print(json.dumps({"compute_seconds": seconds, "evaluations": evaluations, "targets": documents}))


if __name__ == "__main__":
    main()
