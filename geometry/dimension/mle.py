"""Maximum likelihood (Levina and Bickel 2004), with inverses averaged (MacKay and Ghahramani 2005)."""

import numpy as np

from cutplane.geometry.dimension.fit import TIE, Fit, require_most, standard_error, with_error
from cutplane.geometry.dimension.sample import Sample


def mle(sample: Sample, k: int) -> Fit:
    def log_ratios(block: slice) -> np.ndarray:
        distances = sample.distances[block]
        return np.log(distances[:, k - 1 : k] / distances[:, : k - 1]).sum(axis=1)

    inverses = sample.each_block(log_ratios, k) / (k - 2 if sample.settings.pope else k - 1)
    untied = inverses > TIE
    require_most(untied)
    value = 1 / inverses.mean()
    return with_error(value, standard_error(sample, value**2 * inverses, k), np.where(untied, 1 / inverses, np.nan))
