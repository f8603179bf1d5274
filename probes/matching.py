"""Lining a data set's classes up with a model's outputs."""

import dataclasses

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


def match_classes(
    dataset: Dataset, model_names: tuple[str, ...], log_probs: NDArray[np.float32], rows: NDArray[np.int64]
) -> Dataset:
    """The data set with class i meaning output i. `log_probs` are the model's for those held-out `rows`."""
    count, names, labels = log_probs.shape[1], dataset.class_names, dataset.held_out.labels
    indices = tuple(map(str, range(count)))
    if names and len(names) != count:
        raise InputError(f"The model has {count} classes, but the data has {len(names)}. Check --dataset.")
    if labels is None or names == indices:
        return dataclasses.replace(dataset, class_names=model_names or names or indices)
    if len(set(names)) == count and set(model_names) == set(names):
        return dataset.relabelled(np.array([model_names.index(name) for name in names]))
    if dataset.ordered_classes or (outputs := matched_outputs(labels[rows], log_probs)) is None:
        return dataset
    console.note("The model's outputs are not in the class names' alphabetical order: matched by its predictions.")
    return dataset.relabelled(outputs)
