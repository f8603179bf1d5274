"""A PyTorch module with the weights of a plain Keras convolutional network."""

from collections.abc import Callable
from typing import Any

import numpy as np

from cutplane.probes.models.keras_heads import graph_of, producer
from cutplane.training.torch_backend import torch

nn = torch.nn
ACTIVATIONS = {"linear": nn.Identity, "relu": nn.ReLU, "softmax": lambda: nn.Softmax(1)}


class Call(nn.Module):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self.forward = function


def _filled(module: Any, *weights: np.ndarray) -> Any:
    for own, weight in zip(module.state_dict().values(), weights, strict=False):
        own.copy_(torch.tensor(weight))
    return module


def _convolution(layer: Any) -> list[Any]:
    """TensorFlow's `same` puts an odd cell of padding at the end."""
    kernel, *bias = layer.get_weights()
    (size, _, inputs, outputs), stride, side = kernel.shape, layer.strides[0], layer.input.shape[1]
    total = max((layer.output.shape[1] - 1) * stride + size - side, 0)
    module = nn.Conv2d(inputs, outputs, size, stride, total // 2, bias=bool(bias))
    return [nn.ZeroPad2d((0, 1, 0, 1))] * (total % 2) + [_filled(module, kernel.transpose(3, 2, 0, 1), *bias)]


def _parts(layer: Any) -> list[Any]:
    weights = layer.get_weights()
    makers = {
        "Conv2D": lambda: _convolution(layer),
        "Dense": lambda: [_filled(nn.Linear(*weights[0].shape), weights[0].T, *weights[1:])],
        "BatchNormalization": lambda: [_filled(nn.BatchNorm2d(len(weights[0]), layer.epsilon), *weights)],
        "MaxPooling2D": lambda: [nn.MaxPool2d(layer.pool_size, ceil_mode=layer.padding == "same")],
        "GlobalAveragePooling2D": lambda: [Call(lambda x: x.mean((2, 3)))],
        "Flatten": lambda: [Call(lambda x: x.permute(0, 2, 3, 1).flatten(1))],
        "Rescaling": lambda: [Call(lambda x: x * float(np.squeeze(layer.scale)) + float(np.squeeze(layer.offset)))],
        "Activation": list,
        "Add": list,
    }
    activation = [ACTIVATIONS[layer.activation.__name__]()] if hasattr(layer, "activation") else []
    return makers[type(layer).__name__]() + activation


class Twin(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        layers = graph_of(model).layers
        self.sources = [[layers.index(producer(tensor)[0]) for tensor in producer(layer.output)[1]] for layer in layers]
        self.layers = nn.ModuleList(nn.Sequential(*_parts(layer)) for layer in layers[1:])

    def forward(self, images: Any) -> Any:
        values = [images]
        for layer, (first, *others) in zip(self.layers, self.sources[1:], strict=True):
            values.append(layer(sum((values[index] for index in others), values[first])))
        return values[-1]
