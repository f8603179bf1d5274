import numpy as np
import pytest

from cutplane.errors import InputError
from cutplane.probes import layers as layer_outputs
from cutplane.probes.layers import Representations
from cutplane.probes.models.opening import as_model
from cutplane.training.backend import keras

layers = keras.layers
X = np.random.default_rng(0).standard_normal((50, 6)).astype(np.float32)


def outputs_of(model, names=None):
    representations = Representations(as_model(model), lambda x: x, X.__getitem__, len(X))
    return {stage.name: values for stage, values in representations.outputs(representations.stages(names))}


class Subclassed(keras.Model):
    def __init__(self):
        super().__init__()
        self.twice, self.dropout = layers.Dense(6, name="twice"), layers.Dropout(0.5)

    def call(self, x, training=None):
        return self.twice(self.dropout(self.twice(x), training=training))


def test_nested_layers_are_found_in_order_whatever_the_grouping(monkeypatch):
    monkeypatch.setattr(layer_outputs, "GROUP_VALUES", 500)
    monkeypatch.setattr(layer_outputs, "BATCH_VALUES", 7 * 8)
    base = keras.Sequential([keras.Input((6,)), layers.Dense(8, name="a"), layers.BatchNormalization(name="b")])
    model = keras.Sequential([keras.Input((6,)), base, layers.Dropout(0.5), layers.Dense(2, name="c")])
    before = np.asarray(model(X))
    found = outputs_of(model)
    assert list(found) == ["a", "b", "c"]
    np.testing.assert_allclose(found["b"], base(X), atol=1e-5)
    np.testing.assert_allclose(found["c"], before, atol=1e-5)
    assert list(outputs_of(model, ["c"])) == ["c"]
    assert "call" not in vars(base.layers[0])
    with pytest.raises(InputError, match=r"no layer 'd'.*a, b, c"):
        outputs_of(model, ["d"])


def test_a_subclassed_model_with_a_shared_layer():
    model = Subclassed()
    found = outputs_of(model)
    assert list(found) == ["twice", "twice#2"]
    np.testing.assert_allclose(found["twice#2"], model(X), atol=1e-5)
