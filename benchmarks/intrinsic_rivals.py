"""scikit-dimension's estimator for each of ours, at our default k. `jobs` goes to those that take it."""

from collections.abc import Callable
from typing import Any

import numpy as np
from skdim import id as skdim

TAKE_JOBS = ("mle", "mom", "tle", "mada", "local-pca", "ess")
# DANCo simulates a ball for each dimension up to this. Its default, the number of columns, is far slower on images.
DANCO_DIMENSIONS = 32


def _local(estimator: Any, k: int) -> Callable[[np.ndarray, int], float]:
    return lambda values, jobs: estimator.fit(values, n_neighbors=k, n_jobs=jobs).dimension_


RIVALS: dict[str, Callable[[np.ndarray, int], float]] = {
    "mle": _local(skdim.MLE(), 20),
    "twonn": lambda x, _: skdim.TwoNN().fit(x).dimension_,
    "gride": lambda x, _: skdim.GRIDE(n1=10, n2=20).fit(x).dimension_,
    # Its default caps the estimate at 10.
    "mind-ml": lambda x, _: skdim.MiND_ML(k=20, D=min(x.shape[1], 64)).fit(x).dimension_,
    "mom": _local(skdim.MOM(), 100),
    "tle": _local(skdim.TLE(), 20),
    "mada": _local(skdim.MADA(), 20),
    "correlation": lambda x, _: skdim.CorrInt(10, 20).fit(x).dimension_,
    "pca": lambda x, _: skdim.lPCA().fit(x).dimension_,
    "participation-ratio": lambda x, _: skdim.lPCA("participation_ratio").fit(x).dimension_,
    "local-pca": lambda x, jobs: skdim.lPCA().fit_pw(x, n_neighbors=100, n_jobs=jobs).dimension_pw_.mean(),
    "ess": _local(skdim.ESS(random_state=0), 100),
    "fisher-s": lambda x, _: skdim.FisherS().fit(x).dimension_,
    "danco": lambda x, _: skdim.DANCo(D=min(x.shape[1], DANCO_DIMENSIONS), random_state=0).fit(x).dimension_,
    # This form reads the balls' statistics from a table, for k = 10 and up to 5,000 rows.
    "danco/table": lambda x, _: skdim.DANCo(D=min(x.shape[1], DANCO_DIMENSIONS), ver="DANCoFit").fit(x).dimension_,
}
