"""Lining a data set's classes up with a model's outputs."""

import dataclasses
from collections import Counter

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from cutplane import console
from cutplane.errors import InputError
from cutplane.training.data.dataset import Dataset

# Predictions overrule alphabetical order only when they leave no doubt.
CONVINCING_ACCURACY = 0.6
CONVINCING_GAIN = 0.1
MIN_IMAGES_A_CLASS = 5


def matched_outputs(labels: NDArray[np.int64], log_probs: NDArray[np.float32]) -> NDArray[np.int64] | None:
    """The output that stands for each label, if the predictions clearly put them in another order."""
    rows, count = log_probs.shape
    if rows < MIN_IMAGES_A_CLASS * count:
        return None
    confusion = np.zeros((count, count))
    np.add.at(confusion, (labels, log_probs.argmax(axis=1)), 1 / rows)
    classes, outputs = linear_sum_assignment(confusion, maximize=True)
    convincing = max(CONVINCING_ACCURACY, confusion.trace() + CONVINCING_GAIN)
    return outputs if confusion[classes, outputs].sum() >= convincing else None


def _outputs_named(names: tuple[str, ...], known: tuple[str, ...]) -> NDArray[np.int64] | None:
    """The output for each name, if every one names exactly one."""
    counts = Counter(known)
    if not names or len(set(names)) < len(names) or any(counts[name] != 1 for name in names):
        return None
    return np.array([known.index(name) for name in names])


def _plain(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name.casefold().replace("_", " ") for name in names)


def match_classes(
    dataset: Dataset,
    model_names: tuple[str, ...],
    model_ids: tuple[str, ...],
    log_probs: NDArray[np.float32],
    rows: NDArray[np.int64],
) -> Dataset:
    """The data set with class i meaning output i. `log_probs` are the model's for those held-out `rows`.

    Data may hold only some of the model's classes, if it names them by the model's names or ids.
    """
    count, names, labels = log_probs.shape[1], dataset.class_names, dataset.held_out.labels
    indices = tuple(map(str, range(count)))
    if model_names and len(model_names) != count:
        raise InputError(f"The model has {count} outputs, but {len(model_names)} class names.")
    if names != indices[: len(names)]:
        for given, known in ((names, model_names), (names, model_ids), (_plain(names), _plain(model_names))):
            if (outputs := _outputs_named(given, known)) is not None:
                return dataclasses.replace(dataset.relabelled(outputs), class_names=model_names)
    if names and len(names) != count:
        advice = " Or name its classes as the model does, or give it without labels." if model_names else ""
        raise InputError(f"The model has {count} classes, but the data has {len(names)}. Check --dataset.{advice}")
    if labels is None or names == indices:
        return dataclasses.replace(dataset, class_names=model_names or names or indices)
    if dataset.ordered_classes or (outputs := matched_outputs(labels[rows], log_probs)) is None:
        return dataset
    console.note("The model's outputs are not in the class names' alphabetical order: matched by its predictions.")
    return dataset.relabelled(outputs)
