import numpy as np
import pytest

from cutplane.errors import InputError
from cutplane.specs import TrainSpec
from cutplane.training.recipes import Recipe, choose_recipe, resolved, schedule

STEPS = 391


def rates(spec, steps):
    rate = schedule(choose_recipe(spec), STEPS)
    return [float(rate(step)) for step in steps]


def test_the_papers_resnet_recipe_drops_its_rate_at_epochs_80_and_120():
    spec = TrainSpec(recipe="paper-resnet")
    assert (resolved(spec).architecture, choose_recipe(spec)) == (
        "resnet-20",
        Recipe("sgd", "steps", 200, 0.1, 1e-4, "none"),
    )
    steps = [0, 80 * STEPS - 1, 80 * STEPS, 120 * STEPS - 1, 120 * STEPS, 200 * STEPS - 1]
    assert rates(spec, steps) == pytest.approx([0.1, 0.1, 0.01, 0.01, 0.001, 0.001])


def test_the_papers_wide_resnet_recipe_follows_a_cosine():
    spec = TrainSpec(recipe="paper-wrn", width=7)
    recipe = choose_recipe(spec)
    assert (spec.network.family, spec.network.depth, spec.network.width) == ("wrn", 28, 7)
    assert (recipe.epochs, recipe.weight_decay, recipe.augmentation) == (200, 5e-4, "autoaugment")
    epochs = np.array([0, 50, 100, 200])
    assert rates(spec, epochs * STEPS) == pytest.approx(0.05 * (1 + np.cos(np.pi * epochs / 200)), abs=1e-7)


def test_a_schedule_stretches_to_the_epochs():
    assert rates(TrainSpec(recipe="paper-resnet", epochs=10), [4 * STEPS - 1, 4 * STEPS]) == pytest.approx([0.1, 0.01])


def test_the_short_schedule_peaks_after_a_fifth_and_wastes_no_step():
    first, peak, last = rates(TrainSpec(architecture="resnet-20"), [0, 2 * STEPS, 10 * STEPS - 1])
    assert peak == pytest.approx(0.2, rel=1e-3)
    assert 0 < last < first < 1e-3


@pytest.mark.parametrize(
    ("settings", "augmentation"),
    [
        ({"dataset": "cifar10"}, "flip-shift"),
        ({"dataset": "svhn"}, "shift"),
        ({"random_labels": True}, "none"),
        ({"until_fitted": True}, "none"),
        ({"until_fitted": True, "augmentation": "noise"}, "noise"),
    ],
)
def test_the_short_recipe_augments_only_as_suits_the_job(settings, augmentation):
    assert choose_recipe(TrainSpec(architecture="resnet-20", **settings)).augmentation == augmentation


@pytest.mark.parametrize("recipe", ["short", "paper-resnet", "paper-wrn"])
def test_resolving_keeps_the_meaning_and_a_zero(recipe):
    spec = TrainSpec(recipe=recipe, weight_decay=0)
    assert (resolved(spec).network, choose_recipe(resolved(spec))) == (spec.network, choose_recipe(spec))
    assert resolved(spec).weight_decay == 0


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"snapshots": "0,11"}, "ends at 10"), ({"noise_std": 0.3}, "no effect"), ({"epochs": 2.5}, "--epochs")],
)
def test_contradictions_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        resolved(TrainSpec(**settings))
