"""`compare` through the real engine: nothing may unpair the planes."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.optimize import brentq
from scipy.special import expit
from toy_models import INSIDE, images, network, region, sweep_of

import cutplane
from cutplane.geometry.paired import ratio
from cutplane.probes.pairing import PairedSweep, Reading
from cutplane.training.backend import keras, ops

QUICK = {"radius": 2, "planes": 6, "steps": 12}
SIZE = 100


def ratios(result):
    return [entry["ratio"]["50"]["value"] for entry in result["targets"]]


def planes_of(store, result):
    table = pd.read_csv(store.download_artifacts(result.run_id, "planes.csv"))
    return [rows.reset_index(drop=True) for _, rows in table.groupby("model")]


def reordered(order):
    model = network()
    model.layers[-1].set_weights([weights[..., order] for weights in model.layers[-1].get_weights()])
    return model


def test_half_spaces_give_their_exact_ratio_on_one_grid_though_only_one_needs_it_refined():
    normal, quantiles = np.full(SIZE, SIZE**-0.5, np.float32), (np.arange(2000) + 0.5) / 2000

    def exact(sharpness, distance):
        def shortfall(dim):
            reach = 2 * np.sqrt(stats.beta(dim / 2, (SIZE - dim) / 2).ppf(quantiles))
            return expit(sharpness * (reach - distance)).mean() - 0.5

        return brentq(shortfall, 1, SIZE - 1)

    def sweep(sharpness, distance):
        half_space = region(SIZE, lambda x: sharpness * (ops.matmul(x, normal) - distance))
        return sweep_of(half_space, np.zeros((1, SIZE)), radius=2, precision=0.02)

    (found,) = PairedSweep(sweep(4, 1), sweep(300, 1.3), [0, 1]).run([INSIDE])
    pair = Reading.of(found).pair
    assert set(pair.first.dims) > {1, 2, 4, 8, 16, 32, 64, SIZE}
    assert pair.standard_error(0.5) <= 0.02
    assert ratio([pair], 0.5).value == pytest.approx(exact(300, 1.3) / exact(4, 1), rel=0.06)


def test_the_command_runs_on_the_bundled_models(cli, store):
    document = cli("compare", "--targets", "coat,bag", "--planes", 8, "--steps", 12, "--json").document
    assert document["verdict"] == "higher"
    assert document["models"]["a"]["clean_accuracy"] > document["models"]["b"]["clean_accuracy"] > 0.85
    assert store.get_run(document["run_id"]).data.metrics["ratio_50_low/mean"] > 1.5
    assert {"ratios.png", "curves.png", "planes.csv"} < {a.path for a in store.list_artifacts(document["run_id"])}


def test_each_side_is_the_probe_of_that_model(store):
    result = cutplane.compare(model=network(), other_model=network(seed=1), dataset=images(), dims="2,8,32", **QUICK)
    alone = cutplane.probe(model=network(seed=1), dataset=images(), dims="2,8,32", **QUICK)
    probed = pd.read_csv(store.download_artifacts(alone.run_id, "planes.csv"))
    np.testing.assert_allclose(planes_of(store, result)[1].score, probed.score, atol=1e-4)
    assert any("agree hardly more than by chance" in warning for warning in result["warnings"])


@pytest.mark.parametrize("labels", ["numbers", "names", "none"])
def test_the_same_model_with_its_classes_in_another_order_does_not_differ(store, labels):
    x, y = images()
    dataset = {"numbers": (x, y), "names": (x, np.array(["ant", "bee", "cow"])[y]), "none": x}[labels]
    result = cutplane.compare(model=network(), other_model=reordered([2, 0, 1]), dataset=dataset, **QUICK)
    assert result["outputs_of_b"] == [1, 2, 0]
    assert ratios(result) == pytest.approx([1, 1, 1], rel=0.01)
    assert result["models"]["a"]["clean_accuracy"] == result["models"]["b"]["clean_accuracy"]
    assert result["warnings"] == ["Model B gives the classes in another order. Targets are numbered as A numbers them."]


def test_each_model_has_its_own_normalisation_under_the_papers_protocol(store):
    wants_bytes = keras.Sequential([keras.Input((6, 6, 3)), keras.layers.Rescaling(1 / 255), network()])
    settings = {"protocol": "paper", "planes": 3, "steps": 20, "targets": "0,0+1"}
    result = cutplane.compare(model=network(), other_model=wants_bytes, other_std="1/255", dataset=images(), **settings)
    first, second = planes_of(store, result)
    np.testing.assert_allclose(first.score, second.score, atol=1e-3)
    assert result["verdict"] == "undecided"


def test_without_labels_swapping_the_models_inverts_the_ratio(store):
    x, first, second = images(300)[0], network(), network()
    second.layers[-1].bias.assign([1.5, 0, 0])
    forth, back = (
        cutplane.compare(model=a, other_model=b, dataset=x, radius=2, precision=0.2, steps=12, targets="0,1")
        for a, b in ((first, second), (second, first))
    )
    a, b = planes_of(store, forth)
    assert a[["target", "plane", "dim", "start_row"]].equals(b[["target", "plane", "dim", "start_row"]])
    for model in (first, second):
        assert (np.asarray(model(x[a.start_row])).argmax(axis=1) != a.target).all()
    assert ratios(forth)[0] < 0.9
    assert np.multiply(ratios(forth), ratios(back)) == pytest.approx(1, rel=1e-3)


def test_an_interrupted_comparison_resumes_with_the_uninterrupted_result(store, monkeypatch):
    parameters = {"model": network(), "other_model": network(seed=1), "dataset": images(), **QUICK}
    whole, real_run, searched = cutplane.compare(**parameters), PairedSweep.run, []

    def run(self, targets, on_progress):
        def stop_once(done, wanted):
            on_progress(done, wanted)
            searched.append(done)
            if done == 25 and searched.count(25) == 1:
                raise KeyboardInterrupt

        return real_run(self, targets, stop_once)

    monkeypatch.setattr(PairedSweep, "run", run)
    with pytest.raises(KeyboardInterrupt):
        cutplane.compare(**parameters)
    reports = len(searched)
    resumed = cutplane.compare(**parameters)
    assert searched[reports] == 25
    assert len(store.search_runs([store.experiment_id])) == 2
    assert ratios(resumed) == pytest.approx(ratios(whole), rel=1e-3)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (lambda: None, "Give --other-model"),
        (lambda: network(classes=4), "Model B .* 4 classes"),
        (lambda: keras.Sequential([keras.Input((5,)), keras.layers.Dense(3)]), "Model B"),
    ],
)
def test_models_that_cannot_share_planes_are_refused_before_a_run(store, other, message):
    with pytest.raises(cutplane.InputError, match=message):
        cutplane.compare(model=network(), other_model=other(), dataset=images()[0])
    assert not store.search_runs([store.experiment_id])


def test_a_keras_model_does_not_differ_from_its_weights_in_pytorch(store):
    torch = pytest.importorskip("torch")
    hidden, last = torch.nn.Linear(108, 16), torch.nn.Linear(16, 3)
    for linear, dense in zip((hidden, last), network().layers[1:], strict=True):
        linear.weight.data, linear.bias.data = (torch.tensor(weights.T) for weights in dense.get_weights())

    def forward(pixels):
        return last(hidden(pixels.permute(0, 2, 3, 1).flatten(1)).tanh())

    twin = torch.nn.Sequential(hidden, last)
    twin.forward = forward
    result = cutplane.compare(model=network(), other_model=twin, dataset=images(), **QUICK)
    assert ratios(result) == pytest.approx([1, 1, 1], rel=0.02)
