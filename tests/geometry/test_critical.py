import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import curve_fit

from cutplane.geometry.critical import Estimate, Measurement, Status, mean_estimate
from cutplane.geometry.curve import covariance, fit_curves

DIMS = np.array([1, 3, 5, 10, 15, 30, 50, 75, 100, 200, 300, 500, 1000, 3072.0])


def curve(dims, a, b, c, s):
    return a + b / (1 + np.exp(-np.log(dims / c) / s))


def noiseless(*parameters):
    return Measurement(DIMS, np.tile(curve(DIMS, *parameters), (4, 1)), nested=True)


def test_d_star_is_the_crossing_and_not_the_midpoint():
    measured = noiseless(0.1, 0.6, 30, 0.5)
    np.testing.assert_allclose(measured.curve.parameters[0], [0.1, 0.6, 30, 0.5], rtol=1e-4)
    assert measured.estimate(0.5).value == pytest.approx(42.43, abs=0.005)


@given(st.floats(0, 0.2), st.floats(0.5, 0.8), st.floats(5, 200), st.floats(0.2, 1), st.booleans())
def test_a_fit_recovers_the_crossing_of_any_noiseless_curve(a, b, c, s, loss):
    scores = curve(DIMS, a, b, c, s)
    fitted = fit_curves(DIMS, -np.log(scores) if loss else scores, loss=loss)
    assert fitted.crossing(0.4)[0] == pytest.approx(c * ((0.4 - a) / (a + b - 0.4)) ** s, rel=0.01)


def test_fit_and_covariance_agree_with_scipy():
    scores = curve(DIMS, 0.1, 0.6, 30, 0.5) + np.random.default_rng(0).normal(0, 0.05, (10, len(DIMS)))
    expected, expected_covariance = curve_fit(curve, np.tile(DIMS, 10), scores.ravel(), [0.1, 0.6, 30, 0.5])
    fitted = fit_curves(DIMS, scores.mean(axis=0))
    np.testing.assert_allclose(fitted.parameters[0], expected, rtol=1e-3)
    np.testing.assert_allclose(covariance(fitted, DIMS, scores), expected_covariance, rtol=0.02, atol=1e-8)


def test_a_threshold_off_the_measured_curve_has_a_status_and_no_value():
    measured = noiseless(0.3, 0.5, 30, 0.5)
    assert measured.estimate(0.25) == Estimate(Status.BELOW_GRID, high=1)
    assert measured.estimate(0.9) == Estimate(Status.NOT_REACHED, low=3072)


def test_a_crossing_beyond_the_grid_is_not_extrapolated():
    assert noiseless(0, 1, 5000, 0.5).estimate(0.5).status is Status.NOT_REACHED


def test_a_lone_spike_through_the_threshold_fails_the_fit():
    scores = np.full((4, len(DIMS)), 0.1)
    scores[:, 6] = 0.6
    assert Measurement(DIMS, scores, nested=False).estimate(0.5) == Estimate(Status.FIT_FAILED)


def test_the_mean_never_leaves_out_a_target_that_was_not_reached():
    easy, usual, hard = noiseless(0.6, 0.4, 9, 0.5), noiseless(0, 1, 41, 0.5), noiseless(0, 0.4, 9, 0.5)
    assert mean_estimate([easy, usual], 0.5).value == pytest.approx(21, rel=1e-3)
    assert mean_estimate([easy, usual, hard], 0.5) == Estimate(Status.NOT_REACHED)
