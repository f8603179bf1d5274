import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import comb, digamma

from cutplane.errors import InputError
from cutplane.geometry.dimension import danco
from cutplane.geometry.dimension.breakdowns import by_class
from cutplane.geometry.dimension.measure import ESTIMATORS, dimension, estimate, measure, sample_for
from cutplane.geometry.dimension.sample import Settings
from cutplane.geometry.manifolds import BENCHMARK, manifold
from cutplane.geometry.neighbours.search import Search
from cutplane.geometry.points import distinct_points
from cutplane.specs.intrinsic_estimators import USAGE, checked_request

EVERY = [checked_request(name, None, pope=False) for name in USAGE]
LINEAR = ("pca", "participation-ratio", "fisher-s")


def all_values(values):
    return {
        e.request.estimator: e.fit.value if e.fit else e.status
        for e in measure(distinct_points(values), EVERY, Settings())
    }


def test_every_name_has_an_estimator():
    assert list(ESTIMATORS) == list(USAGE)


def test_mle_is_its_formula_on_a_line():
    line = np.array([[0.0], [1], [3], [7]])
    nearest = np.array([[1, 3, 7], [1, 2, 6], [2, 3, 4], [4, 6, 7]])
    sums = np.log(nearest[:, 2:] / nearest).sum(axis=1)
    fit = dimension(line, k=3).fit
    assert fit.value == pytest.approx(2 / sums.mean())
    np.testing.assert_allclose(fit.local, 2 / sums)
    assert dimension(line, k=3, pope=True).fit.value == pytest.approx(1 / sums.mean())


@pytest.mark.parametrize(("name", "columns"), [("sphere-2", 3), ("m7", 3), ("sphere-3", 4), ("m2", 3)])
def test_every_estimator_recovers_a_known_manifold(name, columns):
    known = manifold(name)
    for estimator, value in all_values(known.sample(3000)).items():
        # The linear estimators see the flat space that a manifold spans.
        expected = columns if estimator in LINEAR else known.dim
        if (name, estimator) != ("m2", "participation-ratio"):
            assert value == pytest.approx(expected, rel=0.17), estimator


@pytest.mark.parametrize("estimator", ["geomle", "ess", "danco"])
def test_corrected_estimators_reach_a_dimension_that_mle_misses(estimator):
    values = manifold("ball-20").sample(2000)
    assert dimension(values).fit.value < 16
    assert dimension(values, estimator).fit.value == pytest.approx(20, rel=0.1)


@pytest.mark.parametrize("name", BENCHMARK)
def test_a_benchmark_manifold_has_its_stated_rank(name):
    """Nudging the random numbers that a sampler draws moves a point in exactly `dim` directions."""

    class Nudged:
        def __init__(self):
            self.rng = np.random.default_rng(0)

        def __getattr__(self, method):
            def draw(*arguments, **options):
                drawn = getattr(self.rng, method)(*arguments, **options)
                return np.full_like(drawn, drawn[0]) if method == "integers" else drawn[:1] * (1 - 1e-7 * drawn)

            return draw

    known = BENCHMARK[name]
    points = known.sampler(Nudged(), 300, known.dim)
    spreads = np.linalg.svd(points - points.mean(axis=0), compute_uv=False)
    assert (spreads > 1e-5 * spreads[0]).sum() == known.dim


def test_an_unknown_manifold_lists_the_known():
    with pytest.raises(InputError, match=r"ball-D.*m7"):
        manifold("ball-0")


@pytest.mark.parametrize("estimator", ["mle", "twonn", "gride", "mind-ml", "mada", "tle", "correlation"])
def test_the_interval_matches_the_spread_between_samples(estimator):
    fits = [dimension(manifold("sphere-3").sample(500, seed), estimator).fit for seed in range(60)]
    claimed = np.mean([fit.high - fit.low for fit in fits]) / (2 * 1.96)
    assert 0.7 < claimed / np.std([fit.value for fit in fits]) < 2


@pytest.mark.parametrize("name", ["sphere-3", "cube-10"])
def test_the_interval_of_ess_allows_for_points_that_many_neighbourhoods_share(name):
    fits = [dimension(manifold(name).sample(500, seed), "ess", k=50).fit for seed in range(40)]
    mean = np.mean([fit.value for fit in fits])
    assert sum(fit.low < mean < fit.high for fit in fits) >= 36
    assert np.mean([fit.high - fit.low for fit in fits]) / (2 * 1.96) < 2 * np.std([fit.value for fit in fits])


def test_anchors_agree_with_all_points_and_widen_the_interval():
    values = manifold("m6").sample(3000)
    whole, few = dimension(values).fit, dimension(values, anchors=200).fit
    assert few.low < whole.value < few.high
    assert few.high - few.low > 1.5 * (whole.high - whole.low)


def test_a_class_has_the_estimate_of_its_rows_alone():
    values = np.random.default_rng(0).standard_normal((600, 8))
    labels = np.where(np.arange(600) < 15, 2, values[:, 0] > 0)
    values[:, 0] += 2 * labels
    requests = [checked_request(name, 20, pope=False) for name in ("mle", "tle")]
    sample = sample_for(distinct_points(values), requests, Settings())
    for label, _, found in by_class(sample, [estimate(sample, request) for request in requests], labels):
        alone = dimension(values[labels == label], found.request.estimator, 20)
        assert found.status == alone.status == ("ok" if label < 2 else "too_few_points")
        assert label == 2 or (found.fit.low, found.fit.high) == pytest.approx((alone.fit.low, alone.fit.high), rel=1e-4)


def test_all_estimators_share_one_search(monkeypatch):
    searched, nearest = [], Search.nearest
    points = distinct_points(manifold("m4").sample(400))

    def counted(self, among, *arguments):
        searched.append(among is points)
        return nearest(self, among, *arguments)

    monkeypatch.setattr(Search, "nearest", counted)
    measure(points, [*EVERY, checked_request("mle", 5, pope=False)], Settings())
    assert sum(searched) == 1


def test_danco_integrates_to_the_closed_form():
    k, ratio, terms = 10, 1.4, np.arange(11)
    harmonic = np.cumsum(1 / np.arange(1, k + 1))
    alternating = ((-1) ** terms * comb(k, terms) * digamma(1 + terms / ratio)).sum()
    exact = harmonic[-1] * ratio - 1 - harmonic[-2] - np.log(ratio) - (k - 1) * alternating
    assert danco._divergence(np.array([5, 1, 3]), np.array([7, 1, 3]), k) == pytest.approx(exact, rel=1e-3)


def test_wide_and_tall_data_have_one_spectrum():
    values = np.random.default_rng(0).standard_normal((200, 12)) * np.linspace(0.1, 1, 12)
    padded = np.pad(values, ((0, 0), (0, 2500)))
    for estimator in LINEAR:
        tall, wide = dimension(values, estimator).fit, dimension(padded, estimator).fit
        assert (wide.value, wide.low) == pytest.approx((tall.value, tall.low), rel=1e-3)


def test_a_limit_is_a_status_with_a_reason():
    separable = dimension(manifold("ball-200").sample(256), "fisher-s")
    assert (separable.status, separable.fit) == ("above_range", None)
    assert dimension(np.eye(40), "mle").status == "tied_distances"
    islands = manifold("cube-2").sample(600) + 10 * (np.arange(600) % 3)[:, None]
    assert dimension(islands, "geodesic").status == "disconnected"
    assert dimension(manifold("cube-20").sample(2000), "geodesic").status == "fit_failed"
    assert "21 distinct" in dimension(np.eye(5), "mle").reason


@given(
    st.integers(3, 130),
    st.integers(1, 9),
    st.sampled_from([2, 3, 1000]),
    st.sampled_from([None, 10]),
    st.integers(0, 99),
)
def test_small_and_tied_data_gives_numbers_or_statuses(rows, columns, levels, anchors, seed):
    points = distinct_points(np.random.default_rng(seed).integers(levels, size=(rows, columns)))
    for one in measure(points, EVERY, Settings(anchors)):
        if one.fit:
            assert 0 < one.fit.low <= one.fit.value <= one.fit.high < np.inf
        else:
            assert one.status != "ok"
            assert one.reason
