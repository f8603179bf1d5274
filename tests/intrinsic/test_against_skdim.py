import runpy
from pathlib import Path

import numpy as np
import pytest
from skdim.datasets import BenchmarkManifolds
from skdim.id import DANCo

from cutplane.geometry.dimension.measure import dimension
from cutplane.geometry.manifolds import BENCHMARK, manifold
from cutplane.training.data.loading import load_dataset

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning:skdim")
RIVALS = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "intrinsic_rivals.py"))["RIVALS"]


def data(name, rows):
    if name == "images":
        return load_dataset().train.samples[:rows].reshape(rows, -1).astype(np.float64)
    return manifold(name).sample(rows)


@pytest.mark.parametrize("name", ["m4", "m9", "images"])
@pytest.mark.parametrize("estimator", [name for name in RIVALS if "danco" not in name])
def test_agrees_within_one_percent(estimator, name):
    values = data(name, 110 if estimator in ("ess", "local-pca") else 600)
    assert dimension(values, estimator).fit.value == pytest.approx(RIVALS[estimator](values, 1), rel=0.01)


class CorrectedDanco(DANCo):
    """scikit-dimension's, without the two faults that docs/intrinsic-estimators.md describes."""

    def _ML_VM(self, thetas):
        return super()._ML_VM(thetas) | {"nu": np.arctan2(np.sin(thetas).sum(), np.cos(thetas).sum())}

    def _dancoDimEstNoCalibration(self, X, D, n_jobs=1):
        # For a simulated ball, k arrives as D, and the largest dimension as n_jobs.
        return super()._dancoDimEstNoCalibration(X, max(D, n_jobs))


@pytest.mark.parametrize(("name", "rival"), [("m1", DANCo), ("m6", CorrectedDanco), ("images", CorrectedDanco)])
def test_danco_agrees_within_sampling_error(name, rival):
    values = data(name, 500)
    ours = dimension(values, "danco").fit
    assert ours.low < rival(D=min(values.shape[1], 20), random_state=0).fit(values).dimension_ < ours.high


def test_the_benchmark_manifolds_are_the_same():
    theirs = {name.split("_")[0].lower(): x for name, x in BenchmarkManifolds(0).generate(n=1500).items()}
    assert set(theirs) == set(BENCHMARK)
    for name, known in BENCHMARK.items():
        ours = known.sample(1500)
        assert ours.shape == theirs[name].shape
        for estimator in ("mle", "participation-ratio"):
            expected = dimension(theirs[name], estimator).fit.value
            assert dimension(ours, estimator).fit.value == pytest.approx(expected, rel=0.07), name
