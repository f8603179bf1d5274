"""Folding batch normalisation into the layer before it, which gives the same function with less work."""

from collections import Counter
from typing import Any

import numpy as np

from cutplane.probes.heads import copy_layer
from cutplane.training.backend import Tensor, keras, ops


def _merged(layer: Any, norm: Any) -> Any:
    def value(variable: Any, default: float) -> Any:
        return default if variable is None else ops.convert_to_numpy(variable)

    scale = value(norm.gamma, 1) / np.sqrt(value(norm.moving_variance, 1) + norm.epsilon)
    bias = (value(layer.bias, 0) - value(norm.moving_mean, 0)) * scale + value(norm.beta, 0)
    return copy_layer(layer, [ops.convert_to_numpy(layer.kernel) * scale, bias], use_bias=True)


def fold_batch_norm(graph: Any) -> Any:
    """A functional model that computes what `graph` does in inference mode. `graph` keeps its weights."""
    nodes = [node for level in graph._nodes_by_depth.values() for node in level]
    uses = Counter(id(t) for tensors in [graph.outputs, *(node.input_tensors for node in nodes)] for t in tensors)
    calls = Counter(node.operation for node in nodes)
    replacements: dict[Any, Any] = {}
    for node in nodes:
        norm = node.operation
        if type(norm) is not keras.layers.BatchNormalization:
            continue
        between = node.input_tensors[0]
        layer = between._keras_history.operation
        if (
            type(layer) in (keras.layers.Conv2D, keras.layers.Dense)
            and layer.activation is keras.activations.linear
            and getattr(layer, "data_format", "channels_last") == "channels_last"
            and len(layer.weights) == 1 + layer.use_bias
            and norm.axis in (-1, len(between.shape) - 1)
            and uses[id(between)] == calls[layer] == calls[norm] == 1
        ):
            replacements[layer] = _merged(layer, norm)
            replacements[norm] = lambda inputs, **_: inputs
    if not replacements:
        return graph

    def call(operation: Any, *args: Any, **kwargs: Any) -> Tensor:
        return replacements.get(operation, operation)(*args, **kwargs)

    plain = keras.Model(graph.inputs[0], graph.outputs[0])
    return keras.models.clone_model(plain, clone_function=lambda layer: layer, call_function=call)
