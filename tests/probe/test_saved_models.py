"""SavedModels and bare functions give what the Keras model behind them gives."""

import numpy as np
import pytest
from toy_models import assert_same, blurred, convolutional, images, network, sweep_of

import cutplane
from cutplane.errors import InputError
from cutplane.geometry.targets import Target
from cutplane.probes.classifier import Classifier, wrap
from cutplane.probes.layers import Representations
from cutplane.probes.models.opening import open_path
from cutplane.training.backend import NAME, keras, ops

X = images(8)[0]
on_tensorflow = pytest.mark.skipif(NAME != "tensorflow", reason="a SavedModel needs TensorFlow")


def exported(model, folder):
    model.export(str(folder), verbose=False)
    return open_path(folder, trusted=True)


@on_tensorflow
def test_an_exported_model_loses_its_softmax_and_is_blurred_like_the_original(tmp_path):
    model = convolutional()
    model.add(keras.layers.Softmax())
    saved, original = exported(model, tmp_path), convolutional()
    assert_same(wrap([saved], X), wrap([original], X))
    assert_same(blurred(saved), blurred(original))


@on_tensorflow
def test_an_exported_model_has_layers(tmp_path):
    model = convolutional()
    layers = Representations(exported(model, tmp_path), lambda batch: batch, X.__getitem__, len(X))
    found = {stage.kind: values for stage, values in layers.outputs(layers.stages())}
    np.testing.assert_allclose(found["Relu"], keras.Sequential(model.layers[:4])(X), atol=1e-4)


@on_tensorflow
def test_a_graph_with_a_loop_is_called_whole(tmp_path):
    model = keras.Sequential([keras.Input((6, 6, 3)), keras.layers.Reshape((6, 18)), keras.layers.SimpleRNN(3)])
    assert_same(wrap([exported(model, tmp_path)], X), wrap([model], X))


@on_tensorflow
def test_a_saved_model_is_probed_only_when_trusted(store):
    network(activation="softmax").export("saved", verbose=False)
    job = {"dataset": images(), "planes": 4, "targets": "0"}
    with pytest.raises(InputError, match="--trust-model"):
        cutplane.probe(model="saved", **job)
    results = cutplane.probe(model="saved", trust_model=True, **job), cutplane.probe(model=network(), **job)
    np.testing.assert_allclose(*(result["targets"][0]["mean_score"] for result in results), atol=1e-3)


def test_a_function_is_a_model(store):
    model = network()
    assert_same(wrap([lambda x: ops.softmax(model(x))], X), wrap([model], X))
    assert wrap([lambda x: model(x)], X).digest != wrap([lambda x: 2 * model(x)], X).digest
    named = cutplane.Differentiable(lambda x: model(x), NAME, class_names=["a", "b", "c"])
    assert cutplane.probe(model=named, dataset=images(), planes=4, targets="b")["targets"][0]["target"] == "1"
    other = {"jax": "tensorflow", "tensorflow": "jax"}[NAME]
    with pytest.raises(InputError, match=f"KERAS_BACKEND={other}"):
        wrap([cutplane.Differentiable(model, other)], X)


def test_a_whole_probe_traces_the_model_once():
    exact, shapes = wrap([network()], X), []

    def noting(flat):
        shapes.append(tuple(flat.shape))
        return exact.logits(flat)

    sweep = sweep_of(Classifier(noting, X.shape[1:], 3), X, radius=1, precision=0.3)
    shapes.clear()
    sweep.run([Target((1,), 3), Target((1, 2), 3)])
    assert len(shapes) == 1


def test_running_out_of_memory_shrinks_the_batch():
    exact = wrap([network()], X)

    def greedy(flat):
        if flat.shape[0] <= 2:
            return exact.logits(flat)
        hoard = ops.cumsum(ops.broadcast_to(ops.stop_gradient(flat[0, 0]), (2**18, 2**28)), axis=1)
        return exact.logits(flat) + ops.max(hoard)

    hungry = Classifier(greedy, X.shape[1:], 3)
    sweeps = [sweep_of(one, X, protocol="paper", planes=3, dims=(2, 8), steps=20) for one in (hungry, exact)]
    np.testing.assert_allclose(*(sweep.run([Target((1,), 3)])[0].measure().scores for sweep in sweeps), atol=1e-4)
    assert sweeps[0].engine.layout.rows == 2


def test_a_function_that_needs_its_batch_size_gets_full_batches():
    x = np.random.default_rng(0).random((8, 2048), np.float32)
    classifier = wrap([lambda batch: ops.sum(ops.reshape(batch, (int(batch.shape[0]), 2, 1024)), axis=2)], x)
    (found,) = sweep_of(classifier, x, radius=5, planes=4, dims=(2048,)).run([Target((1,), 2)])
    assert found.measure().scores.min() > 0.9
