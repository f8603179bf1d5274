"""Getting logits out of a Keras model, however it ends.

Probabilities underflow, and their gradient with them, so a softmax is cut off instead of undone with a logarithm.
"""

import uuid
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from cutplane.errors import InputError
from cutplane.training.backend import Tensor, keras, ops

Function = Callable[[Tensor], Tensor]

SQUASHING = (keras.activations.softmax, keras.activations.sigmoid)
RESHAPING = (keras.layers.Dropout, keras.layers.Flatten, keras.layers.Identity, keras.layers.Reshape)
# Loose enough for a model that computes in 16 bits.
TOLERANCE = 0.02
REMEDY = "Give a model that ends in logits or in one softmax."


def mean_probability(member_logits: list[Tensor]) -> Tensor:
    """Logits of the members' mean probability."""
    if len(member_logits) == 1:
        return member_logits[0]
    return ops.logsumexp(ops.stack([ops.log_softmax(logits) for logits in member_logits]), axis=0)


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


def _flat(output: Tensor) -> Tensor:
    return ops.cast(ops.reshape(output, (-1, int(np.prod(output.shape[1:])))), "float32")


def _two_columns(logits: Tensor) -> Tensor:
    logits = _flat(logits)
    return ops.concatenate([ops.zeros_like(logits), logits], axis=1) if logits.shape[1] == 1 else logits


def _before_head(tensor: Tensor) -> Tensor:
    """A guess at the logits behind a symbolic tensor of probabilities. The caller checks it on data."""
    operation, inputs = producer(tensor)
    if isinstance(operation, keras.layers.Average):
        return mean_probability([_two_columns(_before_head(member)) for member in inputs])
    if (inner := graph_of(operation)) is not None:
        return keras.Model(inner.inputs[0], _before_head(inner.outputs[0]))(inputs[0])
    activation = getattr(operation, "activation", None)
    if isinstance(operation, RESHAPING) or (isinstance(operation, keras.layers.Activation) and _is_linear(operation)):
        return _before_head(inputs[0])
    if activation in SQUASHING and not isinstance(operation, keras.layers.Activation):
        return copy_layer(operation, operation.get_weights(), activation=None)(inputs[0])
    return inputs[0] if inputs else tensor


def _is_linear(layer: Any) -> bool:
    return getattr(layer, "activation", None) is keras.activations.linear


def _last_layer(model: Any) -> Any:
    graph = graph_of(model)
    last = producer(graph.outputs[0])[0] if graph is not None else (model.layers or [None])[-1]
    return _last_layer(last) if isinstance(last, keras.Model) else last


def model_outputs(model: Any, x: Tensor) -> list[Tensor]:
    # A graph may want its one input inside a list or a dictionary.
    inputs = keras.tree.pack_sequence_as(model.input, [x]) if isinstance(model, keras.Function) else x
    return keras.tree.flatten(model(inputs, training=False))


def _caller(model: Any) -> Function:
    return lambda x: _two_columns(model_outputs(model, x)[0])


def _without_last_activation(model: Any, last: Any) -> Function:
    """A subclassed model has no graph to cut, so its last layer loses its activation during the call."""

    def logits(x: Tensor) -> Tensor:
        name = "activation" if hasattr(last, "activation") else "call"
        original = getattr(last, name)
        setattr(last, name, lambda values, *_, **__: values)
        try:
            return _caller(model)(x)
        finally:
            setattr(last, name, original)

    return logits


def logits_of(model: Any, examples: NDArray[np.float32], optimise: Callable[[Any], Any]) -> Function:
    """A function from the model's inputs to two or more logits. `optimise` may rewrite a graph for speed."""
    outputs = model_outputs(model, examples)
    if len(outputs) != 1 or sum(size > 1 for size in outputs[0].shape[1:]) > 1:
        shapes = ", ".join(str(tuple(output.shape[1:])) for output in outputs)
        raise InputError(f"The model's output has shape {shapes}, but a classifier gives one score a class.")
    output = ops.convert_to_numpy(_flat(outputs[0]))
    if not np.isfinite(output).all():
        raise InputError("The model's output is NaN or infinite on the data. Its training probably diverged.")
    graph, last = graph_of(model), _last_layer(model)
    probabilities = np.hstack([1 - output, output]) if output.shape[1] == 1 else output
    is_distribution = (probabilities >= 0).all() and np.allclose(probabilities.sum(axis=1), 1, atol=TOLERANCE)
    if not is_distribution and getattr(last, "activation", None) is keras.activations.sigmoid:
        raise InputError(f"The model ends in {output.shape[1]} separate sigmoids, which do not sum to 1. {REMEDY}")
    if not is_distribution or (graph is not None and isinstance(last, keras.layers.Dense) and _is_linear(last)):
        return _caller(model if graph is None else optimise(graph))

    candidates = [_without_last_activation(model, last)] if graph is None and last is not None else []
    if graph is not None and (cut := _before_head(graph.outputs[0])) is not graph.inputs[0]:
        candidates = [_caller(optimise(keras.Model(graph.inputs[0], cut)))]
    for logits in candidates:
        rebuilt = softmax(ops.convert_to_numpy(logits(examples)), axis=1)
        if rebuilt.shape == probabilities.shape and np.allclose(rebuilt, probabilities, atol=TOLERANCE):
            return logits
    return _logarithm(model, probabilities)


def _logarithm(model: Any, probabilities: NDArray[np.float32]) -> Function:
    """For a head that cannot be cut off. It is exact while no probability underflows."""
    if (probabilities == 0).any():
        raise InputError(f"The model gives probabilities of exactly 0, which have no gradient. {REMEDY}")

    def logits(x: Tensor) -> Tensor:
        output = _flat(model_outputs(model, x)[0])
        output = ops.concatenate([1 - output, output], axis=1) if output.shape[1] == 1 else output
        return ops.log(ops.maximum(output, np.finfo(np.float32).tiny))

    return logits
