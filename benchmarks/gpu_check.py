"""Check the GPU's results against the CPU's, and time the probe, the neighbour search and training on both.

    python benchmarks/gpu_check.py

Besides Keras, NumPy, SciPy and a backend, it needs only these small packages: click, joblib, pillow, psutil, tabulate,
threadpoolctl and tqdm. If PyTorch is installed, it also probes a module at ImageNet's size.
"""

import importlib.util
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np

ROOT = Path(__file__).absolute().parents[1]
sys.path.insert(0, str(ROOT))

WITHOUT_GPU = {"CUDA_VISIBLE_DEVICES": "", "JAX_PLATFORMS": "cpu", "CUTPLANE_REQUIRE_GPU": "0"}


class Reading(NamedTuple):
    value: float
    seconds: float
    on_gpu: bool


def sample() -> Any:
    from cutplane.training.data.arrays import read_numpy

    return read_numpy(ROOT / "cutplane" / "bundled" / "fashion-sample.npz")


def mean_score(model: Any, split: Any, classes: int, **parameters: Any) -> Reading:
    """Over all planes and dimensions. Unlike d*, it always exists."""
    from cutplane.geometry.targets import Target
    from cutplane.probes.assembly import build_sweep
    from cutplane.probes.classifier import wrap
    from cutplane.probes.pool import Pool
    from cutplane.specs import ProbeSpec

    classifier = wrap([model], split.pixels(slice(8)))
    pool = Pool(split, np.arange(len(split)), split.labels)
    sweep = build_sweep(ProbeSpec(**parameters), classifier, pool, classes)
    found = sweep.run([Target((index,), classifier.class_count) for index in range(classes)])
    score = np.mean([one.measure().scores.mean() for one in found])
    return Reading(float(score), sweep.findings.seconds, classifier.runtime.has_gpu)


def keras_probe(scale: float) -> Reading:
    from cutplane.probes.models.opening import open_path

    model = open_path(ROOT / "cutplane" / "bundled" / "simple-cnn.keras", trusted=False)
    return mean_score(model, sample().held_out, 10, planes=max(round(100 * scale), 2))


def torch_probe(scale: float) -> Reading:
    from cutplane.training.data.dataset import Split
    from cutplane.training.torch_backend import torch

    nn, _ = torch.nn, torch.manual_seed(0)
    blocks = [(nn.Conv2d(inputs, 32, 3, 2), nn.BatchNorm2d(32), nn.ReLU()) for inputs in (3, 32, 32, 32)]
    module = nn.Sequential(*(part for block in blocks for part in block), nn.Flatten(), nn.Linear(32 * 13 * 13, 1000))
    images = np.random.default_rng(0).integers(256, size=(16, 224, 224, 3), dtype=np.uint8)
    split = Split(images, np.full(len(images), 999))
    settings = {"planes": max(round(16 * scale), 2), "dims": (64, 512, 4096), "temperature": 0.002, "steps": 24}
    return mean_score(module, split, 2, **settings)


def neighbours(scale: float) -> Reading:
    from cutplane.geometry.neighbours.search import Search
    from cutplane.geometry.points import distinct_points
    from cutplane.probes.device_screen import DeviceScreen
    from cutplane.training.backend import HAS_GPU

    rng = np.random.default_rng(0)
    points = distinct_points(np.tanh(rng.normal(size=(round(60_000 * scale), 20)) @ rng.normal(size=(20, 784)) / 4))
    started = time.perf_counter()
    distances, _ = (Search(DeviceScreen) if HAS_GPU else Search()).nearest(points, np.arange(len(points)), 20)
    return Reading(float(distances.mean()), time.perf_counter() - started, HAS_GPU)


def training(scale: float) -> Reading:
    from cutplane.specs import TrainSpec
    from cutplane.training.architectures.blueprint import Blueprint
    from cutplane.training.augmentation import Augmentation
    from cutplane.training.backend import HAS_GPU
    from cutplane.training.batches import Feed
    from cutplane.training.examples import channel_statistics, train_and_test
    from cutplane.training.recipes import choose_recipe
    from cutplane.training.trainer import Trainer

    spec = TrainSpec(architecture="simple-cnn", epochs=(epochs := max(round(10 * scale), 2)))
    train, test = train_and_test(sample())
    mean, std = channel_statistics(train)
    feed = Feed(train, spec.batch_size, Augmentation("none", mean, spec.noise_std), spec.seed)
    blueprint = Blueprint(spec.network, train.split.shape, 10, mean, std)
    trainer = Trainer(blueprint, choose_recipe(spec), feed, mixed_precision=HAS_GPU)
    trainer.train_epoch()
    started = time.perf_counter()
    for _ in range(epochs - 1):
        trainer.train_epoch()
    return Reading(trainer.score(test)[1], time.perf_counter() - started, HAS_GPU)


# Each with the relative difference allowed. Searches and training magnify rounding, and a GPU rounds to 10 bits.
CHECKS: dict[str, tuple[Callable[[float], Reading], float]] = {
    "probe, mean score": (keras_probe, 0.02),
    "PyTorch probe, mean score": (torch_probe, 0.05),
    "neighbours, mean distance": (neighbours, 1e-9),
    "training, test accuracy": (training, 0.05),
}


def in_own_process(name: str, scale: float, environment: dict[str, str]) -> Reading:
    """A library picks its device once, and two of them would fight over its memory."""
    command = [sys.executable, __file__, f"--scale={scale}", f"--only={name}"]
    return Reading(*json.loads(subprocess.check_output(command, env=os.environ | environment).splitlines()[-1]))


@click.command(help=__doc__)
@click.option("--scale", default=1.0, help="Of the work in each check.")
@click.option("--only", type=click.Choice(list(CHECKS)), help="Run one check on the default device, and print JSON.")
def main(scale: float, only: str | None) -> None:
    from cutplane import console

    if only:
        print(json.dumps(CHECKS[only][0](scale)))
        return
    rows = []
    for name, (check, tolerance) in CHECKS.items():
        if check is not torch_probe or importlib.util.find_spec("torch"):
            gpu, cpu = (in_own_process(name, scale, environment) for environment in ({}, WITHOUT_GPU))
            agrees = abs(gpu.value - cpu.value) <= tolerance * abs(cpu.value)
            verdict = "NO GPU" if not gpu.on_gpu else "agrees" if agrees else "DIFFERS"
            times = f"{cpu.seconds:.1f}", f"{gpu.seconds:.1f}", f"{cpu.seconds / gpu.seconds:.1f}x"
            rows.append((name, f"{cpu.value:.6g}", f"{gpu.value:.6g}", *times, verdict))
    print(console.table(("", "CPU", "GPU", "CPU s", "GPU s", "speed", ""), rows))
    sys.exit(any(row[-1] != "agrees" for row in rows))


if __name__ == "__main__":
    main()
