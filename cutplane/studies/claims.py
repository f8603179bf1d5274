"""Judging a claim: its effect, the effect's interval, and the verdict that the interval allows."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cutplane.geometry.contrast import Mean, contrast, doubling_weights
from cutplane.geometry.correlation import LEVEL, MIN_POINTS, configuration_means, correlation
from cutplane.geometry.critical import Status
from cutplane.studies.plan import STAGES
from cutplane.studies.schema import Claim, Selection
from cutplane.studies.table import paired, select, sizes

CONFIRMED, CONTRADICTED, UNDECIDED = "confirmed", "contradicted", "undecided"
CONTROL = "test_accuracy"


@dataclass(frozen=True)
class Effect:
    """`basis` says what the interval rests on, or why there is none."""

    basis: str
    value: float = math.nan
    low: float = math.nan
    high: float = math.nan
    is_decisive: bool = True


@dataclass(frozen=True)
class Finding:
    claim: str
    case: str
    measure: str
    expected: str
    effect: float | None
    low: float | None
    high: float | None
    verdict: str
    basis: str


def _mean(rows: pd.DataFrame) -> Mean:
    """A seed is one repeat, however many rows it has."""
    repeats = np.exp(np.log(sizes(rows)).groupby(rows["seed"]).mean())
    if len(repeats) > 1:
        return Mean.of_repeats(repeats)
    low, high = rows.iloc[0][["low", "high"]] if len(rows) == 1 else (np.nan, np.nan)
    return Mean.of_one(repeats.iloc[0], low, high)


def _compare(groups: list[pd.DataFrame], weights: np.ndarray | list[float]) -> Effect:
    if any(group.empty for group in groups):
        return Effect("a group has no results")
    if any((sizes(group) <= 0).any() for group in groups):
        return Effect("a value is not positive, so it has no logarithm")
    value, low, high = contrast([_mean(group) for group in groups], weights)
    seeds = [group["seed"].nunique() for group in groups]
    counted = " to ".join(map(str, sorted({min(seeds), max(seeds)})))
    basis = f"{counted} seeds" if max(seeds) > 1 else "the measurements' own intervals"
    return Effect("too few differing repeats for an interval" if math.isnan(low) else basis, value, low, high)


def _trend(rows: pd.DataFrame, axis: str) -> Effect:
    groups = dict(list(rows[rows[axis] != ""].groupby(axis)))
    if len(groups) < 2:
        return Effect("there are results at fewer than two levels")
    return _compare(list(groups.values()), doubling_weights([float(level) for level in groups]))


def _correlate(table: pd.DataFrame, rows: pd.DataFrame, axes: list[str], metric: str) -> Effect:
    rows = rows[paired(table, rows, metric).notna()]
    configurations = rows.groupby(["step", *(axis for axis in axes if axis != "seed")]).ngroup()
    if (count := configurations.nunique()) < MIN_POINTS:
        return Effect(f"{count} configurations, and a correlation needs {MIN_POINTS}")
    data = configuration_means([paired(table, rows, metric), sizes(rows), paired(table, rows, CONTROL)], configurations)
    found = correlation(data[:2])
    if found.value is None or found.low is None or found.high is None or found.p_value is None:
        return Effect("one of the two metrics does not vary")
    basis = f"{count} configurations, p = {found.p_value:.2g}"
    if (held := correlation(data)).value is not None:
        basis += f"; {held.value:.2f} ({held.low:.2f} to {held.high:.2f}) with test accuracy held fixed"
    return Effect(basis, found.value, found.low, found.high, found.p_value <= LEVEL)


def _verdict(claim: Claim, effect: Effect, has_reach: bool) -> str:
    above = -math.inf if claim.above is None else claim.above
    below = math.inf if claim.below is None else claim.below
    is_above, is_below = effect.low > above or claim.above is None, effect.high < below or claim.below is None
    if not effect.is_decisive or math.isnan(effect.low):
        return UNDECIDED
    # Values held to the end of their grid can show that groups differ, but neither a level nor how far they differ.
    if not has_reach and (claim.above, claim.below) not in _directions(claim):
        return UNDECIDED
    if is_above and is_below:
        return CONFIRMED
    return CONTRADICTED if effect.high < above or effect.low > below else UNDECIDED


def _directions(claim: Claim) -> list[tuple[float | None, float | None]]:
    neutral = 0 if claim.correlation else 1 if claim.ratio or claim.trend else None
    return [(neutral, None), (None, neutral)]


def _described(selection: Selection) -> str:
    return ", ".join("|".join(v) if name == "metric" else f"{name}={'|'.join(v)}" for name, v in selection.items())


def _measure(claim: Claim) -> str:
    if claim.ratio:
        return f"{claim.y}: ratio of {_described(claim.ratio[0])} to {_described(claim.ratio[1])}"
    if claim.trend:
        return f"{claim.y}: factor for each doubling of {claim.trend}"
    return f"{claim.y}: Pearson's r with {claim.correlation}" if claim.correlation else claim.y


def _finding(claim: Claim, case: str, table: pd.DataFrame, rows: pd.DataFrame, axes: list[str]) -> Finding:
    rows = pd.concat([select(rows, side) for side in claim.ratio]) if claim.ratio else rows
    rows = rows[~rows.index.duplicated()]
    used = rows[sizes(rows).notna()]
    if claim.correlation:
        effect = _correlate(table, used, axes, claim.correlation)
    elif claim.ratio:
        effect = _compare([select(used, side) for side in claim.ratio], [1, -1])
    else:
        effect = _trend(used, claim.trend) if claim.trend else _compare([used], [1])
    bounded = used[used["value"].isna()]
    # Nothing lies under a d* that is reached at 1, so that bound is the value.
    has_reach = ((bounded["status"] == Status.BELOW_GRID) & (bounded["bound"] == 1)).all()
    notes = [effect.basis, f"{len(bounded)} of {len(rows)} values are bounds" * (len(bounded) > 0)]
    notes.append(f"{len(rows) - len(used)} without a value are left out" * (len(rows) > len(used)))
    limits = [f"{word} {n:g}" for word, n in (("above", claim.above), ("below", claim.below)) if n is not None]
    value, low, high = (None if math.isnan(number) else number for number in (effect.value, effect.low, effect.high))
    verdict = _verdict(claim, effect, bool(has_reach))
    basis = "; ".join(filter(None, notes))
    return Finding(claim.text, case, _measure(claim), " and ".join(limits), value, low, high, verdict, basis)


def judge(claim: Claim, table: pd.DataFrame, axes: list[str]) -> Iterator[Finding]:
    """One finding, or with `by` one for each of its values."""
    table = select(table, {k: v for k, v in claim.where.items() if k != "step"})
    rows = select(table, claim.where, {"metric": [claim.y]})
    if claim.by is None or rows.empty:
        yield _finding(claim, "", table, rows, axes)
        return
    for label, own in rows[~rows[claim.by].isin(STAGES if claim.by == "metric" else ())].groupby(claim.by, sort=False):
        yield _finding(claim, _described({claim.by: [str(label)]}), table, own, axes)
