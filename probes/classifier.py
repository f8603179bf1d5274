"""One wrapper for a model or an ensemble: pixels in [0, 1] go in, and log-probabilities come out."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from cutplane.errors import InputError, reading
from cutplane.probes.batching import Batched
from cutplane.probes.models.adapter import input_adapter
from cutplane.probes.models.base import Model
from cutplane.probes.models.logits import logits_of, mean_probability
from cutplane.probes.models.opening import as_model
from cutplane.training.data.dataset import digest
from cutplane.training.runtime import Function, Runtime, Tensor, load_runtime

# Input values in one forward pass.
PREDICT_VALUES = {"gpu": 2**24, "cpu": 2**18}
PREDICT_BATCH = (4, 1024)
# Checks need few examples, and each is costly when inputs are large.
CHECK_VALUES = 2**19


@dataclass(frozen=True, eq=False)
class Classifier:
    """`logits` takes flat pixels. `digest` identifies the weights."""

    logits: Function
    input_shape: tuple[int, ...]
    class_count: int
    digest: str = ""
    temperature: float = 1.0
    runtime: Runtime = field(default_factory=lambda: load_runtime("keras"))

    @property
    def input_dim(self) -> int:
        return int(np.prod(self.input_shape))

    def at_temperature(self, temperature: float) -> "Classifier":
        return dataclasses.replace(self, temperature=temperature)

    def log_probs(self, pixels: Tensor) -> Tensor:
        """For use inside compiled functions. `pixels` may be flat or images."""
        ops = self.runtime.ops
        return ops.log_softmax(self.logits(ops.reshape(pixels, (-1, self.input_dim))) / self.temperature)

    def loss_gradient(self, pixels: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        """The log-probabilities, and the gradient of their cross-entropy."""

        def loss(at: Tensor) -> tuple[Tensor, Tensor]:
            log_probs = self.log_probs(at)
            return -self.runtime.ops.sum(targets * log_probs), log_probs

        return self.runtime.value_and_gradient(loss, pixels)

    def predict(self, pixels: NDArray[np.float32]) -> NDArray[np.float32]:
        """Log-probabilities of any number of images."""
        return self._predict(np.asarray(pixels, np.float32).reshape(len(pixels), self.input_dim))[0]

    @cached_property
    def _predict(self) -> Batched:
        size = np.clip(PREDICT_VALUES["gpu" if self.runtime.has_gpu else "cpu"] // self.input_dim, *PREDICT_BATCH)
        return Batched(self.runtime, lambda flat: (self.log_probs(flat),), int(size))


def few_of(examples: NDArray[np.float32]) -> NDArray[np.float32]:
    return examples[: max(CHECK_VALUES // examples[0].size, 3)]


def _member(
    model: Model, examples: NDArray[np.float32], mean: Sequence[float], std: Sequence[float]
) -> tuple[Function, NDArray[np.float32]]:
    """Its logits as a function of flat pixels, and their values on the examples."""
    if not model.description.is_classifier:
        raise InputError("That model has no classification head. Only `intrinsic --model` can measure it.")
    ops, shape = model.runtime.ops, examples.shape[1:]
    prepare = input_adapter(model, shape, mean, std)
    with reading(f"the output of the model for data of shape {shape}", "Check --dataset."):
        inputs = prepare(ops.convert_to_tensor(examples))
        logits = logits_of(model, inputs)
        together, apart = (ops.convert_to_numpy(logits(part)) for part in (inputs, inputs[::2]))
    if not np.allclose(softmax(together[::2], axis=1), softmax(apart, axis=1), atol=0.02):
        raise InputError(
            "The model's output is random or depends on the rest of the batch, even in inference mode. "
            "Remove any training=True from its code."
        )
    return lambda flat: logits(prepare(ops.reshape(flat, (-1, *shape)))), together


def wrap(
    models: Sequence[Any], examples: NDArray[np.float32], mean: Sequence[float] = (0,), std: Sequence[float] = (1,)
) -> Classifier:
    """Check models on a few `examples` of their data, and make them one classifier."""
    opened = [as_model(model) for model in models]
    runtime = opened[0].runtime
    if any(model.runtime is not runtime for model in opened):
        raise InputError("An ensemble cannot mix PyTorch with other models. Measure them one library at a time.")
    members, outputs = zip(*(_member(model, few_of(examples), mean, std) for model in opened), strict=True)
    if len(set(counts := [output.shape[1] for output in outputs])) > 1:
        raise InputError(f"The ensemble's models have different numbers of classes: {counts}.")
    # A function shows no weights, so its outputs stand for them.
    weights = [list(model.weights()) or [output] for model, output in zip(opened, outputs, strict=True)]
    return Classifier(
        lambda flat: mean_probability([member(flat) for member in members], runtime.ops),
        examples.shape[1:],
        counts[0],
        digest(*(weight for member in weights for weight in member)),
        runtime=runtime,
    )


def require_gradient(classifier: Classifier, examples: NDArray[np.float32]) -> None:
    """A constant model has no gradient and rightly reaches nothing. One that varies without any would mislead."""
    ops, examples = classifier.runtime.ops, few_of(examples)
    is_least_likely = np.arange(classifier.class_count) == classifier.predict(examples).argmin(axis=1)[:, None]
    with reading("the model's gradient", "Every operation from its input to its output needs one."):
        outputs = classifier.loss_gradient(*map(ops.convert_to_tensor, (examples, is_least_likely.astype(np.float32))))
    log_probs, gradient = map(ops.convert_to_numpy, outputs)
    if not np.isfinite(gradient).all():
        raise InputError("The model's gradient is NaN or infinite on the data.")
    if not gradient.any() and np.ptp(log_probs, axis=0).max() > 1e-5:
        raise InputError(
            "The model has no gradient to its input. Remove rounding, integer casts, stop_gradient and no_grad from it."
        )
