"""Every entry point through each interface, at two sizes: `python benchmarks/entry_points.py [NAME...]`.

`mlflow run` and the command are timed from start to exit. Python is timed as in a notebook: in one process, after a
first call has paid for the imports. `start` times `--help`, a mistyped option and the first run on a new store.
The inputs are made here, and nothing in cutplane was tuned on them.
"""

import argparse
import contextlib
import io
import os
import runpy
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import yaml

import cutplane
from cutplane import console
from cutplane.specs.base import flag

ROOT = Path(__file__).resolve().parent.parent
SCALES = (1, 10)
CLASSES = 4
SIDES = {1: 16, 10: 51}
START_REPEATS = 5

Parameters = dict[str, Any]


@cache
def images(count: int, side: int) -> str:
    """Noisy colour gratings, whose class is their direction."""
    rng, labels = np.random.default_rng(0), np.arange(count) % CLASSES
    angles, (across, down) = np.pi * labels[:, None, None] / CLASSES, np.mgrid[:side, :side] / side
    waves = np.sin(15 * (across * np.cos(angles) + down * np.sin(angles)) + rng.uniform(0, 7, (count, 1, 1)))
    pixels = 128 + waves[..., None] * rng.uniform(20, 60, (count, 1, 1, 3)) + rng.normal(0, 15, (count, side, side, 3))
    x, half = pixels.clip(0, 255).astype(np.uint8), count // 2
    np.savez(
        name := f"{count}-{side}.npz", x_train=x[:half], y_train=labels[:half], x_test=x[half:], y_test=labels[half:]
    )
    return name


@cache
def model(side: int, seed: int = 0) -> str:
    return cutplane.train(dataset=images(400, side), width=0.25, epochs=8, batch_size=16, seed=seed).run_id


def embeddings(scale: int) -> Parameters:
    rng = np.random.default_rng(0)
    points = np.tanh(rng.standard_normal((5000 * scale, 12)) @ rng.normal(0, 0.3, (12, 192)))
    np.save(name := f"embeddings-{scale}.npy", points.astype(np.float32))
    return {"dataset": name}


def logged_runs(scale: int) -> Parameters:
    from mlflow import MlflowClient

    runs, client = runpy.run_path(str(ROOT / "tests/studies/synthetic_runs.py")), MlflowClient()
    client.experiment_id = client.create_experiment(name := f"runs-{scale}")
    runs["insert"](client, runs["clustered"](np.random.default_rng(0), widths=8 * scale, seeds=4))
    return {"experiments": name}


def study_file(scale: int) -> Parameters:
    step = {"run": "intrinsic", "manifold": "m6", "breakdowns": "none", "grid": {"seed": list(range(2 * scale))}}
    study = {"version": 1, "title": "Seeds", "steps": {"estimates": step}}
    Path(name := f"study-{scale}.yaml").write_text(yaml.safe_dump(study))
    return {"study": name}


def probed(scale: int) -> Parameters:
    return {"model": model(SIDES[scale]), "targets": "0,1", "planes": 6}


# What grows tenfold, and the parameters at a scale.
CASES: dict[str, tuple[str, Callable[[int], Parameters]]] = {
    "train": ("1,000 images", lambda scale: {"dataset": images(2000 * scale, 16), "epochs": 2, "width": 0.5}),
    "probe": ("768 input values", probed),
    "compare": ("768 input values", lambda scale: probed(scale) | {"other_model": model(SIDES[scale], seed=1)}),
    "section": ("768 input values", lambda scale: {"model": model(SIDES[scale])}),
    "robustness": (
        "200 images",
        lambda scale: {"model": model(16), "dataset": images(4000, 16), "images": 200 * scale, "corruptions": "none"},
    ),
    "intrinsic": ("5,000 rows of 192", embeddings),
    "correlate": ("96 runs", logged_runs),
    "study": ("2 tasks", study_file),
    "theory": ("D = 40", lambda scale: {"input_dim": 40 * scale, "planes": 50}),
}


def seconds_of(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def command(*arguments: object, expected: int = 0, **environment: str) -> None:
    done = subprocess.run(
        list(map(str, arguments)), capture_output=True, text=True, env=os.environ | environment, check=False
    )
    if done.returncode != expected:
        sys.exit(f"{arguments} ended with {done.returncode}:\n{done.stderr}")


def by_mlflow_run(name: str, parameters: Parameters) -> None:
    given = [part for key, value in parameters.items() for part in ("-P", f"{key}={value}")]
    command("mlflow", "run", ROOT, "-e", name, "--env-manager", "local", *given)


def by_command(name: str, parameters: Parameters) -> None:
    command("cutplane", name, *(f"{flag(key)}={value}" for key, value in parameters.items()))


def by_python(name: str, parameters: Parameters) -> None:
    getattr(cutplane, name)(**parameters)


INTERFACES = {"mlflow": by_mlflow_run, "cli": by_command, "python": by_python}


def rows_of(name: str, interfaces: list[str]) -> list[list[str]]:
    """A study skips the tasks that it finds done, so every timing of one has seeds of its own."""
    (grows, parameters_at), rows = CASES[name], []
    for scale in SCALES:
        parameters, row = parameters_at(scale), [name, grows if scale == 1 else f"× {scale}"]
        if scale == 1 and "python" in interfaces:
            by_python(name, parameters)
        for place, interface in enumerate(interfaces, 1):
            seeded = parameters | ({"seed": 1000 * place * scale} if name == "study" else {})
            row.append(f"{seconds_of(partial(INTERFACES[interface], name, seeded)):.1f}")
        rows.append(row)
    return rows


def start_rows() -> list[list[str]]:
    quick = {"cutplane --help": (("--help",), 0), "A mistyped option": (("probe", "--raduis", "1"), 2)}
    rows = []
    for label, (arguments, code) in quick.items():
        times = [seconds_of(partial(command, "cutplane", *arguments, expected=code)) for _ in range(START_REPEATS)]
        rows.append([label, f"{np.median(times):.2f}"])
    theory = partial(command, "cutplane", "theory", "--planes", 2, MLFLOW_TRACKING_URI="sqlite:///new.db")
    return rows + [[f"A tiny `theory` on {store} store", f"{seconds_of(theory):.2f}"] for store in ("a new", "a used")]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["start", *CASES], help=f"some of start, {', '.join(CASES)}")
    parser.add_argument("--interfaces", nargs="+", choices=INTERFACES, default=list(INTERFACES))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        os.environ["MLFLOW_TRACKING_URI"] = f"sqlite:///{folder}/mlflow.db"
        if "start" in options.names:
            print(console.table(["start", "seconds"], start_rows()), end="\n\n", flush=True)
        by_command("theory", {"planes": 2})  # Creates the store.
        table = []
        for chosen in (name for name in options.names if name != "start"):
            with contextlib.redirect_stderr(io.StringIO()):
                table += rows_of(chosen, options.interfaces)
            console.note("\n".join("  ".join(row) for row in table[-len(SCALES) :]))
        print(console.table(["entry point", "input", *options.interfaces], table))
