"""A gradient that sees as far as the next step goes.

The true gradient of a ReLU network changes at every kink, and leads a long step into the nearest dip. Here each kink
is blurred, in the backward pass only, by about as much as the step will move that channel. Outputs stay exact.
Channels are measured apart, so that rescaling one, as folding a batch normalisation does, changes nothing.
"""

import dataclasses
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cutplane.probes.classifier import Classifier
from cutplane.training.runtime import Tensor

NUDGE = 0.1
TINY = 1e-20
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


def _by_channel(change: NDArray[np.float32], channel_axis: int) -> NDArray[np.float32]:
    channel = channel_axis if change.ndim == 4 else change.ndim - 1
    return np.sqrt(np.mean(change**2, axis=(0, *set(range(1, change.ndim)) - {channel}), keepdims=True))


@dataclass(frozen=True, eq=False)
class Smoothing:
    """For each ReLU, `reaches` say how far the pixels move for a unit move of each channel's input, or are None."""

    reaches: tuple[Tensor | None, ...]

    @classmethod
    def measure(cls, classifier: Classifier, examples: NDArray[np.float32]) -> "Smoothing":
        flat = examples.reshape(len(examples), -1)
        nudge = np.random.default_rng(0).standard_normal(flat.shape, np.float32) * NUDGE * (np.abs(flat).mean() or 1)
        length = float(np.linalg.norm(nudge, axis=1).mean())
        layers = zip(_relu_inputs(classifier, flat), _relu_inputs(classifier, flat + nudge), strict=True)
        runtime, reaches = classifier.runtime, []
        for before, after in layers:
            # Some ReLUs work on weights, or on pieces of an image laid out as a batch.
            is_by_row = before.ndim > 1 and len(before) == len(flat)
            reach = length / np.maximum(_by_channel(after - before, runtime.channel_axis), TINY) if is_by_row else None
            reaches.append(None if reach is None else runtime.ops.convert_to_tensor(reach.astype(np.float32)))
        return cls(tuple(reaches))

    def blurred(self, classifier: Classifier, lengths: Tensor) -> Classifier:
        """The same classifier, with the gradient of each row blurred over its length in pixel space."""
        runtime = classifier.runtime

        def logits(flat: Tensor) -> Tensor:
            reaches = iter(self.reaches)

            def sharpness(values: Tensor) -> Tensor | None:
                if (reach := next(reaches, None)) is None:
                    return None
                each = runtime.ops.reshape(lengths, (-1, *[1] * (len(values.shape) - 1)))
                return runtime.ops.minimum(reach / each, MAX_SHARPNESS)

            with runtime.blurred_relus(sharpness):
                return classifier.logits(flat)

        return dataclasses.replace(classifier, logits=logits) if self.reaches else classifier
