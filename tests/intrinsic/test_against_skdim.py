import runpy
from pathlib import Path

import numpy as np
import pytest
from skdim.datasets import BenchmarkManifolds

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
@pytest.mark.parametrize("estimator", [name for name in RIVALS if name != "danco"])
def test_agrees_within_one_percent(estimator, name):
    values = data(name, 110 if estimator in ("ess", "local-pca") else 600)
    assert dimension(values, estimator).fit.value == pytest.approx(RIVALS[estimator](values, 1), rel=0.01)


@pytest.mark.parametrize("name", ["m6", "m10a"])
def test_danco_agrees_within_sampling_error(name):
    values = data(name, 400)[:, :12]
    ours = dimension(values, "danco").fit
    # Both simulate, so their difference has √2 times the error of one.
    assert RIVALS["danco"](values, 1) == pytest.approx(ours.value, abs=2**0.5 * (ours.high - ours.low) / 2)


def test_the_benchmark_manifolds_are_the_same():
    theirs = {name.split("_")[0].lower(): x for name, x in BenchmarkManifolds(0).generate(n=1500).items()}
    assert set(theirs) == set(BENCHMARK)
    for name, known in BENCHMARK.items():
        ours = known.sample(1500)
        assert ours.shape == theirs[name].shape
        for estimator in ("mle", "participation-ratio"):
            expected = dimension(theirs[name], estimator).fit.value
            assert dimension(ours, estimator).fit.value == pytest.approx(expected, rel=0.07), name
