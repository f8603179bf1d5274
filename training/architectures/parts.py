"""The layers that the architectures are assembled from."""

from dataclasses import dataclass
from typing import Any

from cutplane.training.backend import Tensor, keras

layers = keras.layers


@dataclass(frozen=True)
class Parts:
    """Makes layers of one precision, with their channels scaled by `width`."""

    width: float
    dtype: str
    normalisation: Any

    def channels(self, nominal: int) -> int:
        return max(1, round(nominal * self.width))

    def layer(self, kind: Any, *arguments: Any, **settings: Any) -> Any:
        return kind(*arguments, dtype=self.dtype, **settings)

    def convolve(self, x: Tensor, channels: int, size: int = 3, stride: int = 1) -> Tensor:
        settings = {"padding": "same", "use_bias": False, "kernel_initializer": "he_normal"}
        # In bfloat16, oneDNN leaves part of the gradient unwritten when a strided kernel is wider than its input.
        dtype = "float32" if stride > 1 and x.shape[2] < size else self.dtype
        return layers.Conv2D(channels, size, stride, dtype=dtype, **settings)(x)

    def subsample(self, x: Tensor, stride: int) -> Tensor:
        return x if stride == 1 else self.layer(layers.MaxPooling2D, 1, stride)(x)

    def project(self, x: Tensor, channels: int, stride: int) -> Tensor:
        """A strided 1×1 convolution in two steps: in one, oneDNN's gradient crashes on fewer than 16 channels."""
        return self.convolve(self.subsample(x, stride), channels, 1)

    def normalise(self, x: Tensor) -> Tensor:
        # With Keras's momentum of 0.99, the statistics of a small training set lag its weights by many epochs.
        return self.layer(self.normalisation, momentum=0.9, epsilon=1e-5)(x)

    def relu(self, x: Tensor) -> Tensor:
        return self.layer(layers.ReLU)(x)

    def add(self, x: Tensor, y: Tensor) -> Tensor:
        return self.layer(layers.Add)([x, y])

    def average(self, x: Tensor) -> Tensor:
        return self.layer(layers.GlobalAveragePooling2D)(x)
