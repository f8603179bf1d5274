import numpy as np
import pytest
from scipy.stats import norm

from cutplane.probes.classifier import Classifier
from cutplane.probes.robustness import scores
from cutplane.probes.robustness.pgd import Attack
from cutplane.training.backend import ops
from cutplane.training.data.dataset import Split
from cutplane.training.examples import Examples

NORMAL = np.random.default_rng(0).standard_normal(12).astype(np.float32)


def half_space(shape=(12,), normal=NORMAL, offset=0.0, confidence=1.0):
    """Class 1 is where x·normal exceeds `offset`."""

    def logits(x):
        lead = confidence * (ops.sum(x * normal, axis=1) - offset)
        return ops.stack([ops.zeros_like(lead), lead], axis=1)

    return Classifier(logits, shape, 2)


def examples(samples, labels):
    return Examples.of(Split(np.asarray(samples, np.float32), np.asarray(labels, np.int64)))


@pytest.mark.parametrize("confidence", [1, 1000])
@pytest.mark.parametrize(("name", "epsilon", "dual"), [("linf", 0.2, 1), ("l2", 0.6, 2)])
def test_the_attack_finds_a_linear_models_exact_robust_accuracy(name, epsilon, dual, confidence):
    points = np.random.default_rng(1).standard_normal((300, 12))
    labels = (points @ NORMAL > 0) ^ (np.arange(300) < 30)
    margins = points @ NORMAL * np.where(labels, 1, -1)
    exact = (margins > epsilon * np.linalg.norm(NORMAL, dual)).mean()
    found = Attack(half_space(confidence=confidence), name, epsilon, 20).accuracy(examples(points, labels), seed=0)
    assert 0.3 < exact < 0.7
    # On the sphere, the steps only approach the worst point.
    assert exact <= found <= exact + (0.01 if name == "l2" else 0)


@pytest.mark.parametrize(("shape", "expected"), [((2, 2, 3), 1), ((12,), 0)])
def test_pixels_stay_in_range_and_other_vectors_do_not(shape, expected):
    """Only a value above 1 changes the class."""
    classifier = half_space(shape, np.eye(12, dtype=np.float32)[0], offset=1.001)
    white = examples(np.ones((200, *shape)), [0] * 200)
    assert Attack(classifier, "linf", 0.1, 5).accuracy(white, 0) == expected
    assert (scores.noise_accuracies(classifier, white, [0.5], 0)[0.5] == 1) == expected


def test_noise_accuracy_of_a_half_space_is_the_normal_distribution():
    points = examples(np.tile(0.3 * NORMAL / np.linalg.norm(NORMAL), (20_000, 1)), [1] * 20_000)
    found = scores.noise_accuracies(half_space(), points, [0.6, 0.15], seed=0)
    assert found == pytest.approx({0.15: norm.cdf(2), 0.6: norm.cdf(0.5)}, abs=0.01)
    assert found[0.6] == scores.noise_accuracies(half_space(), points, [0.6], seed=0)[0.6]
    assert found[0.6] != scores.noise_accuracies(half_space(), points, [0.6], seed=1)[0.6]


def test_calibration_error_weighs_each_bins_gap():
    log_probs = np.log([[0.9, 0.1]] * 4 + [[0.45, 0.55]] * 5 + [[1, 1e-30]])
    labels = np.array([0, 0, 1, 1] + [1] * 5 + [0])
    assert scores.calibration_error(log_probs, labels) == pytest.approx(0.4 * (0.9 - 0.5) + 0.5 * (1 - 0.55))


def test_an_output_of_nan_is_a_mistake():
    assert scores.is_correct(np.array([[np.nan, np.nan], [0, -9]]), np.array([0, 0])).tolist() == [False, True]
