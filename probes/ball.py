"""The `ball` protocol's search of one plane: the best point within a radius, at every dimension.

A network's loss on a plane has many local minima, so no single descent converges. The search first hurries up
the nested dimensions until the target is reached, then works back down. Each dimension starts from the shadow
of the solution above it, and hops about its best point for as long as its score is in doubt.
"""

import dataclasses
import math
from collections.abc import Generator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cutplane.probes.climbs import Climb, Outcome, Stop
from cutplane.probes.cuts import Cut
from cutplane.probes.solvers import margin

DEFAULT_STEPS = 96
ENOUGH = math.log(0.99)
SCOUTING_STEPS = 2
# Below this dimension there is less to search, and the budget shrinks in proportion.
FULL_BUDGET_DIM = 12
# In logits. The budget is whole while the margin is within DOUBT of CLOSE_CALL, and fades over FADE beyond.
CLOSE_CALL, DOUBT, FADE = -1.0, 1.5, 2.0
HOPELESS = -3.0
# A plane whose margins span more than this belongs to a sharper model, and the logits above stretch with it.
USUAL_SPAN = 14.0
# In radii.
HOP, HOP_STRIDE = 0.6, 0.5
# Hops that end this many logits from the best point confirm it. Each default budget's worth asks for one more.
SAME_MARGIN = 0.3

Steps = Generator[list[Climb], list[Outcome], Outcome]


def _margin(outcome: Outcome) -> float:
    return float(margin(outcome.excess, np))


def _best(*outcomes: Outcome) -> Outcome:
    return min(outcomes, key=lambda outcome: outcome.excess)


@dataclass
class BallSearch:
    cut: Cut
    radius: float
    steps: int
    scale: float = 1.0

    def run(self, dims: Sequence[int]) -> Generator[list[Climb], list[Outcome], list[Outcome]]:
        found: list[Outcome] = []
        while len(found) < len(dims) and not (found and found[-1].log_score >= ENOUGH):
            theta = found[-1].theta if found else None
            (scouted,) = yield [self._climb(dims[len(found)], min(SCOUTING_STEPS, self.steps), theta, stride=1.0)]
            found.append(scouted)
        self.scale = max(1.0, (min(_margin(found[-1]), -HOPELESS * 2) - _margin(found[0])) / USUAL_SPAN)
        for level in reversed(range(len(found))):
            above = found[level + 1] if level + 1 < len(found) else None
            if above is not None and _margin(above) < HOPELESS * self.scale:
                found[level] = dataclasses.replace(found[level], stop=Stop.OUT_OF_REACH)
            elif found[level].log_score < ENOUGH:
                found[level] = yield from self._refine(dims[level], found[level], above)
        return _nested(found, len(dims))

    def _climb(
        self, dim: int, budget: int, theta: NDArray[np.float32] | None, stride: float, rival: float = -math.inf
    ) -> Climb:
        settings = {"radius": self.radius, "goal": ENOUGH, "scale": self.scale}
        return self.cut.climb(dim, budget, theta, stride=stride, rival=rival, **settings)

    def _shadow(self, theta: NDArray[np.float32], dim: int, length: float) -> NDArray[np.float32]:
        shadow = theta * (self.cut.family.ranks < dim)
        return shadow * np.float32(length / max(float(np.linalg.norm(shadow)), 1e-30))

    def _hop(self, theta: NDArray[np.float32], dim: int) -> NDArray[np.float32]:
        jump = np.zeros_like(theta)
        jump[self.cut.family.ranks < dim] = self.cut.rng.standard_normal(dim, np.float32)
        return self._shadow(theta + self._shadow(jump, dim, HOP * self.radius), dim, self.radius)

    def _allowance(self, dim: int, best: Outcome) -> float:
        lead = _margin(best)
        distance = abs((lead if lead > 0 else lead / self.scale) - CLOSE_CALL)
        return self.steps * min(1, dim / FULL_BUDGET_DIM) * min(1, math.exp((DOUBT - distance) / FADE))

    def _refine(self, dim: int, best: Outcome, above: Outcome | None) -> Steps:
        scouting, used = best.steps, 0
        margins: list[float] = []
        starts = [best.theta if above is None else self._shadow(above.theta, dim, float(np.linalg.norm(above.theta)))]
        budget, stop = self.steps * min(1, dim / FULL_BUDGET_DIM), Stop.BUDGET
        while budget >= 2 * len(starts) or not used:
            rival = max(_margin(best), HOPELESS * self.scale)
            each = max(int(budget / len(starts)), 3)
            outcomes = yield [self._climb(dim, each, start, HOP_STRIDE, rival) for start in starts]
            best = _best(best, *outcomes)
            margins += map(_margin, outcomes)
            confirmations = sum(_margin(best) - lead < SAME_MARGIN for lead in margins) - 1
            agreed = confirmations >= self.steps / DEFAULT_STEPS
            starts = [self._hop(best.theta, dim), self._hop(best.theta, dim) if used else -best.theta]
            used += sum(outcome.steps for outcome in outcomes)
            budget = self._allowance(dim, best) - used
            if best.log_score >= ENOUGH or agreed:
                stop = Stop.REACHED if best.log_score >= ENOUGH else Stop.CONVERGED
                break
        return dataclasses.replace(best, steps=scouting + used, stop=stop)


def _nested(found: list[Outcome], count: int) -> list[Outcome]:
    """A plane holds all its smaller planes, so it takes over any better point of theirs."""
    outcomes = found[:1]
    for level in range(1, count):
        own = found[level] if level < len(found) else dataclasses.replace(found[-1], steps=0, stop=Stop.INHERITED)
        if outcomes[-1].excess < own.excess:
            own = dataclasses.replace(outcomes[-1], steps=own.steps, stop=Stop.INHERITED)
        outcomes.append(own)
    return outcomes
