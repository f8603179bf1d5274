"""The interval and the verdict, on half-spaces whose d*50 is known."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit

from cutplane.geometry.critical import Measurement
from cutplane.geometry.paired import Pair, Verdict, holm, ratio

CALIBRATION = runpy.run_path(Path(__file__).parents[2] / "benchmarks/compare_calibration.py")
Case, calibrate = CALIBRATION["Case"], CALIBRATION["calibrate"]
DIMS = 2.0 ** np.arange(10)
SPREAD = np.exp(np.random.default_rng(0).normal(0, 0.5, (30, 1)))


def crossing_at(d_star, dims=DIMS, seed=(0,)):
    return Measurement(dims, expit(3 * np.log(dims / (d_star * SPREAD))), nested=True, seed=seed)


def test_equal_d_star_is_rarely_called_different_and_pairing_narrows_the_interval():
    found = calibrate(Case(cosine=0.9), repeats=200)
    assert 0.015 <= found["differ"] <= 0.09
    assert found["unpaired"] > 3 * found["paired"]


@pytest.mark.parametrize("case", [Case(0.9, further=1.2), Case(0.99, further=1.05, sharpness=3000)])
def test_the_interval_covers_the_true_ratio(case):
    assert calibrate(case, repeats=100)["covered"] >= 0.9


def test_a_shift_of_every_plane_is_found_whatever_their_spread_and_seeds():
    pair = Pair(crossing_at(20), crossing_at(22, seed=(7,)))
    found, swapped = ratio([pair], 0.5), ratio([Pair(pair.second, pair.first)], 0.5)
    assert (found.low, found.value, found.high) == pytest.approx((1.1, 1.1, 1.1), rel=0.01)
    assert (found.verdict(), swapped.verdict()) == (Verdict.HIGHER, Verdict.LOWER)
    assert swapped.low == pytest.approx(1 / found.high)
    assert pair.unpaired_error(0.5) > 0.1


def test_a_model_does_not_differ_from_itself():
    found = ratio([Pair(crossing_at(20), crossing_at(20))], 0.5)
    assert (found.value, found.p_value, found.verdict()) == (1, 1, Verdict.UNDECIDED)


def test_a_d_star_off_the_grid_gives_a_bound_or_nothing():
    never, usual = crossing_at(1e6), crossing_at(20)
    above, below, neither = (ratio([Pair(*two)], 0.5) for two in ((usual, never), (never, usual), (never, never)))
    assert (above.value, above.high, above.verdict()) == (None, None, Verdict.HIGHER)
    assert 15 < above.low < 512 / 20
    assert (below.value, below.low, below.verdict()) == (None, None, Verdict.LOWER)
    assert (neither.low, neither.high, neither.verdict()) == (None, None, Verdict.UNDECIDED)
    assert ratio([Pair(usual, never), Pair(never, usual)], 0.5) == neither
    early = ratio([Pair(crossing_at(2, DIMS[4:]), crossing_at(100, DIMS[4:]))], 0.5)
    assert (early.value, early.high, early.verdict()) == (None, None, Verdict.HIGHER)


def test_unlike_grids_cannot_be_paired():
    with pytest.raises(ValueError, match="same planes"):
        Pair(crossing_at(20), crossing_at(20, 2 * DIMS))


def test_holm():
    assert holm([0.04, 0.01, 0.03, 0.5]) == pytest.approx([0.09, 0.04, 0.09, 0.5])
