import numpy as np
import pytest

from cutplane.errors import InputError
from cutplane.specs import TrainSpec
from cutplane.training.backend import keras
from cutplane.training.preparation import load_images, prepare
from cutplane.training.recipes import resolved
from cutplane.training.trainer import DivergedError


def trainer_for(**settings):
    spec = resolved(TrainSpec(**{"width": 0.25, "train_size": 100, "batch_size": 50} | settings))
    return prepare(spec, load_images(spec))[0]


def flat(model):
    return np.concatenate([weight.ravel() for weight in model.get_weights()])


def test_an_epoch_gives_the_weights_that_keras_fit_gives():
    trainer = trainer_for(recipe="paper-resnet", architecture="resnet-8", weight_decay=0.05)
    twin = keras.models.clone_model(trainer.model)
    twin.set_weights(trainer.model.get_weights())
    for weight in twin.trainable_weights:
        if len(weight.shape) > 1:
            weight.regularizer = keras.regularizers.L2(0.05 / 2)
    twin.compile(keras.optimizers.SGD(0.1, 0.9), keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    pixels, labels = map(np.concatenate, zip(*trainer.feed.epoch(0), strict=True))
    twin.fit(pixels, labels, batch_size=50, shuffle=False, verbose=0)
    trainer.train_epoch()
    np.testing.assert_allclose(flat(trainer.model), flat(twin), atol=5e-4)

    examples = trainer.feed.examples
    trainer.model.compile(loss=twin.loss, metrics=["accuracy"])
    expected = trainer.model.evaluate(examples.pixels(), examples.labels, verbose=0)
    assert trainer.score(examples) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    "settings",
    [
        {"architecture": "vit-1", "learning_rate": 0.01},
        {"architecture": "wrn-10", "recipe": "paper-wrn"},
        {"architecture": "resnet-8", "mixed_precision": True},
    ],
    ids=lambda settings: settings["architecture"],
)
def test_it_learns_and_continues_exactly_from_a_checkpoint(settings, tmp_path):
    trainer = trainer_for(epochs=3, train_size=400, batch_size=25, **settings)
    trainer.train_epoch()
    trainer.save(tmp_path / "state.npz")
    ends = []
    for _ in range(2):
        while trainer.epoch < 3:
            trainer.train_epoch()
        ends.append((flat(trainer.model).tobytes(), trainer.history))
        accuracy = trainer.score(trainer.feed.examples)[1]
        trainer.restore(tmp_path / "state.npz")
    assert ends[0] == ends[1]
    assert accuracy > 0.2
    assert {weight.dtype for weight in trainer.model.weights} == {"float32"}


def test_the_seed_fixes_the_initial_weights():
    assert len({flat(trainer_for(architecture="vit-1", seed=seed).model).tobytes() for seed in (5, 5, 6)}) == 2


def test_divergence_names_the_epoch_and_the_remedy():
    with pytest.raises(DivergedError, match=r"epoch 1: its loss .* --learning-rate"):
        trainer_for(learning_rate=1e6).train_epoch()


def test_a_damaged_or_foreign_checkpoint_is_refused(tmp_path):
    trainer, path = trainer_for(), tmp_path / "state.npz"
    trainer.save(path)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match="Cannot read the checkpoint"):
        trainer.restore(path)
    np.savez(path, format_version=99)
    with pytest.raises(InputError, match="another version"):
        trainer.restore(path)


IMAGES, LABELS = np.zeros((20, 8, 8), np.float32), np.arange(20) % 2


@pytest.mark.parametrize(
    ("dataset", "settings", "message"),
    [
        (IMAGES, {}, "no labels"),
        ((IMAGES.reshape(20, -1), LABELS), {}, "needs images"),
        ((IMAGES, LABELS * 0), {}, "one class"),
        ((IMAGES, np.arange(20)), {}, "only one image"),
        ((IMAGES, LABELS), {"image_size": 16}, "resizes only a folder"),
        ({"x_train": IMAGES, "y_train": LABELS, "x_test": IMAGES + np.nan, "y_test": LABELS}, {}, "NaN"),
    ],
)
def test_unusable_data_is_refused_before_training(dataset, settings, message):
    with pytest.raises(InputError, match=message):
        trainer_for(dataset=dataset, train_size=None, **settings)


def test_a_batch_beyond_memory_is_refused(tmp_path):
    images = np.lib.stride_tricks.as_strided(np.zeros(1, np.uint8), (65_536, 64, 64, 1), (0, 0, 0, 0))
    data = {"x_train": images, "y_train": np.arange(65_536) % 2, "x_test": images[:2], "y_test": [0, 1]}
    with pytest.raises(InputError, match="Lower --batch-size"):
        trainer_for(dataset=data, architecture="wrn-16", width=4, train_size=None, batch_size=65_536)
