"""Problems whose answers are known, through the real engine."""

import dataclasses

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import brentq
from scipy.special import expit
from toy_models import INSIDE, convolutional, images, network, region, sweep_of

from cutplane.geometry.critical import Status
from cutplane.geometry.targets import Target
from cutplane.probes.classifier import Classifier, wrap
from cutplane.probes.findings import Findings
from cutplane.probes.sweep import Sweep
from cutplane.training.backend import ops

SIZE = 200
NORMAL = np.full(SIZE, SIZE**-0.5, np.float32)
ORIGIN = np.zeros((1, SIZE))


def half_space(sharpness):
    """At distance 1 from the origin."""
    return region(SIZE, lambda x: sharpness * (ops.matmul(x, NORMAL) - 1))


def share_of_normal(dim):
    return stats.beta(dim / 2, (SIZE - dim) / 2)


def assert_hit_rates(hits, expected):
    for column, rate in zip(hits.T, expected, strict=True):
        assert stats.binomtest(int(column.sum()), len(column), rate).pvalue > 0.001


@pytest.mark.parametrize("nonzeros", [None, 1, 20])
def test_ball_finds_the_best_point_of_every_plane_for_a_half_space(nonzeros):
    sweep = sweep_of(half_space(10), ORIGIN, radius=3, planes=8, nonzeros=nonzeros)
    (result,) = sweep.run([INSIDE])
    for point in result.points:
        cut = sweep.cutter.cut(INSIDE, point.plane)
        best = expit(10 * (3 * np.linalg.norm(cut.family.basis(cut.plane, point.dim) @ NORMAL) - 1))
        assert point.distance <= 3.0001
        assert point.score <= best + 1e-4
        assert best < 0.05 if point.stop == "out_of_reach" else point.score >= min(best, 0.99) - 0.002


def test_half_space_hit_rates_follow_the_beta_law():
    dims = (8, 16, 22, 32, 50)
    (result,) = sweep_of(half_space(1000), ORIGIN, radius=3, planes=400, dims=dims).run([INSIDE])
    assert_hit_rates(result.measure("is_top").scores, [share_of_normal(dim).sf(1 / 9) for dim in dims])


@pytest.mark.parametrize("radius", [1.2, 3])
def test_half_space_d_star_is_size_times_squared_distance_over_squared_radius(radius):
    (result,) = sweep_of(half_space(1000), ORIGIN, radius=radius, precision=0.02).run([INSIDE])
    assert result.measure().standard_error(0.5) <= 0.02
    assert result.measure().estimate(0.5).value == pytest.approx(SIZE / radius**2, rel=0.08)


def test_the_interval_covers_the_truth_of_half_space_problems():
    sharpness, quantiles = 12, (np.arange(2000) + 0.5) / 2000
    shared, rng, covered = sweep_of(half_space(sharpness), ORIGIN, radius=1), np.random.default_rng(0), 0

    def shortfall(dim, radius):
        return expit(sharpness * (radius * np.sqrt(share_of_normal(dim).ppf(quantiles)) - 1)).mean() - 0.5

    for seed in range(200):
        radius, precision = np.sqrt(SIZE / np.exp(rng.uniform(1, 4.5))), rng.choice([0.1, 0.3])
        protocol = dataclasses.replace(shared.protocol, radius=radius, precision=precision)
        (result,) = Sweep(shared.engine, dataclasses.replace(shared.cutter, seed=seed), protocol).run([INSIDE])
        estimate = result.measure().estimate(0.5)
        covered += (estimate.low or 0) <= brentq(shortfall, 1, SIZE - 1, (radius,), rtol=1e-4) <= estimate.high
    print(f"Covered: {covered} of 200")
    assert 180 <= covered <= 198


@pytest.mark.parametrize("protocol", [{"protocol": "paper", "steps": 2000}, {"radius": 12}])
def test_tube_hit_rates_follow_the_chi_squared_law(protocol):
    codimension, width, dims = 12, 2.0, (2, 5, 8, 11)
    tube = region(40, lambda x: 10 * (width**2 - ops.sum(x[:, :codimension] ** 2, axis=1)))
    starts = np.random.default_rng(0).normal(size=(20_000, 40))
    (result,) = sweep_of(tube, starts, planes=300, dims=dims, **protocol).run([INSIDE])
    assert_hit_rates(result.measure("is_top").scores, [stats.chi2(codimension - dim).cdf(width**2) for dim in dims])


@pytest.mark.parametrize("protocol", [{"protocol": "paper", "steps": 5000}, {"radius": 100, "steps": 1000}])
def test_all_classes_of_a_linear_model_meet_from_one_dimension_fewer_than_there_are_classes(protocol):
    classes, rng = 6, np.random.default_rng(0)
    weights = rng.normal(size=(30, classes)).astype(np.float32) * 3
    linear = Classifier(lambda x: ops.matmul(x, weights), (30,), classes)
    sweep = sweep_of(linear, rng.normal(size=(50, 30)), planes=21, dims=(2, 4, 5, 8), **protocol)
    (result,) = sweep.run([Target(tuple(range(classes)), classes)])
    excess = np.median(result.measure("loss").scores, axis=0) - np.log(classes)
    assert (excess[:2] > 0.1).all()
    assert (excess[2:] < 0.05).all()
    assert (result.measure().scores <= 1).all()


@pytest.mark.parametrize("protocol", [{"protocol": "paper"}, {"radius": 3}])
def test_a_constant_classifier_below_the_threshold_is_not_reached(protocol):
    (result,) = sweep_of(region(SIZE, lambda x: 0 * x[:, 0] - 1), ORIGIN, **protocol).run([INSIDE])
    assert result.measure().scores == pytest.approx(expit(-1))
    assert result.measure().estimate(0.5).status is Status.NOT_REACHED
    assert result.measure().estimate(0.25).status is Status.BELOW_GRID


def network_sweep(**parameters):
    x, _ = images()
    return sweep_of(wrap([network()], x[:8]), x, **parameters)


@pytest.mark.parametrize("protocol", [{"protocol": "paper", "steps": 40}, {"radius": 1}])
def test_batched_equals_one_at_a_time(protocol):
    targets = [Target((1,), 3), Target((2,), 3)]
    batched, single = (
        network_sweep(planes=3, dims=(2, 8, 32), batch_size=size, **protocol).run(targets) for size in (None, 1)
    )
    for one, other in zip(batched, single, strict=True):
        np.testing.assert_allclose(one.measure().scores, other.measure().scores, atol=2e-3)


@pytest.mark.parametrize("protocol", [{"protocol": "paper", "planes": 3}, {"radius": 1, "precision": 0.2}])
def test_resumed_equals_uninterrupted(protocol, tmp_path):
    targets = [Target((1,), 3), Target((1, 2), 3)]
    whole = network_sweep(**protocol)
    expected = whole.run(targets)

    def interrupt(done, wanted):
        if done == len(whole.findings.points) // 2:
            raise KeyboardInterrupt

    first = network_sweep(**protocol)
    first.on_progress = interrupt
    with pytest.raises(KeyboardInterrupt):
        first.run(targets)
    first.findings.save(tmp_path / "checkpoint.npz")
    second = network_sweep(**protocol)
    second.findings = Findings.load(tmp_path / "checkpoint.npz")
    for resumed, uninterrupted in zip(second.run(targets), expected, strict=True):
        assert resumed.points == uninterrupted.points
        np.testing.assert_equal(resumed.images, uninterrupted.images)


def test_sparing_the_model_empty_rows_changes_no_bit():
    x = images()[0]
    elastic, fixed = (sweep_of(wrap([convolutional()], x[:8]), x, radius=1, planes=5) for _ in range(2))
    elastic.engine.layout = dataclasses.replace(
        fixed.engine.layout, is_elastic=fixed.engine.classifier.runtime.is_elastic
    )
    assert elastic.run([Target((1,), 3)])[0].points == fixed.run([Target((1,), 3)])[0].points
    assert not elastic.engine.layout.is_elastic or len(next(iter(elastic.engine._lanes)).sizes) > 0
