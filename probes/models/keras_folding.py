"""Folding batch normalisation into the layers around it, which gives the same function with less work."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cutplane.probes.models.keras_heads import copy_layer
from cutplane.training.backend import Tensor, keras, ops

Array = NDArray[np.float32]
# A smaller scale would blow up the shift that is left behind.
SMALLEST_DEFERRED_SCALE = 1e-3


def _value(variable: Any, default: float) -> Any:
    return default if variable is None else ops.convert_to_numpy(variable)


def _scale_and_shift(norm: Any) -> tuple[Array, Array]:
    scale = _value(norm.gamma, 1) / np.sqrt(_value(norm.moving_variance, 1) + norm.epsilon)
    return scale, _value(norm.beta, 0) - _value(norm.moving_mean, 0) * scale


def _is_plain_linear_map(layer: Any) -> bool:
    return (
        type(layer) in (keras.layers.Conv2D, keras.layers.Dense)
        and getattr(layer, "data_format", "channels_last") == "channels_last"
        and getattr(layer, "groups", 1) == 1
        and len(layer.weights) == 1 + layer.use_bias
    )


def _is_plain_relu(layer: Any) -> bool:
    if type(layer) is keras.layers.ReLU:
        return layer.max_value is None and layer.threshold == 0
    return type(layer) is keras.layers.Activation and layer.activation is keras.activations.relu


class _Folder:
    """`weights` holds the new kernel and bias of each layer that absorbs something."""

    def __init__(self, graph: Any) -> None:
        self.nodes = [node for level in graph._nodes_by_depth.values() for node in level]
        self.calls = Counter(node.operation for node in self.nodes)
        self.readers: dict[int, list[Any]] = defaultdict(list, {id(tensor): [None] for tensor in graph.outputs})
        for node in self.nodes:
            for tensor in node.input_tensors:
                self.readers[id(tensor)].append(node)
        self.weights: dict[Any, list[Any]] = {}

    def _can_absorb(self, layer: Any) -> bool:
        return _is_plain_linear_map(layer) and self.calls[layer] == 1

    def _weights(self, layer: Any) -> list[Any]:
        bias = np.zeros(layer.kernel.shape[-1], np.float32) + _value(layer.bias, 0)
        return self.weights.setdefault(layer, [ops.convert_to_numpy(layer.kernel), bias])

    def fold_backward(self, node: Any) -> Any:
        """Into a linear layer just before it. Gives what is left of the normalisation, or None if it cannot."""
        between = node.input_tensors[0]
        layer = between._keras_history.operation
        if not self._can_absorb(layer) or layer.activation is not keras.activations.linear:
            return None
        if len(self.readers[id(between)]) > 1:
            return None
        (scale, shift), (kernel, bias) = _scale_and_shift(node.operation), self._weights(layer)
        self.weights[layer] = [kernel * scale, bias * scale + shift]
        return lambda inputs, **_: inputs

    def fold_forward(self, node: Any) -> Any:
        """A positive scale passes through a ReLU, into the linear layers after it. The shift is left."""
        scale, shift = _scale_and_shift(node.operation)
        relu, *others = self.readers[id(node.outputs[0])]
        if others or relu is None or not _is_plain_relu(relu.operation) or scale.min() < SMALLEST_DEFERRED_SCALE:
            return None
        layers = [reader and reader.operation for reader in self.readers[id(relu.outputs[0])]]
        if not all(map(self._can_absorb, layers)) or node.operation.compute_dtype != "float32":
            return None
        for layer in layers:
            kernel, bias = self._weights(layer)
            self.weights[layer] = [kernel * scale[:, None], bias]
        shifted = keras.layers.Lambda(lambda values: ops.add(values, shift / scale), name=node.operation.name)
        return lambda inputs, **_: shifted(inputs)


def fold_batch_norm(graph: Any) -> Any:
    """A functional model that computes what `graph` does in inference mode. `graph` keeps its weights."""
    folder = _Folder(graph)
    replacements: dict[Any, Any] = {}
    for node in folder.nodes:
        norm = node.operation
        if (
            type(norm) is keras.layers.BatchNormalization
            and norm.axis in (-1, len(node.outputs[0].shape) - 1)
            and folder.calls[norm] == 1
            and (rest := folder.fold_backward(node) or folder.fold_forward(node))
        ):
            replacements[norm] = rest
    if not replacements:
        return graph
    replacements |= {layer: copy_layer(layer, weights, use_bias=True) for layer, weights in folder.weights.items()}

    def call(operation: Any, *args: Any, **kwargs: Any) -> Tensor:
        return replacements.get(operation, operation)(*args, **kwargs)

    plain = keras.Model(graph.inputs[0], graph.outputs[0])
    return keras.models.clone_model(plain, clone_function=lambda layer: layer, call_function=call)
