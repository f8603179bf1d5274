"""From an architecture's name to a Keras model that takes pixels in [0, 1] and gives logits."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from cutplane.specs.architecture import Architecture
from cutplane.training.architectures.parts import Parts, layers
from cutplane.training.architectures.residual import resnet_18, resnet_v1, wide_resnet
from cutplane.training.architectures.simple_cnn import simple_cnn
from cutplane.training.architectures.vit import vit
from cutplane.training.backend import FusedBatchNormalization, keras


@dataclass(frozen=True)
class Blueprint:
    """`mean` and `std` are the data's, a channel each. The model's first layer applies them."""

    architecture: Architecture
    image_shape: tuple[int, ...]
    classes: int
    mean: tuple[float, ...] = (0.0,)
    std: tuple[float, ...] = (1.0,)

    def portable(self) -> Any:
        """In float32 and of Keras's own layers: the form that is logged."""
        return self._build("float32", layers.BatchNormalization)

    def trainable(self, mixed_precision: bool) -> Any:
        """The same weights in the form that trains fastest."""
        # bfloat16 has float32's range, so there is no loss scale to tune or to checkpoint.
        return self._build("mixed_bfloat16" if mixed_precision else "float32", FusedBatchNormalization)

    def _build(self, dtype: str, normalisation: Any) -> Any:
        family, depth = self.architecture.family, self.architecture.depth
        body: Any = {
            "simple-cnn": simple_cnn,
            "resnet": resnet_18 if depth == 18 else partial(resnet_v1, depth=depth),
            "wrn": partial(wide_resnet, depth=depth),
            "vit": partial(vit, depth=depth),
        }[family]
        pixels = keras.Input(self.image_shape, dtype="float32", name="pixels")
        scale = [1 / std for std in self.std]
        offset = [-mean / std for mean, std in zip(self.mean, self.std, strict=True)]
        standard = layers.Rescaling(scale, offset, dtype="float32", name="standardise")(pixels)
        features = body(Parts(self.architecture.width, dtype, normalisation), standard)
        logits = layers.Dense(self.classes, dtype="float32", name="logits")(features)
        return keras.Model(pixels, logits, name=family.replace("-", "_"))
