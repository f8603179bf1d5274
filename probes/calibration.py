"""Temperature scaling."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from cutplane.errors import InputError

TEMPERATURE_RANGE = (1e-3, 1e3)


def fit_temperature(log_probs: NDArray[np.float32], labels: NDArray[np.int64]) -> float:
    """The temperature that minimises the cross-entropy on labelled data."""
    if (log_probs.argmax(axis=1) == labels).all():
        raise InputError("--calibrate needs data on which the model makes some mistakes. Give held-out data.")

    def cross_entropy(log_temperature: float) -> float:
        scaled = log_softmax(log_probs.astype(np.float64) / np.exp(log_temperature), axis=1)
        return -float(scaled[np.arange(len(labels)), labels].mean())

    best = minimize_scalar(cross_entropy, bounds=np.log(TEMPERATURE_RANGE), method="bounded")
    return float(f"{np.exp(best.x):.4g}")
