"""PyTorch modules, which take images as N×C×H×W."""

import contextlib
import copy
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from cutplane.errors import InputError, reading
from cutplane.probes.models.base import Description, Ending, Layer, Listener, Model
from cutplane.probes.models.logits import mean_probability
from cutplane.probes.models.torch_folding import fold_batch_norm
from cutplane.training.runtime import Function, Tensor
from cutplane.training.torch_backend import DEVICE, RUNTIME, Intercepted, torch

nn, aten = torch.nn, torch.ops.aten
SOFTMAXES = {nn.functional.softmax, torch.softmax, torch.Tensor.softmax, aten.softmax.int}
SIGMOIDS = {torch.sigmoid, torch.Tensor.sigmoid, aten.sigmoid.default}
REARRANGING = (nn.Identity, nn.Flatten, nn.Unflatten, nn.Dropout, nn.Dropout2d)
UNDESCRIBED = Description()


def _tensors(output: Any) -> list[Tensor]:
    if isinstance(output, Mapping):
        output = output["logits"] if "logits" in output else list(output.values())
    if isinstance(output, list | tuple):
        return [tensor for part in output for tensor in _tensors(part)]
    return [output] if torch.is_tensor(output) else []


class TorchModel(Model):
    """It takes over `module`. Give it a copy of a user's."""

    runtime = RUNTIME

    def __init__(self, module: Any, description: Description = UNDESCRIBED) -> None:
        self.module, self.description = module.eval().to(DEVICE, torch.float32), description
        for weight in module.parameters():
            weight.requires_grad_(False)
        self._is_contiguous = self._is_flat = False
        self._is_settled = False

    def _arranged(self, inputs: Tensor) -> Tensor:
        if inputs.ndim != 4:
            return inputs
        images = inputs.permute(0, 3, 1, 2)
        return images.flatten(1) if self._is_flat else images.contiguous() if self._is_contiguous else images

    def _settle_layout(self, inputs: Tensor) -> None:
        """A module states no input shape. Channels last in memory is fastest, but `view` fails on it."""
        for self._is_contiguous, self._is_flat in ((False, False), (True, False), (True, True)):
            with contextlib.suppress(RuntimeError):
                self.module(self._arranged(inputs[:2]).clone())
                break
        else:
            self._is_flat = False
        self._is_settled = True

    def _call(self, module: Any, inputs: Tensor) -> list[Tensor]:
        if not self._is_settled:
            self._settle_layout(inputs)
        return _tensors(module(self._arranged(inputs)))

    def outputs(self, inputs: Tensor) -> list[Tensor]:
        return self._call(self.module, inputs)

    def weights(self) -> Iterator[NDArray[Any]]:
        statistics = (buffer for name, buffer in self.module.named_buffers() if "running_" in name)
        return (weight.numpy(force=True) for weight in (*self.module.parameters(), *statistics))

    def fast_outputs(self, examples: Tensor) -> Function:
        exact = self.outputs(examples)[0]
        folded = fold_batch_norm(self.module, self._arranged(examples))
        if not self._is_contiguous:
            for part in folded.modules():
                if isinstance(part, nn.Conv2d):
                    part.to(memory_format=torch.channels_last)
        error = (self._call(folded, examples)[0] - exact).abs().max()
        chosen = folded if error <= (1e-2 if RUNTIME.has_gpu else 1e-4) * exact.abs().max() else self.module
        return lambda inputs: self._call(chosen, inputs)[0]

    def ending(self, examples: Tensor) -> Ending:
        made = _made_by(self.outputs, examples, SIGMOIDS | {nn.functional.linear}, last_only=True)
        return Ending.UNKNOWN if not made else Ending.SIGMOID if made[0][0] in SIGMOIDS else Ending.LINEAR

    def behind_probabilities(self, examples: Tensor) -> Iterator[Function]:
        fast = self.fast_outputs(examples)

        def logits(inputs: Tensor, count: int | None) -> Tensor:
            given = [argument for _, argument in _made_by(fast, inputs, SOFTMAXES | SIGMOIDS)]
            return mean_probability([part for part in given if part.shape == given[-1].shape][count:], RUNTIME.ops)

        # The last softmax, or else the mean of all that are like it.
        if _made_by(fast, examples, SOFTMAXES | SIGMOIDS):
            yield from (partial(logits, count=count) for count in (-1, None))

    def run_layers(self, inputs: Tensor, listen: Listener) -> None:
        def report(layer: Layer, module: Any, given: Any, output: Any) -> None:
            for tensor in _tensors(output)[:1]:
                listen(layer, tensor)

        if not self._is_settled:
            self._settle_layout(inputs)
        with contextlib.ExitStack() as hooks:
            for name, part in self.module.named_modules():
                if not isinstance(part, REARRANGING):
                    layer = Layer(name or "output", type(part).__name__, is_block=any(True for _ in part.children()))
                    hooks.enter_context(part.register_forward_hook(partial(report, layer)))
            self.outputs(inputs)


def _made_by(model: Any, inputs: Tensor, wanted: set[Any], *, last_only: bool = False) -> list[tuple[Any, Tensor]]:
    """The calls of `wanted` functions, each with its first argument. `last_only` keeps the one behind the output."""
    calls = []

    def note(function: Any, /, *arguments: Any, **options: Any) -> Any:
        result = function(*arguments, **options)
        if function in wanted and arguments:
            calls.append((function, arguments[0], result))
        return result

    with Intercepted(note):
        output = _tensors(model(inputs))[0]
    is_output = [result.data_ptr() == output.data_ptr() and result._version == 0 for _, _, result in calls]
    return [call[:2] for call, kept in zip(calls, is_output, strict=True) if kept or not last_only]


def copy_of(module: Any) -> TorchModel:
    """The user's module keeps its mode, device and precision."""
    with reading("the module", "Give it as cutplane.Differentiable(module, library='torch') instead."):
        return TorchModel(copy.deepcopy(module))


def open_file(path: Path) -> TorchModel:
    with reading(f"the model {path}", "Its classes must be importable here. Or pass the module itself in Python."):
        if path.suffix == ".pt2":
            return TorchModel(torch.export.unflatten(torch.export.load(path)))
        stored = torch.load(path, map_location=DEVICE, weights_only=False)
    if not isinstance(stored, nn.Module):
        raise InputError(
            f"{path} holds a {type(stored).__name__}, not a whole model. Load the weights into their module in Python, "
            "and pass that."
        )
    return TorchModel(stored)
