"""A two-dimensional slice of input space, and what a classifier says at each of its points."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cutplane.errors import InputError
from cutplane.geometry.planes import random_orthonormal_rows
from cutplane.probes.classifier import Classifier
from cutplane.probes.pool import Pool

CHUNK_VALUES = 2**22


@dataclass(frozen=True, eq=False)
class Slice:
    """The points centre + θ·basis. `anchors` are the θ of the images it passes through."""

    centre: NDArray[np.float64]
    basis: NDArray[np.float64]
    anchors: NDArray[np.float64]

    @classmethod
    def through(cls, images: NDArray[np.float32], rng: np.random.Generator) -> "Slice":
        """Three images fix a plane. One leaves its directions to chance."""
        flat = images.reshape(len(images), -1).astype(np.float64)
        if flat.shape[1] < 2:
            raise InputError("The input has one value, so it has no two-dimensional slice.")
        if len(flat) == 1:
            basis = random_orthonormal_rows(rng, 2, flat.shape[1])
        else:
            q, r = np.linalg.qr((flat[1:] - flat[0]).T)
            basis = (q * np.where(np.diag(r) < 0, -1, 1)).T
        centre = flat.mean(axis=0)
        return cls(centre, basis, (flat - centre) @ basis.T)


def choose_images(pool: Pool, classes: Sequence[int] | None, count: int, rng: np.random.Generator) -> list[int]:
    """Positions in the pool of different images: of these classes, or else of as many classes as possible."""
    if classes is None:
        classes = np.resize(rng.permutation(np.unique(pool.labels)), count).tolist()
    chosen: list[int] = []
    for label in classes:
        candidates = np.setdiff1d(np.flatnonzero(pool.labels == label), chosen)
        if len(candidates) == 0:
            raise InputError(f"The data has too few images of class {label}. Give other --classes.")
        chosen.append(int(rng.choice(candidates)))
    return chosen


def classify(
    classifier: Classifier, plane: Slice, axis: NDArray[np.float64]
) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    """The top class and its probability on the grid axis × axis. Rows follow the second direction."""
    thetas = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    size, classes, confidence = max(CHUNK_VALUES // classifier.input_dim, 1), [], []
    for first in range(0, len(thetas), size):
        log_probs = classifier.predict(plane.centre + thetas[first : first + size] @ plane.basis)  # type: ignore[arg-type]
        if np.isnan(log_probs).any():
            raise InputError("The model's output is NaN on part of the slice. Lower --extent.")
        classes.append(log_probs.argmax(axis=1))
        confidence.append(np.exp(log_probs.max(axis=1)))
    return np.concatenate(classes).reshape(len(axis), -1), np.concatenate(confidence).reshape(len(axis), -1)
