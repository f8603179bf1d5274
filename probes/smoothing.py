"""A gradient that sees as far as the next step goes.

The true gradient of a ReLU network changes at every kink, and leads a long step into the nearest dip. Here each kink
is blurred, in the backward pass only, by about as much as the step will move that layer. Outputs stay exact.
"""

import dataclasses
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cutplane.probes.classifier import Classifier
from cutplane.training.runtime import Tensor

NUDGE = 0.1
# Keeps sharpness finite in 16 bits.
MAX_SHARPNESS = 1e4


def _relu_inputs(classifier: Classifier, pixels: NDArray[np.float32]) -> list[NDArray[np.float32]]:
    ops, seen = classifier.runtime.ops, []

    def record(values: Tensor) -> None:
        # A copy, since a ReLU may work in place.
        seen.append(np.array(ops.convert_to_numpy(ops.cast(values, "float32"))))

    with classifier.runtime.blurred_relus(record):
        classifier.log_probs(ops.convert_to_tensor(pixels))
    return seen


@dataclass(frozen=True)
class Smoothing:
    """`sensitivities` say how far the inputs of each ReLU move for a unit move of the pixels."""

    sensitivities: tuple[float, ...]

    @classmethod
    def measure(cls, classifier: Classifier, examples: NDArray[np.float32]) -> "Smoothing":
        flat = examples.reshape(len(examples), -1)
        nudge = np.random.default_rng(0).standard_normal(flat.shape, np.float32) * NUDGE * (np.abs(flat).mean() or 1)
        length = float(np.linalg.norm(nudge, axis=1).mean())
        layers = zip(_relu_inputs(classifier, flat), _relu_inputs(classifier, flat + nudge), strict=True)
        return cls(tuple(float(np.sqrt(np.mean((after - before) ** 2))) / length for before, after in layers))

    def blurred(self, classifier: Classifier, lengths: Tensor) -> Classifier:
        """The same classifier, with the gradient of each row blurred over its length in pixel space."""
        runtime = classifier.runtime

        def logits(flat: Tensor) -> Tensor:
            sensitivities = iter(self.sensitivities)

            def sharpness(values: Tensor) -> Tensor | None:
                sensitivity = next(sensitivities, 0.0)
                if not sensitivity > 0 or tuple(values.shape[:1]) != tuple(flat.shape[:1]):
                    return None
                return runtime.ops.minimum(1 / (sensitivity * lengths), MAX_SHARPNESS)

            with runtime.blurred_relus(sharpness):
                return classifier.logits(flat)

        return dataclasses.replace(classifier, logits=logits) if self.sensitivities else classifier
