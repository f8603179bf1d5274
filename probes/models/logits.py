"""Getting logits out of a model, however it ends.

Probabilities underflow, and their gradient with them, so a softmax is cut off instead of undone with a logarithm.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from cutplane.errors import InputError
from cutplane.probes.models.base import Ending, Model
from cutplane.training.runtime import Function, Tensor

# Loose enough for a model that computes in 16 bits.
TOLERANCE = 0.02
REMEDY = "Give a model that ends in logits or in one softmax."


def mean_probability(member_logits: list[Tensor], ops: Any) -> Tensor:
    """Logits of the members' mean probability."""
    if len(member_logits) == 1:
        return member_logits[0]
    return ops.logsumexp(ops.stack([ops.log_softmax(logits) for logits in member_logits]), axis=0)


def _flat(output: Tensor, ops: Any) -> Tensor:
    return ops.cast(ops.reshape(output, (-1, int(np.prod(output.shape[1:])))), "float32")


def two_columns(logits: Tensor, ops: Any) -> Tensor:
    logits = _flat(logits, ops)
    return ops.concatenate([ops.zeros_like(logits), logits], axis=1) if logits.shape[1] == 1 else logits


def _checked_output(model: Model, examples: Tensor) -> NDArray[np.float32]:
    ops, outputs = model.runtime.ops, model.outputs(examples)
    if len(outputs) != 1 or sum(size > 1 for size in outputs[0].shape[1:]) > 1:
        shapes = ", ".join(str(tuple(output.shape[1:])) for output in outputs)
        raise InputError(f"The model's output has shape {shapes}, but a classifier gives one score a class.")
    output: NDArray[np.float32] = ops.convert_to_numpy(_flat(outputs[0], ops))
    if not np.isfinite(output).all():
        raise InputError("The model's output is NaN or infinite on the data. Its training probably diverged.")
    return output


def logits_of(model: Model, examples: Tensor) -> Function:
    """A function from the model's inputs to two or more logits."""
    ops, output = model.runtime.ops, _checked_output(model, examples)
    probabilities = np.hstack([1 - output, output]) if output.shape[1] == 1 else output
    is_distribution = bool((probabilities >= 0).all()) and np.allclose(probabilities.sum(axis=1), 1, atol=TOLERANCE)

    def widened(function: Function) -> Function:
        return lambda inputs: two_columns(function(inputs), ops)

    ending = model.ending(examples)
    if not is_distribution and ending is Ending.SIGMOID:
        raise InputError(f"The model ends in {output.shape[1]} separate sigmoids, which do not sum to 1. {REMEDY}")
    if not is_distribution or ending is Ending.LINEAR:
        return widened(model.fast_outputs(examples))
    for logits in map(widened, model.behind_probabilities(examples)):
        rebuilt = softmax(ops.convert_to_numpy(logits(examples)), axis=1)
        if rebuilt.shape == probabilities.shape and np.allclose(rebuilt, probabilities, atol=TOLERANCE):
            return logits
    if (probabilities == 0).any():
        raise InputError(f"The model gives probabilities of exactly 0, which have no gradient. {REMEDY}")
    return _logarithm(model)


def _logarithm(model: Model) -> Function:
    """For a head that cannot be cut off. It is exact while no probability underflows."""
    ops = model.runtime.ops

    def logits(inputs: Tensor) -> Tensor:
        output = _flat(model.outputs(inputs)[0], ops)
        output = ops.concatenate([1 - output, output], axis=1) if output.shape[1] == 1 else output
        return ops.log(ops.maximum(output, float(np.finfo(np.float32).tiny)))

    return logits
