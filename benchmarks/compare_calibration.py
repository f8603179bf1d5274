"""Whether `compare`'s interval is honest, and what pairing gains: `python benchmarks/compare_calibration.py [REPEATS]`.

Each model's class is a half-space, so the best point of a plane and the true d*50 are both known exactly. Planes are
added, the grid refined and the interval found by the code that `compare` uses. Only the solver is left out.
"""

import sys
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import stats
from scipy.optimize import brentq
from scipy.special import expit

from cutplane import console
from cutplane.geometry.paired import Pair, Verdict, holm, ratio
from cutplane.geometry.planes import random_orthonormal_rows
from cutplane.geometry.targets import Target
from cutplane.probes.findings import Point, TargetResult
from cutplane.probes.pairing import Results, Round, in_lockstep
from cutplane.probes.protocols import Ball, Task, grid

SIZE = 400
# The starts' distances from the first model's half-space, in radii. Its d*50 is about 14.
DISTANCES = np.geomspace(0.12, 0.28, 50)
QUANTILES = (np.arange(400) + 0.5) / 400


@dataclass(frozen=True)
class Case:
    """The two normals have this `cosine`, and every start is `further` times as far from the second half-space."""

    cosine: float
    further: float = 1.0
    sharpness: float = 30.0
    targets: int = 1

    def score(self, share_of_normal: np.ndarray, distance: np.ndarray) -> np.ndarray:
        return expit(self.sharpness * (np.sqrt(share_of_normal) - distance))

    def d_star(self, further: float) -> float:
        def shortfall(dim: float) -> float:
            shares = stats.beta(dim / 2, (SIZE - dim) / 2).ppf(QUANTILES)
            return float(self.score(shares[:, None], further * DISTANCES).mean() - 0.5)

        return brentq(shortfall, 1, SIZE - 1, rtol=1e-4)

    def compare(self, seed: int) -> list[Pair]:
        @cache
        def scores(target: Target, plane: int) -> np.ndarray:
            """Model × dimension. Turning the two normals at random is the same as turning the plane."""
            rng = np.random.default_rng([seed, plane, *target.classes])
            mixing = [[1, 0], [self.cosine, np.sqrt(1 - self.cosine**2)]]
            shares = np.cumsum((mixing @ random_orthonormal_rows(rng, 2, SIZE)) ** 2, axis=1)
            return self.score(shares, rng.choice(DISTANCES) * np.array([[1], [self.further]]))

        def result(tasks: list[Task], model: int) -> TargetResult:
            points = [
                Point(task.plane, dim, scores(task.target, task.plane)[model, dim - 1], 0, False, 0, "", 0, 0, 0)
                for task in tasks
                for dim in task.dims
            ]
            return TargetResult(tasks[0].target, points, {}, nested=True)

        def search(wanted: Round) -> list[Results]:
            return [(result(tasks, 0), result(tasks, 1)) for tasks in wanted.values()]

        targets = [Target((index,), self.targets + 1) for index in range(self.targets)]
        found = in_lockstep(Ball(grid(Ball.GRID, SIZE), radius=1), targets, search)
        return [Pair(first.measure(), second.measure()) for first, second in found]


def calibrate(case: Case, repeats: int) -> dict[str, float]:
    """`differ` is the share of verdicts that are not `undecided`, and `any_target` the same for targets by Holm."""
    truth, rows = case.d_star(case.further) / case.d_star(1), []
    for seed in range(repeats):
        pairs = case.compare(seed)
        overall, each = ratio(pairs, 0.5), [ratio([pair], 0.5).p_value for pair in pairs]
        errors = pairs[0].standard_error(0.5), pairs[0].unpaired_error(0.5)
        covered, differ = overall.low <= truth <= overall.high, overall.verdict() is not Verdict.UNDECIDED
        rows.append([truth, covered, differ, min(holm(each)) < 0.05, len(pairs[0].first.scores), *errors])
    names = ("truth", "covered", "differ", "any_target", "planes", "paired", "unpaired")
    return dict(zip(names, np.mean(rows, axis=0).tolist(), strict=True))


CASES = {
    "Unrelated normals": Case(0.0),
    "Cosine 0.9": Case(0.9),
    "Cosine 0.99": Case(0.99),
    "Cosine 0.9, ten targets": Case(0.9, targets=10),
    "Cosine 0.9, further": Case(0.9, 1.2),
    "Cosine 0.99, further": Case(0.99, 1.05),
    "Cosine 0.99, scores of 0 or 1": Case(0.99, 1.05, sharpness=3000),
}

if __name__ == "__main__":
    table = []
    for name, case in CASES.items():
        found = calibrate(case, int(sys.argv[1]) if sys.argv[1:] else 500)
        shares = (f"{found[key]:.1%}" for key in ("covered", "differ", "any_target"))
        narrower = f"{found['unpaired'] / found['paired']:.1f}"
        table.append([name, f"{found['truth']:.2f}", *shares, f"{found['planes']:.0f}", narrower])
        console.note("  ".join(table[-1]))
    print(console.table(["case", "true ratio", "covered", "differ", "any target", "planes", "times narrower"], table))
