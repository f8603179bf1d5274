"""From pixels in [0, 1], laid out as the data is, to what a model takes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cutplane.errors import InputError
from cutplane.probes.models.base import Model, Shape
from cutplane.training.runtime import Function


def _arranger(wanted: Shape | None, given: tuple[int, ...], ops: Any) -> Function:
    if wanted is None or (len(wanted) == len(given) and all(w in (None, g) for w, g in zip(wanted, given))):  # noqa: B905
        return lambda batch: batch
    if len(given) == 3 and wanted == (given[2], *given[:2]):
        return lambda batch: ops.transpose(batch, (0, 3, 1, 2))
    sides = [[size for size in shape if size != 1] for shape in (wanted, given)]
    one_is_flat = None not in wanted and 1 in map(len, sides) and np.prod(sides[0]) == np.prod(given)  # type: ignore[arg-type]
    if sides[0] == sides[1] or one_is_flat:
        return lambda batch: ops.reshape(batch, (-1, *wanted))
    raise InputError(f"The model takes inputs of shape {wanted}, but the data's shape is {given}. Check --dataset.")


def _is_neutral(mean: Sequence[float], std: Sequence[float]) -> bool:
    return set(mean) == {0} and set(std) == {1}


def _normaliser(mean: Sequence[float], std: Sequence[float], channels: int, ops: Any) -> Function:
    for name, values in (("--mean", mean), ("--std", std)):
        if len(values) not in (1, channels):
            raise InputError(f"{name} has {len(values)} values, but the data's last axis has {channels}.")
    if _is_neutral(mean, std):
        return lambda batch: batch
    shift, scale = (ops.convert_to_tensor(np.array(values, np.float32)) for values in (mean, std))
    return lambda batch: (batch - shift) / scale


def input_adapter(model: Model, shape: tuple[int, ...], mean: Sequence[float], std: Sequence[float]) -> Function:
    """For a tensor of the data's `shape`. The user's normalisation, if any, replaces the one that the model states."""
    stated, ops = model.description, model.runtime.ops
    if not all(np.isfinite(weight.astype(np.float32)).all() for weight in model.weights()):
        raise InputError("The model has NaN or infinite weights. Its training probably diverged.")
    arrange = _arranger(stated.input_shape, shape, ops)
    normalise = _normaliser(*((stated.mean, stated.std) if _is_neutral(mean, std) else (mean, std)), shape[-1], ops)
    return lambda batch: arrange(normalise(batch))
