"""One wrapper for a model or an ensemble: pixels in [0, 1] go in, and log-probabilities come out."""

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cutplane.errors import InputError, reading
from cutplane.probes.folding import fold_batch_norm
from cutplane.probes.heads import Function, logits_of, mean_probability
from cutplane.training.backend import HAS_GPU, Tensor, compiled, keras, ops, value_and_gradient
from cutplane.training.data.dataset import digest

# Input values in one forward pass.
PREDICT_VALUES = 2**24 if HAS_GPU else 2**18
MAX_PREDICT_BATCH = 1024


@dataclass(frozen=True, eq=False)
class Classifier:
    """`logits` takes flat pixels. `digest` identifies the weights."""

    logits: Function
    input_shape: tuple[int, ...]
    class_count: int
    digest: str = ""
    temperature: float = 1.0

    @property
    def input_dim(self) -> int:
        return int(np.prod(self.input_shape))

    def at_temperature(self, temperature: float) -> "Classifier":
        return dataclasses.replace(self, temperature=temperature)

    def log_probs(self, pixels: Tensor) -> Tensor:
        """For use inside compiled functions. `pixels` may be flat or images."""
        return ops.log_softmax(self.logits(ops.reshape(pixels, (-1, self.input_dim))) / self.temperature)

    def loss_gradient(
        self, point: Tensor, targets: Tensor, to_pixels: Function = lambda pixels: pixels
    ) -> tuple[Tensor, Tensor]:
        """The log-probabilities at `to_pixels(point)`, and the gradient by `point` of their cross-entropy."""

        def loss(at: Tensor) -> tuple[Tensor, Tensor]:
            log_probs = self.log_probs(to_pixels(at))
            return -ops.sum(targets * log_probs), log_probs

        return value_and_gradient(loss, point)

    def predict(self, pixels: NDArray[np.float32]) -> NDArray[np.float32]:
        """Log-probabilities of any number of images. Batches are padded so that one shape is compiled."""
        size = min(max(PREDICT_VALUES // self.input_dim, 1), MAX_PREDICT_BATCH)
        flat = np.asarray(pixels, np.float32).reshape(len(pixels), self.input_dim)
        batches = [flat[start : start + size] for start in range(0, len(flat), size)]
        outputs = [self._predict_batch(np.pad(batch, ((0, size - len(batch)), (0, 0)), "edge")) for batch in batches]
        return np.concatenate([np.asarray(output) for output in outputs])[: len(flat)]

    @cached_property
    def _predict_batch(self) -> Callable[..., Any]:
        return compiled(self.log_probs)


def declared_shape(model: Any) -> tuple[int | None, ...] | None:
    """The shape of one input, if the model states it."""
    if not isinstance(model, keras.Model):
        raise InputError(f"A {type(model).__name__} is not a Keras model. Give a model, a file, a URI or a run id.")
    inputs = getattr(model, "inputs", None)
    if inputs and len(inputs) > 1:
        raise InputError(f"The model has {len(inputs)} inputs, but only models of one input can be measured.")
    return tuple(inputs[0].shape[1:]) if inputs else None


def _arranger(wanted: tuple[int | None, ...] | None, given: tuple[int, ...]) -> Function:
    """From a batch in the data's layout to the model's."""
    if wanted is None or (len(wanted) == len(given) and all(w in (None, g) for w, g in zip(wanted, given))):  # noqa: B905
        return lambda batch: batch
    if len(given) == 3 and wanted == (given[2], *given[:2]):
        return lambda batch: ops.transpose(batch, (0, 3, 1, 2))
    sides = [[size for size in shape if size != 1] for shape in (wanted, given)]
    one_is_flat = None not in wanted and 1 in map(len, sides) and np.prod(sides[0]) == np.prod(given)  # type: ignore[arg-type]
    if sides[0] == sides[1] or one_is_flat:
        return lambda batch: ops.reshape(batch, (-1, *wanted))
    raise InputError(f"The model takes inputs of shape {wanted}, but the data's shape is {given}. Check --dataset.")


def _require_finite_weights(model: Any) -> None:
    if not all(np.isfinite(weight.astype(np.float32)).all() for weight in model.get_weights()):
        raise InputError(f"The model {model.name!r} has NaN or infinite weights. Its training probably diverged.")


def _member(model: Any, examples: NDArray[np.float32], normalise: Function) -> tuple[Function, int]:
    shape = examples.shape[1:]
    arrange = _arranger(declared_shape(model), shape)
    _require_finite_weights(model)
    with reading(f"the output of the model for data of shape {shape}", "Check --dataset."):
        inputs = ops.convert_to_numpy(arrange(normalise(examples)))
        logits = logits_of(model, inputs, fold_batch_norm)
        together, apart = (ops.convert_to_numpy(ops.softmax(logits(part))) for part in (inputs, inputs[::2]))
    if not np.allclose(together[::2], apart, atol=0.02):
        raise InputError(
            "The model's output is random or depends on the rest of the batch, even in inference mode. "
            "Remove any training=True from its code."
        )
    return lambda flat: logits(arrange(normalise(ops.reshape(flat, (-1, *shape))))), together.shape[1]


def _normaliser(mean: Sequence[float], std: Sequence[float], channels: int) -> Function:
    for name, values in (("--mean", mean), ("--std", std)):
        if len(values) not in (1, channels):
            raise InputError(f"{name} has {len(values)} values, but the data's last axis has {channels}.")
    if set(mean) == {0} and set(std) == {1}:
        return lambda batch: batch
    return lambda batch: (batch - np.array(mean, np.float32)) / np.array(std, np.float32)


def input_adapter(model: Any, shape: tuple[int, ...], mean: Sequence[float], std: Sequence[float]) -> Function:
    """From a batch of pixels of the data's `shape` to the input of any model, classifier or not."""
    arrange, normalise = _arranger(declared_shape(model), shape), _normaliser(mean, std, shape[-1])
    _require_finite_weights(model)
    return lambda batch: arrange(normalise(batch))


def wrap(
    models: Sequence[Any], examples: NDArray[np.float32], mean: Sequence[float] = (0,), std: Sequence[float] = (1,)
) -> Classifier:
    """Check Keras models on a few `examples` of their data, and make them one classifier."""
    normalise = _normaliser(mean, std, examples.shape[-1])
    members, counts = zip(*(_member(model, examples, normalise) for model in models), strict=True)
    if len(set(counts)) > 1:
        raise InputError(f"The ensemble's models have different numbers of classes: {list(counts)}.")
    return Classifier(
        lambda flat: mean_probability([member(flat) for member in members]),
        examples.shape[1:],
        counts[0],
        digest(*(weight for model in models for weight in model.get_weights())),
    )


def require_gradient(classifier: Classifier, examples: NDArray[np.float32]) -> None:
    """A constant model has no gradient and rightly reaches nothing. One that varies without any would mislead."""
    least_likely = np.eye(classifier.class_count, dtype=np.float32)[classifier.predict(examples).argmin(axis=1)]
    outputs = classifier.loss_gradient(ops.convert_to_tensor(examples), least_likely)
    log_probs, gradient = map(ops.convert_to_numpy, outputs)
    if not np.isfinite(gradient).all():
        raise InputError("The model's gradient is NaN or infinite on the data.")
    if not gradient.any() and np.ptp(log_probs, axis=0).max() > 1e-5:
        raise InputError(
            "The model has no gradient to its input. Remove rounding, integer casts and stop_gradient from it."
        )
