"""PyTorch as a runtime. The rest of the package takes `torch` from here."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cutplane.training.runtime import Runtime, Sharpness, Tensor, needing_torch_extra, require_gpu_if_asked

with needing_torch_extra():
    import torch

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
require_gpu_if_asked("PyTorch", DEVICE.type != "cpu")

__all__ = ["DEVICE", "RUNTIME", "Intercepted", "torch"]

RELUS = {torch.nn.functional.relu, torch.relu, torch.Tensor.relu, torch.ops.aten.relu.default}
RELUS_IN_PLACE = {torch.relu_, torch.Tensor.relu_, torch.ops.aten.relu_.default}


class _Ops:
    """PyTorch's own functions, but for those that keras.ops spells differently."""

    def __getattr__(self, name: str) -> Any:
        return getattr(torch, name)

    def convert_to_tensor(self, values: Any) -> Tensor:
        return values if torch.is_tensor(values) else torch.tensor(np.ascontiguousarray(values), device=DEVICE)

    def convert_to_numpy(self, values: Tensor) -> NDArray[Any]:
        return values.numpy(force=True)

    def cast(self, values: Tensor, dtype: str) -> Tensor:
        return values.to(getattr(torch, dtype))

    def zeros_like(self, values: Tensor, dtype: str | None = None) -> Tensor:
        return torch.zeros_like(values, dtype=getattr(torch, dtype) if dtype else None)

    def log_softmax(self, values: Tensor) -> Tensor:
        return values.log_softmax(-1)

    def std(self, values: Tensor, axis: int) -> Tensor:
        return values.std(axis, correction=0)

    def pad(self, values: Tensor, widths: Sequence[tuple[int, int]]) -> Tensor:
        return torch.nn.functional.pad(values, [width for pair in reversed(widths) for width in pair])

    def take(self, values: Tensor, indices: Tensor, axis: int) -> Tensor:
        return values.index_select(axis, indices)

    def take_along_axis(self, values: Tensor, indices: Tensor, axis: int) -> Tensor:
        return values.take_along_dim(indices.long(), axis)

    maximum, minimum = staticmethod(torch.clamp_min), staticmethod(torch.clamp_max)
    max, min = staticmethod(torch.amax), staticmethod(torch.amin)
    power, transpose = staticmethod(torch.pow), staticmethod(torch.permute)


class Intercepted(torch.overrides.TorchFunctionMode):
    """Within this, each call of PyTorch on this thread becomes `handle(function, *arguments, **options)`."""

    def __init__(self, handle: Callable[..., Any]) -> None:
        super().__init__()
        self.handle = handle

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return self.handle(func, *args, **(kwargs or {}))


class _BlurredRelu(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Tensor, sharpness: Tensor, in_place: bool) -> Tensor:
        context.gate = (values * sharpness).sigmoid_()
        if not in_place:
            return values.relu()
        context.mark_dirty(values)
        return values.relu_()

    @staticmethod
    def backward(context: Any, upstream: Tensor) -> tuple[Tensor, None, None]:
        return vars(context).pop("gate").mul_(upstream), None, None


class _TorchRuntime:
    name = "torch"
    ops: Any = _Ops()
    has_gpu = DEVICE.type != "cpu"
    channel_axis = 1
    has_serial_ops = is_elastic = not has_gpu

    def compiled(self, function: Callable[..., Any], *, elastic: bool = False) -> Callable[..., Any]:
        """Eager: torch.compile needs a C++ compiler, and cannot see a blurred ReLU."""
        return torch.no_grad()(lambda *arguments: function(*map(self.ops.convert_to_tensor, arguments)))

    def value_and_gradient(self, function: Callable[[Tensor], tuple[Tensor, Any]], at: Tensor) -> tuple[Any, Tensor]:
        with torch.enable_grad():
            at = at.detach().requires_grad_()
            value, extras = function(at)
            if not value.requires_grad:
                return extras, torch.zeros_like(at)
            return extras, torch.autograd.grad(value, at, materialize_grads=True)[0]

    def blurred_relus(self, sharpness: Sharpness) -> AbstractContextManager[Any]:
        def handle(function: Any, /, *arguments: Any, **options: Any) -> Any:
            is_relu = arguments and (function in RELUS or function in RELUS_IN_PLACE)
            if not is_relu or (sharp := sharpness(arguments[0])) is None:
                return function(*arguments, **options)
            return _BlurredRelu.apply(arguments[0], sharp, function in RELUS_IN_PLACE or options.get("inplace", False))

        return Intercepted(handle)

    @contextmanager
    def side_by_side(self, batches: int) -> Iterator[None]:
        threads = torch.get_num_threads()
        torch.set_num_threads(max(threads // batches, 1))
        try:
            yield
        finally:
            torch.set_num_threads(threads)

    def with_rows(self, matrix: Tensor, rows: NDArray[np.int32], values: NDArray[np.float32]) -> Tensor:
        matrix[torch.from_numpy(rows).to(matrix.device)] = torch.from_numpy(values).to(matrix.device)
        return matrix

    def rows_of(self, matrix: Tensor, rows: NDArray[np.int32]) -> NDArray[np.float32]:
        return matrix[torch.from_numpy(rows).to(matrix.device)].numpy(force=True)

    def is_out_of_memory(self, error: BaseException) -> bool:
        return isinstance(error, torch.OutOfMemoryError | MemoryError) or "can't allocate memory" in str(error)


RUNTIME: Runtime = _TorchRuntime()
