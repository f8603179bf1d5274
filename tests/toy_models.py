"""Classifiers with known answers, and the sweep that measures them."""

import numpy as np

from cutplane.geometry.targets import Target
from cutplane.probes.assembly import build_sweep
from cutplane.probes.classifier import Classifier, wrap
from cutplane.probes.pool import Pool
from cutplane.probes.smoothing import Smoothing
from cutplane.specs.probe import ProbeSpec
from cutplane.training.backend import keras, ops
from cutplane.training.data.dataset import Split

INSIDE = Target((1,), 2)


def region(size, lead):
    """Class 1 is where `lead` of the input is positive."""
    return Classifier(lambda x: ops.stack([ops.zeros_like(x[:, 0]), lead(x)], axis=1), (size,), 2)


def sweep_of(classifier, starts, **parameters):
    """Every start has class 0."""
    pool = Pool(Split(np.asarray(starts, np.float32)), np.arange(len(starts)), np.zeros(len(starts), np.int64))
    return build_sweep(ProbeSpec(**parameters), classifier, pool, target_count=2)


def images(count=120):
    """Random 6×6 colour images, and the classes that `network` gives them."""
    x = np.random.default_rng(0).random((count, 6, 6, 3), np.float32)
    return x, np.asarray(network()(x)).argmax(axis=1)


def network(*head, activation=None, classes=3, seed=0):
    """The same weights for a seed, whatever the model ends in."""
    rng = np.random.default_rng(seed)
    hidden, last = keras.layers.Dense(16, activation="tanh"), keras.layers.Dense(classes, activation=activation)
    model = keras.Sequential([keras.Input((6, 6, 3)), keras.layers.Flatten(), hidden, last, *head])
    kernel = rng.normal(0, 0.3, (108, 16))
    hidden.set_weights([kernel, -0.5 * kernel.sum(axis=0)])
    last.set_weights([rng.normal(0, 1.5, (16, classes)), np.zeros(classes)])
    return model


def convolutional():
    layers = keras.layers
    model = keras.Sequential([keras.Input((6, 6, 3)), layers.Conv2D(4, 3, use_bias=False)])
    for layer in (layers.BatchNormalization(), layers.ReLU(), layers.Flatten(), layers.Dense(3)):
        model.add(layer)
    rng = np.random.default_rng(0)
    model.set_weights(
        [rng.uniform(0.2, 1, w.shape) if w.ndim == 1 else rng.normal(size=w.shape) for w in model.weights]
    )
    model.layers[-1].bias.assign_sub(np.mean(model(images()[0]), axis=0))
    return model


def behaviour(classifier, x=None):
    """The log-probabilities, and the gradient of class 0's loss."""
    x, runtime = images(8)[0] if x is None else x, classifier.runtime
    wanted = np.eye(classifier.class_count, dtype=np.float32)[[0] * len(x)]
    return [runtime.ops.convert_to_numpy(part) for part in runtime.compiled(classifier.loss_gradient)(x, wanted)]


def assert_same(one, other):
    for mine, theirs in zip(behaviour(one), behaviour(other), strict=True):
        np.testing.assert_allclose(mine, theirs, rtol=1e-3, atol=2e-4)


def blurred(model):
    """By a different length in each of the eight rows that `behaviour` gives it."""
    x = images(8)[0]
    classifier = wrap([model], x)
    lengths = classifier.runtime.ops.convert_to_tensor(np.geomspace(1e-6, 1, 8, dtype=np.float32)[:, None])
    return Smoothing.measure(classifier, x).blurred(classifier, lengths)
