"""What every kind of model offers. Only the call differs between kinds."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, NamedTuple

from numpy.typing import NDArray

from cutplane.errors import InputError
from cutplane.training.data.image_files import Framing
from cutplane.training.runtime import Function, Runtime, Tensor

Shape = tuple[int | None, ...]


@dataclass(frozen=True)
class Description:
    """What a model says of itself. `input_shape` is of one input, and `class_ids` are WordNet's."""

    input_shape: Shape | None = None
    class_names: tuple[str, ...] = ()
    class_ids: tuple[str, ...] = ()
    mean: tuple[float, ...] = (0,)
    std: tuple[float, ...] = (1,)
    framing: Framing = field(default_factory=Framing)
    is_classifier: bool = True
    takes_photos: bool = False


class Ending(Enum):
    """What a model's last operation is known to be."""

    LINEAR = auto()
    SIGMOID = auto()
    UNKNOWN = auto()


class Layer(NamedTuple):
    """A `block` holds other layers, and is measured only when it is asked for."""

    name: str
    kind: str
    is_block: bool = False


Listener = Callable[[Layer, Tensor], None]


class Model(ABC):
    """Its inputs are normalised, and laid out as its description says."""

    runtime: Runtime
    description: Description

    @abstractmethod
    def outputs(self, inputs: Tensor) -> list[Tensor]:
        """In inference mode."""

    @abstractmethod
    def weights(self) -> Iterable[NDArray[Any]]: ...

    def fast_outputs(self, examples: Tensor) -> Function:
        """The first output, perhaps rewritten for speed."""
        return lambda inputs: self.outputs(inputs)[0]

    def behind_probabilities(self, examples: Tensor) -> Iterator[Function]:
        """Guesses at the logits that a last softmax or sigmoid is given. The caller checks them."""
        return iter(())

    def ending(self, examples: Tensor) -> Ending:
        return Ending.UNKNOWN

    def run_layers(self, inputs: Tensor, listen: Listener) -> None:
        raise InputError("A function has no layers to measure. Give a model, or the function's output as --dataset.")
