"""What the planes of a sweep gave, and its checkpoint format."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cutplane.errors import InputError
from cutplane.geometry.critical import Measurement
from cutplane.geometry.targets import Target

CHECKPOINT_VERSION = 1


class Point(NamedTuple):
    """The best point of one plane at one dimension: a row of the run's table."""

    plane: int
    dim: int
    score: float
    loss: float
    is_top: bool
    steps: int
    stop: str
    distance: float
    out_of_range: float
    start_row: int


@dataclass
class Findings:
    """Finished tasks by key. `images` holds the start and the points found on the first plane of some."""

    points: dict[str, list[Point]] = field(default_factory=dict)
    images: dict[str, NDArray[np.float16]] = field(default_factory=dict)
    seconds: float = 0.0

    def add(self, other: "Findings") -> None:
        self.points |= other.points
        self.images |= other.images
        self.seconds += other.seconds

    def save(self, path: Path) -> None:
        index = {
            "version": CHECKPOINT_VERSION,
            "seconds": self.seconds,
            "points": self.points,
            "images": [*self.images],
        }
        np.savez(path, *self.images.values(), index=np.frombuffer(json.dumps(index).encode(), np.uint8))

    @classmethod
    def load(cls, path: Path) -> "Findings":
        with np.load(path) as stored:
            index = json.loads(stored["index"].tobytes())
            if index["version"] > CHECKPOINT_VERSION:
                raise InputError("The interrupted run is from a newer cutplane. Upgrade, or delete that run.")
            points = {key: [Point(*values) for values in rows] for key, rows in index["points"].items()}
            images = {key: stored[f"arr_{position}"] for position, key in enumerate(index["images"])}
        return cls(points, images, index["seconds"])


@dataclass(frozen=True, eq=False)
class TargetResult:
    """`images` maps a dimension to the point found there on the first plane, and 0 to a start."""

    target: Target
    points: list[Point]
    images: dict[int, NDArray[np.float16]]
    nested: bool

    @property
    def evaluations(self) -> int:
        return sum(point.steps for point in self.points)

    def measure(self, column: str = "score") -> Measurement:
        dims = np.unique([point.dim for point in self.points])
        values = np.array([getattr(point, column) for point in self.points], float).reshape(-1, len(dims))
        return Measurement(dims.astype(float), values, self.nested, self.target.classes)
