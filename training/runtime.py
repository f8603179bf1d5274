"""What the probes need of a tensor library. The solvers are written once, against this."""

import importlib
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from cutplane.errors import CutplaneError, InputError

Tensor = Any
Function = Callable[[Tensor], Tensor]
# Given a ReLU's input, the sharpness of the blur for each row and channel, or None to leave the gradient exact.
Sharpness = Callable[[Tensor], Tensor | None]

REQUIRE_GPU = "CUTPLANE_REQUIRE_GPU"


class Runtime(Protocol):
    """`ops` has the functions of keras.ops."""

    name: str
    ops: Any
    has_gpu: bool
    # Of a batch of feature maps.
    channel_axis: int
    # Whether each operation keeps to one core while batches run side by side.
    has_serial_ops: bool
    # Whether one compiled function can take batches of any length.
    is_elastic: bool

    def compiled(self, function: Callable[..., Any], *, elastic: bool = False) -> Callable[..., Any]:
        """`function` of tensors or arrays, made fast for repeated calls with one set of shapes.

        If `elastic`, its last argument may change in length.
        """

    def value_and_gradient(self, function: Callable[[Tensor], tuple[Tensor, Any]], at: Tensor) -> tuple[Any, Tensor]:
        """`function` returns (scalar, extras). Gives the extras, and the scalar's gradient: zero if it has none."""

    def blurred_relus(self, sharpness: Sharpness) -> AbstractContextManager[None]:
        """Within this, a ReLU on this thread keeps its output, and has the gradient sigmoid(input · sharpness)."""

    def side_by_side(self, batches: int) -> AbstractContextManager[None]:
        """Within this, new threads share the cores between that many batches."""

    def with_rows(self, matrix: Tensor, rows: NDArray[np.int32], values: NDArray[np.float32]) -> Tensor:
        """`matrix` with these rows replaced, on its device. The original may be used up."""

    def rows_of(self, matrix: Tensor, rows: NDArray[np.int32]) -> NDArray[np.float32]:
        """These rows, on the host."""

    def is_out_of_memory(self, error: BaseException) -> bool: ...


def load_runtime(library: str) -> Runtime:
    """Only the library in use is imported, since each takes seconds and claims the GPU."""
    module = "torch_backend" if library == "torch" else "backend"
    runtime: Runtime = importlib.import_module(f"cutplane.training.{module}").RUNTIME
    return runtime


def require_gpu_if_asked(library: str, has_gpu: bool) -> None:
    if os.environ.get(REQUIRE_GPU) == "1" and not has_gpu:
        raise CutplaneError(
            f"This job asked for a GPU, but {library} sees none. Use the GPU image, and check the node's driver. "
            f"To run on the CPU anyway, unset {REQUIRE_GPU}."
        )


@contextmanager
def needing_torch_extra() -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise InputError(f"{error}. Install cutplane with its `torch` extra: pip install '.[torch]'.") from None
