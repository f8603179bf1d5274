"""Data sets known by name."""

import dataclasses
from collections.abc import Callable
from importlib import resources
from pathlib import Path

from cutplane.training.data.arrays import read_numpy
from cutplane.training.data.dataset import Dataset

BUNDLED_FOLDER = Path(str(resources.files("cutplane") / "bundled"))
SAMPLE = "fashion-sample"


def _sample() -> Dataset:
    return dataclasses.replace(read_numpy(BUNDLED_FOLDER / "fashion-sample.npz"), source=SAMPLE)


NAMED: dict[str, Callable[[], Dataset]] = {SAMPLE: _sample}
