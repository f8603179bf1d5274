"""However a model is built, it gives the right probabilities and gradient, or an error that says why not."""

import numpy as np
import pytest
from scipy.special import log_softmax, softmax
from toy_models import assert_same, behaviour, convolutional, images, network, sweep_of

from cutplane.errors import InputError
from cutplane.geometry.targets import Target
from cutplane.probes.calibration import fit_temperature
from cutplane.probes.classifier import require_gradient, wrap
from cutplane.probes.models.keras_folding import fold_batch_norm
from cutplane.probes.smoothing import Smoothing
from cutplane.training.backend import keras, ops

layers = keras.layers
X = images(8)[0]


def functional(*models, merge=lambda outputs: outputs[0]):
    inputs = keras.Input(X.shape[1:])
    return keras.Model(inputs, merge([model(inputs) for model in models]))


class Subclassed(keras.Model):
    def __init__(self, *parts):
        super().__init__()
        self.parts = list(parts)

    def call(self, x):
        for part in self.parts:
            x = part(x)
        return x


ENDINGS = {
    "softmax": lambda: network(activation="softmax"),
    "log-softmax": lambda: network(activation="log_softmax"),
    "Softmax layer": lambda: network(layers.Softmax()),
    "Activation layer": lambda: network(layers.Activation("softmax")),
    "nested Softmax layer": lambda: network(keras.Sequential([layers.Softmax()])),
    "nested model": lambda: functional(network(activation="softmax")),
    "softmax operation": lambda: functional(network(), merge=lambda outputs: ops.softmax(outputs[0])),
    "subclassed": lambda: Subclassed(*network(activation="softmax").layers),
    "dropout": lambda: network(layers.Dropout(0.5), layers.Softmax()),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_every_ending_gives_the_classifier_of_the_logits(ending):
    assert_same(wrap([ENDINGS[ending]()], X), wrap([network()], X))


def test_a_softmax_head_leaves_d_star_alone():
    sweeps = [sweep_of(wrap([network(activation=last)], X), X, radius=1, planes=6) for last in (None, "softmax")]
    logits, probabilities = (sweep.run([Target((1,), 3)])[0].measure().estimate(0.5).value for sweep in sweeps)
    assert probabilities == pytest.approx(logits, rel=1e-3)


def test_a_saturated_softmax_still_has_its_gradient():
    model = keras.Sequential([keras.Input((1,)), layers.Dense(2, activation="softmax")])
    model.set_weights([np.array([[0, 200.0]]), np.zeros(2)])
    x = np.array([[0.5], [1.0]], np.float32)
    log_probs, gradient = behaviour(wrap([model], x), x)
    assert log_probs[:, 0] == pytest.approx([-100, -200])
    assert gradient.ravel() == pytest.approx([200, 200])


@pytest.mark.parametrize("activation", ["sigmoid", None])
def test_one_output_is_two_classes(activation):
    lead = np.asarray(network(classes=1)(X))
    log_probs = wrap([network(classes=1, activation=activation)], X).predict(X)
    np.testing.assert_allclose(log_probs, log_softmax(np.hstack([0 * lead, lead]), axis=1), atol=1e-5)


def test_an_ensemble_is_the_mean_probability_and_so_is_an_average_layer():
    members = [network(activation="softmax", seed=seed) for seed in (0, 1)]
    ensemble = wrap(members, X)
    np.testing.assert_allclose(np.exp(ensemble.predict(X)), np.mean([m(X) for m in members], axis=0), atol=1e-5)
    assert_same(wrap([functional(*members, merge=layers.Average())], X), ensemble)


def test_batch_normalisation_runs_in_inference_mode_and_the_model_is_untouched():
    model = convolutional()
    expected, weights = log_softmax(np.asarray(model(X, training=False)), axis=1), model.get_weights()
    classifier = wrap([model], X)
    np.testing.assert_allclose(behaviour(classifier)[0], expected, atol=1e-4)
    np.testing.assert_allclose(behaviour(classifier, X[:1])[0], expected[:1], atol=1e-4)
    np.testing.assert_equal(model.get_weights(), weights)


@pytest.mark.parametrize(("lowest_scale", "left"), [(0.2, 0), (-1, 1)])
def test_folding_a_pre_activation_block_keeps_its_function(lowest_scale, left):
    def activated(x):
        return layers.Activation("relu")(layers.BatchNormalization()(x))

    inputs = keras.Input(X.shape[1:])
    x = activated(inputs)
    x = layers.Conv2D(4, 1)(x) + layers.Conv2D(4, 3, padding="same")(activated(layers.Conv2D(4, 3, padding="same")(x)))
    model, rng = keras.Model(inputs, x), np.random.default_rng(0)
    model.set_weights([rng.uniform(0.2, 1, weight.shape) for weight in model.weights])
    model.layers[1].gamma.assign([lowest_scale, 1, 2])
    folded = fold_batch_norm(model)
    np.testing.assert_allclose(folded(X), model(X), rtol=1e-4, atol=1e-4)
    assert sum(isinstance(layer, layers.BatchNormalization) for layer in folded.layers) == left


def test_blurring_changes_the_gradient_by_row_and_never_the_output():
    classifier = wrap([convolutional()], X)
    lengths = np.array([[1e-6]] * 4 + [[1.0]] * 4, np.float32)
    log_probs, gradient = behaviour(Smoothing.measure(classifier, X).blurred(classifier, lengths))
    exact_log_probs, exact_gradient = behaviour(classifier)
    np.testing.assert_allclose(log_probs, exact_log_probs, atol=1e-4)
    np.testing.assert_allclose(gradient[:4], exact_gradient[:4], atol=0.01)
    assert np.abs(gradient - exact_gradient)[4:].max() > 0.1


def test_normalisation_sits_inside_the_classifier():
    mean, std = (0.4, 0.5, 0.6), (0.2, 0.3, 0.4)
    inner = keras.Sequential([keras.Input(X.shape[1:]), layers.Normalization(mean=mean, variance=np.square(std))])
    inner.add(network())
    assert_same(wrap([network()], X, mean, std), wrap([inner], X))


def test_a_channels_first_model_gets_its_own_layout():
    model = keras.Sequential([keras.Input((3, 6, 6)), layers.Permute((2, 3, 1)), network()])
    assert_same(wrap([model], X), wrap([network()], X))


def test_calibration_recovers_a_known_temperature():
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 2, (20_000, 3))
    labels = rng.multinomial(1, softmax(logits, axis=1)).argmax(axis=1)
    assert fit_temperature(log_softmax(3 * logits, axis=1), labels) == pytest.approx(3, rel=0.04)


def diverged():
    model = network()
    model.set_weights([weight * np.nan for weight in model.get_weights()])
    return model


def always_training():
    return functional(network(), merge=lambda outputs: layers.Dropout(0.5, seed=0)(outputs[0], training=True))


@pytest.mark.parametrize(
    ("models", "message"),
    [
        (lambda: [diverged()], "NaN or infinite weights"),
        (lambda: [network(activation="sigmoid")], "3 separate sigmoids"),
        (lambda: [network(), network(classes=4)], r"\[3, 4\]"),
        (lambda: [functional(network(), network(), merge=list)], "one score a class"),
        (lambda: [keras.Sequential([keras.Input((5, 5, 1)), layers.Flatten()])], r"\(5, 5, 1\).*\(6, 6, 3\)"),
        (lambda: [always_training()], "training=True"),
        (lambda: [object()], "not a model"),
    ],
)
def test_an_unusable_model_is_refused_with_the_cause(models, message):
    with pytest.raises(InputError, match=message):
        wrap(models(), X)


@pytest.mark.parametrize("blocker", [ops.stop_gradient, ops.round])
def test_a_model_without_a_gradient_is_refused(blocker):
    model = keras.Sequential([keras.Input(X.shape[1:]), layers.Lambda(blocker), network()])
    with pytest.raises(InputError, match="no gradient"):
        require_gradient(wrap([model], X), X)
