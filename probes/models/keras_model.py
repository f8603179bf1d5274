"""Keras models, be they graphs, nested or subclassed."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from cutplane.errors import InputError, reading
from cutplane.probes.models.base import Description, Ending, Layer, Listener, Model
from cutplane.probes.models.keras_folding import fold_batch_norm
from cutplane.probes.models.keras_heads import RESHAPING, before_head, graph_of, is_linear, last_layer
from cutplane.training.backend import RUNTIME, Tensor, keras
from cutplane.training.runtime import Function

REMEDY = (
    "If it has custom layers, load it in Python and pass the model object. If Keras 2 wrote it, rebuild it in "
    "Keras 3, call load_weights on this file, and save it as .keras."
)


def _outputs(model: Any, inputs: Tensor) -> list[Tensor]:
    # A graph may want its one input inside a list or a dictionary.
    packed = keras.tree.pack_sequence_as(model.input, [inputs]) if isinstance(model, keras.Function) else inputs
    return keras.tree.flatten(model(packed, training=False))


def _folded(graph: Any) -> Function:
    folded = fold_batch_norm(graph)
    return lambda inputs: _outputs(folded, inputs)[0]


def _leaves(model: Any) -> list[Any]:
    nested = (_leaves(layer) if isinstance(layer, keras.Model) else [layer] for layer in model.layers)
    return list({id(layer): layer for layers in nested for layer in layers}.values())


class KerasModel(Model):
    runtime = RUNTIME

    def __init__(self, model: Any) -> None:
        inputs = getattr(model, "inputs", None)
        self.model, self.description = model, Description(tuple(inputs[0].shape[1:]) if inputs else None)

    def outputs(self, inputs: Tensor) -> list[Tensor]:
        if (count := len(getattr(self.model, "inputs", None) or ())) > 1:
            raise InputError(f"The model has {count} inputs, but only models of one input can be measured.")
        return _outputs(self.model, inputs)

    def weights(self) -> list[NDArray[Any]]:
        return self.model.get_weights()

    def fast_outputs(self, examples: Tensor) -> Function:
        graph = graph_of(self.model)
        return super().fast_outputs(examples) if graph is None else _folded(graph)

    def ending(self, examples: Tensor) -> Ending:
        last = last_layer(self.model)
        if getattr(last, "activation", None) is keras.activations.sigmoid:
            return Ending.SIGMOID
        is_known = graph_of(self.model) is not None and isinstance(last, keras.layers.Dense) and is_linear(last)
        return Ending.LINEAR if is_known else Ending.UNKNOWN

    def behind_probabilities(self, examples: Tensor) -> Iterator[Function]:
        if (graph := graph_of(self.model)) is None:
            if last_layer(self.model) is not None:
                yield self._without_last_activation
        elif (cut := before_head(graph.outputs[0])) is not graph.inputs[0]:
            yield _folded(keras.Model(graph.inputs[0], cut))

    def _without_last_activation(self, inputs: Tensor) -> Tensor:
        """A subclassed model has no graph to cut, so its last layer loses its activation during the call."""
        last = last_layer(self.model)
        name = "activation" if hasattr(last, "activation") else "call"
        original = getattr(last, name)
        setattr(last, name, lambda values, *_, **__: values)
        try:
            return self.outputs(inputs)[0]
        finally:
            setattr(last, name, original)

    def run_layers(self, inputs: Tensor, listen: Listener) -> None:
        """A subclassed model has no graph to take outputs from, so each layer reports its own during a call."""

        def reporting(layer: Any, call: Callable[..., Any]) -> Callable[..., Any]:
            def report(*arguments: Any, **options: Any) -> Any:
                output = call(*arguments, **options)
                listen(Layer(layer.name, type(layer).__name__), keras.tree.flatten(output)[0])
                return output

            return report

        # Layers that only rearrange values keep every distance.
        layers = [layer for layer in _leaves(self.model) if not isinstance(layer, RESHAPING)]
        for layer in layers:
            layer.call = reporting(layer, layer.call)
        try:
            self.outputs(inputs)
        finally:
            for layer in layers:
                del layer.call


def open_file(path: Path, *, trusted: bool) -> KerasModel:
    with reading(f"the model {path}", REMEDY):
        try:
            return KerasModel(keras.models.load_model(path, compile=False, safe_mode=not trusted))
        except (ValueError, TypeError) as error:
            if "safe_mode=False" not in str(error):
                raise
    raise InputError(f"{path} holds Python code, such as a Lambda layer. To let it run, add --trust-model.")
