"""The SimpleCNN of the cutting-plane paper."""

from cutplane.training.architectures.parts import Parts, layers
from cutplane.training.backend import Tensor


def simple_cnn(parts: Parts, x: Tensor) -> Tensor:
    for nominal in (32, 64, 64, 128):
        x = parts.layer(layers.Conv2D, parts.channels(nominal), 3, padding="same", activation="relu")(x)
        x = parts.layer(layers.MaxPooling2D, 2, padding="same")(x)
    return parts.layer(layers.Flatten)(x)
