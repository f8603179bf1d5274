import ctypes.util
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from base_case import BASE, LABELS

import cutplane
from cutplane.geometry.dimension.measure import dimension
from cutplane.geometry.manifolds import manifold
from cutplane.specs.intrinsic import IntrinsicSpec
from cutplane.specs.intrinsic_estimators import USAGE


def artifacts(store, result):
    return {item.path for item in store.list_artifacts(result["run_id"])}


def test_the_command_runs_without_arguments(cli, store):
    document = cli("intrinsic", "--json").document
    (estimate,) = document["estimates"]
    assert (document["samples"], document["duplicates"], estimate["estimator"], estimate["k"]) == (5000, 0, "mle", 20)
    assert 10 < estimate["low"] < estimate["value"] < estimate["high"] < 14
    assert {f"{name}.png" for name in ("estimates", "by_k", "by_size", "by_class", "by_point")} <= artifacts(
        store, document
    )
    assert store.get_run(document["run_id"]).data.metrics["dimension/mle_k20"] == estimate["value"]
    sizes = store.get_metric_history(document["run_id"], "by_size/mle_k20")
    assert sorted(point.step for point in sizes) == [156, 312, 625, 1250, 2500, 5000]


def test_bad_input_exits_2_without_a_run(cli, store, tmp_path):
    np.save(tmp_path / "x.npy", BASE[:5])
    done = cli("intrinsic", "--dataset", "x.npy")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "at least 21 distinct rows" in done.stderr
    assert not store.search_runs([store.experiment_id])


@pytest.mark.skipif(ctypes.util.find_library("cuda") is not None, reason="this host has a GPU driver")
def test_a_table_imports_no_framework_even_if_it_is_long_enough_for_a_gpu(store):
    np.savetxt("x.csv", BASE, delimiter=",")
    script = """if True:
        import sys, cutplane.cli, cutplane.steps.intrinsic as step
        step.GPU_WORK = 0
        cutplane.cli.main(["intrinsic", "--dataset", "x.csv", "--estimators", "mle,pca"], standalone_mode=False)
        print(sorted({"tensorflow", "keras", "jax", "torch"} & set(sys.modules)))"""
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "300 distinct rows of 40 values" in printed
    assert printed.endswith("\n[]\n")


def test_classes_and_points_find_their_own_dimension(store):
    names = ["=1+1", "$\\frac{<script>", "lone"]
    parts = [
        np.pad(manifold(f"cube-{d}").sample(n), ((0, 0), (0, 8 - d))) + 3 * d for d, n in ((2, 400), (6, 400), (1, 3))
    ]
    x, y = np.concatenate([*parts, parts[0][:7]]), np.repeat([*names, names[0]], [400, 400, 3, 7])
    result = cutplane.intrinsic(dataset=(x[::-1], y[::-1]), k=10)
    assert (result["samples"], result["duplicates"]) == (803, 7)
    by_class = {record["name"]: record for record in result["by_class"]}
    for name, part in zip(names[:2], parts, strict=False):
        assert by_class[name]["value"] == pytest.approx(dimension(part, k=10).fit.value, rel=1e-4)
    assert (by_class["lone"]["status"], by_class["lone"]["value"]) == ("too_few_points", None)
    points = pd.read_csv(store.download_artifacts(result.run_id, "by_point.csv"))
    assert (points["class"].str.lstrip("'") == y[::-1][points["row"]]).all()
    assert points.groupby("class")["mle_k10"].median()["'=1+1"] == pytest.approx(2, rel=0.1)
    for record in result["by_k"]:
        assert record["value"] == pytest.approx(dimension(x, k=record["k"]).fit.value, rel=1e-4)


def test_every_estimator_with_every_breakdown(store):
    result = cutplane.intrinsic(dataset=(BASE, LABELS // 2), estimators="all", anchors=250)
    assert [record["estimator"] for record in result["estimates"]] == list(USAGE)
    assert all(record["low"] <= record["value"] <= record["high"] for record in result["estimates"])
    sizes = pd.DataFrame(result["by_size"]).groupby("estimator")["samples"].agg(list)
    assert (sizes["mle"], sizes["pca"]) == ([300, 150], [250, 125])


def test_popes_convention_resizes_and_divides_by_k_less_two(store):
    images = np.random.default_rng(0).integers(256, size=(200, 16, 16), dtype=np.uint8)
    result = cutplane.intrinsic(dataset=images, convention="pope", breakdowns="none")
    assert (result["data"][0]["columns"], result["by_k"]) == (1024, [])
    for k, record in zip((3, 5, 10, 20), result["estimates"], strict=True):
        assert record["value"] == pytest.approx(dimension(images, k=k).fit.value * (k - 2) / (k - 1), rel=1e-3)


def test_known_data_is_shown_beside_its_dimension(store):
    result = cutplane.intrinsic(manifold="m7,ball-5", samples=600, breakdowns="point")
    assert [about["true_dimension"] for about in result["data"]] == [2, 5]
    assert store.get_run(result.run_id).data.metrics["dimension/mle_k20/m7"] == pytest.approx(2, rel=0.15)
    result = cutplane.intrinsic(generator="bundled", latent_dims="2,4", samples=800, breakdowns="size,class")
    assert [record["value"] for record in result["estimates"]] == pytest.approx([2, 4], rel=0.12)
    assert "by_size.png" in artifacts(store, result)


def test_a_bottleneck_shows_in_the_profile(store):
    from cutplane.training.backend import keras

    keras.utils.set_random_seed(0)
    dense = keras.layers.Dense
    dead = dense(4, "relu", kernel_initializer="zeros", name="dead")
    model = keras.Sequential([keras.Input((40,)), dense(60, name="wide"), dense(2, name="narrow"), dense(30), dead])
    result = cutplane.intrinsic(model=model, dataset=BASE, breakdowns="none")
    values = [record["value"] for record in result["by_layer"]]
    assert values[:4] == pytest.approx([4.8, 4.8, 2, 2], rel=0.1)
    assert (result["by_layer"][4]["layer"], result["by_layer"][4]["status"]) == ("dead", "too_few_points")
    assert "by_layer.png" in artifacts(store, result)


def test_a_classifier_has_its_accuracy_checked(store, capsys):
    result = cutplane.intrinsic(model="bundled", layers="logits", samples=300, std=255, breakdowns="none")
    assert [record["layer"] for record in result["by_layer"]] == ["input", "logits"]
    assert "near chance" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"estimators": "mel"}, "no estimator 'mel'"),
        ({"k": 2, "convention": "pope"}, "at least 3"),
        ({"k": 5, "estimators": "twonn"}, "--k has no effect"),
        ({"twonn_trim": 0}, "--twonn-trim has no effect"),
        ({"dataset": "mnist", "manifold": "m1"}, "Give one"),
        ({"latent_dims": 4}, "without --generator"),
        ({"mean": 0.5}, "without --model"),
        ({"model": "a.keras,b.keras"}, "one model at a time"),
        ({"breakdowns": "none,k"}, "one or the other"),
    ],
)
def test_parameters_that_make_no_sense(parameters, message):
    with pytest.raises(cutplane.InputError, match=message):
        IntrinsicSpec(**parameters)


@pytest.mark.parametrize(("name", "published"), [("mnist", [7, 11, 12, 13]), ("cifar10", [13, 21, 25, 26])])
def test_popes_published_figures(store, full_data, name, published):
    full_data({"cifar10": "cifar-10-batches-bin"}.get(name, name))
    result = cutplane.intrinsic(dataset=name, convention="pope", anchors=2000, breakdowns="none", device="cpu")
    for record, figure in zip(result["estimates"], published, strict=True):
        assert record["low"] - 1 <= figure <= record["high"] + 1
