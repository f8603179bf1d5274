import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from cutplane.geometry.contrast import Mean, contrast, doubling_weights
from cutplane.geometry.correlation import METHODS, configuration_means, correlation

SCIPY = {"pearson": stats.pearsonr, "spearman": stats.spearmanr, "kendall": stats.kendalltau}


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("points", [9, 150])
def test_coefficients_equal_scipys_with_ties(method, points):
    data = np.random.default_rng(0).integers(6, size=(2, points)).astype(float)
    assert correlation(data, method, 200).value == pytest.approx(SCIPY[method](*data)[0])


@pytest.mark.parametrize("method", METHODS)
def test_the_p_value_is_that_of_all_permutations(method):
    x, y = np.arange(5.0), np.array([1.0, 0, 3, 7, 4])
    sizes = np.abs([SCIPY[method](order, y)[0] for order in itertools.permutations(x)])
    assert correlation(np.stack([x, y]), method, 20_000).p_value == pytest.approx(
        np.mean(sizes >= sizes[0] - 1e-9), abs=0.01
    )


@pytest.mark.parametrize("method", METHODS)
def test_a_clustered_null_has_about_five_percent_false_positives_where_pooling_has_most(method):
    rng, widths = np.random.default_rng(0), np.repeat(np.arange(11), 15)
    samples = rng.standard_normal((600, 2, 11))[..., widths] + 0.3 * rng.standard_normal((600, 2, 165))
    found = [correlation(configuration_means(s, widths), method, 200, seed) for seed, s in enumerate(samples)]
    assert 0.03 <= np.mean([one.p_value <= 0.05 for one in found]) <= 0.08
    assert np.mean(stats.pearsonr(samples[:, 0], samples[:, 1], axis=-1).pvalue <= 0.05) > 0.5


def test_intervals_cover_a_planted_correlation():
    samples = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], (300, 11))
    found = [correlation(sample.T, resamples=200) for sample in samples]
    assert np.mean([one.low <= 0.8 <= one.high for one in found]) >= 0.93
    assert np.mean([one.sign for one in found]) > 0.8


def test_holding_a_common_cause_fixed_removes_the_correlation():
    cause, first, second = np.random.default_rng(0).standard_normal((3, 60))
    data = np.stack([3 * cause + first, 3 * cause + second, cause])
    precision = np.linalg.inv(np.corrcoef(data))
    held = correlation(data)
    assert held.value == pytest.approx(-precision[0, 1] / np.sqrt(precision[0, 0] * precision[1, 1]))
    assert (correlation(data[:2]).sign, held.sign) == (1, 0)


def test_a_few_points_in_perfect_order_do_not_give_certainty():
    found = correlation(np.array([[1.0, 2, 3, 4], [1, 2, 4, 8]]), "spearman")
    assert (found.value, found.sign) == (pytest.approx(1), 0)
    assert found.low < 0


@pytest.mark.parametrize("method", METHODS)
def test_a_constant_has_no_correlation_however_its_means_round(method):
    groups = np.repeat(np.arange(6), np.arange(1, 7))
    assert correlation(configuration_means([np.full(21, 0.1), groups], groups), method).value is None


@given(st.integers(0, 1000), st.sampled_from(list(METHODS)), st.floats(1e-6, 1e6))
def test_units_change_nothing(seed, method, scale):
    data = np.random.default_rng(seed).standard_normal((2, 8))
    plain, scaled = (correlation(values, method, 200) for values in (data, scale * (data + 100)))
    assert (scaled.value, scaled.p_value) == pytest.approx((plain.value, plain.p_value), abs=1e-6)
    assert -1 <= plain.low <= plain.value <= plain.high <= 1


def test_a_ratio_has_welchs_interval():
    first, second = [3.0, 4.5, 3.7], [1.0, 1.9, 1.2, 2.5]
    expected = np.exp(stats.ttest_ind(np.log(first), np.log(second), equal_var=False).confidence_interval())
    assert contrast([Mean.of_repeats(first), Mean.of_repeats(second)], [1, -1])[1:] == pytest.approx(expected)


def test_one_measurement_keeps_its_own_interval():
    assert contrast([Mean.of_one(10, 8, 12.5)], [1]) == pytest.approx((10, 8, 12.5))


def test_a_power_law_gives_its_factor_for_each_doubling():
    levels = [3, 10, 400]
    means = [Mean.of_repeats([1.1 * level**-0.5, level**-0.5]) for level in levels]
    assert contrast(means, doubling_weights(levels))[0] == pytest.approx(2**-0.5)
