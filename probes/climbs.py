"""A climb is one descent on one plane. Searches ask for climbs, and the engine answers with outcomes."""

from collections.abc import Generator
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray


class Stop(IntEnum):
    RUNNING = 0
    REACHED = 1
    CONVERGED = 2
    BUDGET = 3
    OUT_OF_REACH = 4
    INHERITED = 5
    NOT_FINITE = 6


@dataclass(frozen=True)
class Climb:
    """`inputs` holds the plane's recipe, `start`, `target`, `floor`, `dim`, `budget` and the solver's settings."""

    inputs: dict[str, Any]
    theta: NDArray[np.float32] | None = None


@dataclass(frozen=True)
class Outcome:
    """The point of least loss that a climb saw. `excess` is that loss above its floor."""

    excess: float
    log_score: float
    is_top: bool
    out_of_range: float
    theta: NDArray[np.float32]
    steps: int
    stop: Stop


# A search asks for some climbs, gets their outcomes, and in the end returns its result.
Search = Generator[list[Climb], list[Outcome], Any]
