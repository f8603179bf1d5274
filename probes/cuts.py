"""A cut is one random plane through one start, aimed at one target. The seed alone fixes it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cutplane.errors import InputError
from cutplane.geometry.planes import Plane, PlaneFamily
from cutplane.geometry.targets import Target
from cutplane.probes.climbs import Climb
from cutplane.probes.pool import Pool


@dataclass(frozen=True, eq=False)
class Cut:
    """`rng` goes on to serve the search. `start_row` is the start's row in the data, or -1 for noise."""

    family: PlaneFamily
    plane: Plane
    start: NDArray[np.float32]
    start_row: int
    target: Target
    rng: np.random.Generator

    @cached_property
    def _inputs(self) -> dict[str, Any]:
        wanted = np.zeros(self.target.class_count, np.float32)
        wanted[list(self.target.classes)] = 1 / len(self.target.classes)
        return {**self.plane, "start": self.start, "target": wanted, "floor": self.target.loss_floor}

    def climb(self, dim: int, budget: int, theta: NDArray[np.float32] | None = None, **settings: float) -> Climb:
        return Climb({**self._inputs, "dim": dim, "budget": budget, **settings}, theta)

    def pixels(self, theta: NDArray[np.float32]) -> NDArray[np.float32]:
        batch = {name: part[None] for name, part in self.plane.items()}
        return self.start + self.family.embed(batch, theta[None])[0]


@dataclass(frozen=True, eq=False)
class Cutter:
    family: PlaneFamily
    pool: Pool
    seed: int
    from_noise: bool = False

    def candidates(self, target: Target) -> NDArray[np.int64]:
        """Positions in the pool of the images that a cut may start from."""
        allowed = np.flatnonzero(~np.isin(self.pool.labels, target.classes) | target.is_all)
        if len(allowed) == 0 and not self.from_noise:
            raise InputError(
                f"The data has no image outside the target {target.label} to start from. "
                "Add images of other classes, or use --starts noise."
            )
        return allowed

    def cut(self, target: Target, index: int, dim: int = 0) -> Cut:
        """Plane number `index` of a target. A protocol that wants new planes at each dimension passes `dim`."""
        rng = np.random.default_rng([self.seed, index, dim, len(target.classes), *target.classes])
        plane = self.family.draw(rng)
        if self.from_noise:
            start, row = rng.random(self.family.input_dim, np.float32), -1
        else:
            position = int(rng.choice(self.candidates(target)))
            start, row = self.pool.pixels(position).reshape(-1), int(self.pool.rows[position])
        return Cut(self.family, plane, start, row, target, rng)
