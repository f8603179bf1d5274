"""A model that is only a function."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from cutplane.errors import InputError

LIBRARIES = ("keras", "tensorflow", "jax", "torch")


@dataclass(frozen=True)
class Differentiable:
    """`function` maps a batch of `library`'s tensors to logits or probabilities.

    The batch has the data's layout, which for images is N×H×W×C, unless `input_shape` asks for another.
    """

    function: Callable[[Any], Any]
    library: str = "keras"
    input_shape: tuple[int, ...] | None = None
    class_names: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.library not in LIBRARIES:
            raise InputError(f"There is no library {self.library!r}. Give one of {', '.join(LIBRARIES)}.")
