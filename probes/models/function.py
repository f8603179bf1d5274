"""Any differentiable function."""

from typing import Any

from numpy.typing import NDArray

from cutplane.errors import InputError
from cutplane.probes.models.base import Description, Model
from cutplane.specs.differentiable import Differentiable
from cutplane.training.runtime import Runtime, Tensor, load_runtime


def runtime_for(library: str) -> Runtime:
    runtime = load_runtime(library)
    if library not in ("keras", runtime.name):
        raise InputError(f"That model needs {library}, but Keras runs on {runtime.name}. Set KERAS_BACKEND={library}.")
    return runtime


class FunctionModel(Model):
    def __init__(self, given: Differentiable) -> None:
        self.function, self.runtime = given.function, runtime_for(given.library)
        self.description = Description(given.input_shape, tuple(given.class_names))

    def outputs(self, inputs: Tensor) -> list[Tensor]:
        output = self.function(inputs)
        return list(output) if isinstance(output, list | tuple) else [output]

    def weights(self) -> list[NDArray[Any]]:
        return []
