"""TensorFlow SavedModels. Their graph is replayed one operation at a time, which opens up its head and its layers."""

import inspect
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tensorflow as tf
from numpy.typing import NDArray
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from cutplane.errors import InputError, reading
from cutplane.probes.models.base import Description, Ending, Layer, Listener, Model
from cutplane.probes.models.function import FunctionModel
from cutplane.specs.differentiable import Differentiable
from cutplane.training.backend import RUNTIME, Tensor, ops
from cutplane.training.runtime import Function

REARRANGING = {"Identity", "IdentityN", "Reshape", "Squeeze", "ExpandDims", "Transpose", "Cast"}
ENDINGS = {"Sigmoid": Ending.SIGMOID, "MatMul": Ending.LINEAR, "BiasAdd": Ending.LINEAR}


def _replayed(operation: Any) -> Any:
    """A function from the list of an operation's inputs to the list of its outputs."""
    if operation.type == "Const":
        return lambda _: [tf.constant(tf.make_ndarray(operation.get_attr("value")))]
    if operation.type == "Relu":
        # Keras's is the one that can be blurred.
        return lambda inputs: [ops.relu(*inputs)]
    function = getattr(tf.raw_ops, operation.type)
    names = list(inspect.signature(function).parameters)
    attributes = {name: operation.get_attr(name) for name in names if name in operation.node_def.attr}
    slots = operation.op_def.input_arg

    def run(inputs: list[Tensor]) -> list[Tensor]:
        given, arguments = iter(inputs), {}
        for name, slot in zip(names, slots, strict=False):
            if slot.number_attr or slot.type_list_attr:
                listed = operation.get_attr(slot.number_attr or slot.type_list_attr)
                arguments[name] = [next(given) for _ in (range(listed) if slot.number_attr else listed)]
            else:
                arguments[name] = next(given)
        return tf.nest.flatten(function(**arguments, **attributes))

    return run


class GraphModel(Model):
    runtime = RUNTIME

    def __init__(self, frozen: Any) -> None:
        self.input, self.results = frozen.inputs[0], frozen.outputs
        self.description = Description(tuple(self.input.shape[1:]))
        self.constants: dict[str, Tensor] = {}
        self.steps: list[tuple[Any, Any]] = []
        for operation in frozen.graph.get_operations():
            if operation is self.input.op or not operation.outputs:
                continue
            if all(tensor.name in self.constants for tensor in operation.inputs):
                self._apply(operation, _replayed(operation), self.constants)
            else:
                self.steps.append((operation, _replayed(operation)))
        self.last = self.results[0].op
        while self.last.type in REARRANGING:
            self.last = self.last.inputs[0].op

    @staticmethod
    def _apply(operation: Any, run: Any, values: dict[str, Tensor]) -> None:
        outputs = run([values[tensor.name] for tensor in operation.inputs])
        values.update(zip((tensor.name for tensor in operation.outputs), outputs, strict=True))

    def _values(self, inputs: Tensor) -> dict[str, Tensor]:
        values = self.constants | {self.input.name: tf.cast(inputs, self.input.dtype)}
        for operation, run in self.steps:
            self._apply(operation, run, values)
        return values

    def outputs(self, inputs: Tensor) -> list[Tensor]:
        values = self._values(inputs)
        return [values[tensor.name] for tensor in self.results]

    def weights(self) -> list[NDArray[Any]]:
        # A lone constant may be infinite on purpose, as a limit or a mask.
        return [value.numpy() for value in self.constants.values() if value.dtype.is_floating and value.shape.rank]

    def ending(self, examples: Tensor) -> Ending:
        return ENDINGS.get(self.last.type, Ending.UNKNOWN)

    def behind_probabilities(self, examples: Tensor) -> Iterator[Function]:
        if self.last.type in ("Softmax", "Sigmoid"):
            yield lambda inputs: self._values(inputs)[self.last.inputs[0].name]

    def run_layers(self, inputs: Tensor, listen: Listener) -> None:
        values = self._values(inputs)
        for operation, _ in self.steps:
            if operation.type not in REARRANGING and operation.outputs[0].dtype.is_floating:
                name = "/".join(operation.name.split("/")[-2:])
                listen(Layer(name, operation.type), values[operation.outputs[0].name])


def open_folder(folder: Path) -> Model:
    with reading(f"the SavedModel {folder}", "Export it with one signature, of one input with a free batch size."):
        loaded = tf.saved_model.load(str(folder))
        signatures = dict(loaded.signatures)
        signature = signatures.get("serving_default") or next(iter(signatures.values()), None)
        if signature is None:
            raise ValueError("it has no signature")
        (name, wanted), *others = signature.structured_input_signature[1].items()
        if others or wanted.shape.rank is None or wanted.shape[0] is not None:
            raise ValueError(f"it takes {signature.structured_input_signature[1]}")
        if not wanted.dtype.is_floating:
            raise InputError(f"{folder} takes {wanted.dtype.name}, which has no gradient. Export it to take floats.")
        frozen = convert_variables_to_constants_v2(signature, lower_control_flow=False, aggressive_inlining=True)
        if not any(
            "func" in attr.type for operation in frozen.graph.get_operations() for attr in operation.op_def.attr
        ):
            return GraphModel(frozen)

    def call(inputs: Tensor, owner: Any = loaded) -> list[Tensor]:
        """Loops and branches cannot be replayed. The signature's variables live only as long as their `owner`."""
        return list(signature(**{name: tf.cast(inputs, wanted.dtype)}).values())

    return FunctionModel(Differentiable(call, "tensorflow", tuple(wanted.shape[1:])))
