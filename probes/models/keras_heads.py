"""Finding the last layer of a Keras model, and the logits before it."""

import uuid
from typing import Any

from numpy.typing import NDArray

from cutplane.probes.models.logits import mean_probability, two_columns
from cutplane.training.backend import Tensor, keras, ops

SQUASHING = (keras.activations.softmax, keras.activations.sigmoid)
RESHAPING = (keras.layers.Dropout, keras.layers.Flatten, keras.layers.Identity, keras.layers.Reshape)


def producer(tensor: Tensor) -> tuple[Any, list[Tensor]]:
    """The operation that made a symbolic tensor, and that call's inputs."""
    operation, node_index, _ = tensor._keras_history
    return operation, operation._inbound_nodes[node_index].input_tensors


def graph_of(model: Any) -> Any | None:
    """The model as a functional graph. A subclassed model has none."""
    if isinstance(model, keras.Function):
        return model
    return getattr(model, "_functional", None) if isinstance(model, keras.Sequential) else None


def copy_layer(layer: Any, weights: list[NDArray[Any]], **changes: Any) -> Any:
    copy = type(layer).from_config({**layer.get_config(), "name": f"copy_{uuid.uuid4().hex}", **changes})
    copy.build_from_config(layer.get_build_config())
    copy.set_weights(weights)
    return copy


def before_head(tensor: Tensor) -> Tensor:
    """A guess at the logits behind a symbolic tensor of probabilities. The caller checks it on data."""
    operation, inputs = producer(tensor)
    if isinstance(operation, keras.layers.Average):
        return mean_probability([two_columns(before_head(member), ops) for member in inputs], ops)
    if (inner := graph_of(operation)) is not None:
        return keras.Model(inner.inputs[0], before_head(inner.outputs[0]))(inputs[0])
    activation = getattr(operation, "activation", None)
    if isinstance(operation, RESHAPING) or (isinstance(operation, keras.layers.Activation) and is_linear(operation)):
        return before_head(inputs[0])
    if activation in SQUASHING and not isinstance(operation, keras.layers.Activation):
        return copy_layer(operation, operation.get_weights(), activation=None)(inputs[0])
    return inputs[0] if inputs else tensor


def is_linear(layer: Any) -> bool:
    return getattr(layer, "activation", None) is keras.activations.linear


def last_layer(model: Any) -> Any:
    graph = graph_of(model)
    last = producer(graph.outputs[0])[0] if graph is not None else (model.layers or [None])[-1]
    return last_layer(last) if isinstance(last, keras.Model) else last
