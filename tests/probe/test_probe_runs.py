"""`probe` as users call it, against a real tracking store."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from toy_models import images, network

import cutplane
from cutplane.probes.findings import Findings
from cutplane.training.backend import keras

ROOT = Path(__file__).parents[2]
QUICK = {"targets": "0", "planes": 4, "radius": 1}


@pytest.fixture
def files(store):
    x, y = images()
    np.savez("data.npz", x=x, y=y, class_names=["=cat", "$dog$", "<b>ird"])
    network(activation="softmax").save("my model.keras")
    return {"model": "my model.keras", "dataset": "data.npz"}


def options(parameters):
    return [f"--{name}={value}" for name, value in parameters.items()]


def d_star(document):
    return [target["d_star"]["50"]["value"] for target in document["targets"]]


def test_a_run_logs_estimates_fits_curves_planes_and_figures(store, files):
    result = cutplane.probe(**files, targets=["=cat", "1+2", "all"], precision=0.3)
    run, first = store.get_run(result.run_id), result["targets"][0]
    assert (run.info.status, result["clean_accuracy"], result["input_dim"]) == ("FINISHED", 1, 108)
    assert [target["target"] for target in result["targets"]] == ["0", "1+2", "all"]
    assert float(run.data.params["radius_used"]) == pytest.approx(np.sqrt(108 / 6) / 2, rel=0.02)
    estimate = first["d_star"]["75"]
    assert estimate["low"] < run.data.metrics["d_star_75/class_0"] == estimate["value"] < estimate["high"]
    assert np.shape(first["score_fit"]["covariance"]) == np.shape(first["loss_fit"]["covariance"]) == (4, 4)

    folder = Path(store.download_artifacts(result.run_id, ""))
    planes = pd.read_csv(folder / "planes.csv", dtype={"target": str})
    curve = {metric.step: metric.value for metric in store.get_metric_history(result.run_id, "score/class_0")}
    assert curve == pytest.approx(planes[planes.target == "0"].groupby("dim").score.mean().to_dict())
    assert planes.steps.sum() == result["evaluations"]
    assert planes.distance.max() <= result["radius"] * 1.0001
    assert planes[planes.target == "1+2"].loss.min() >= np.log(2)
    assert set(images()[1][planes[planes.target == "1+2"].start_row]) == {0}
    assert json.loads((folder / "result.json").read_text()) == result
    for name in ("curves.png", "gallery.png"):
        assert np.asarray(Image.open(folder / name).convert("L")).std() > 10
    assert "=cat" in str(result)


def test_every_interface_and_backend_gives_the_same_result(store, cli, files):
    expected = d_star(cutplane.probe(model=network(), dataset=images(), **QUICK))
    for backend in ("tensorflow", "jax"):
        done = cli("probe", *options(files | QUICK), "--json", KERAS_BACKEND=backend)
        assert d_star(done.document) == pytest.approx(expected, rel=0.02)
        noise = [line for line in done.stderr.splitlines() if line and not line.startswith(("Clean", "Probing"))]
        assert noise == []

    typed = [f"-P{name}={value}" for name, value in (files | QUICK | {"radius": "1e0"}).items()]
    command = [sys.executable, "-m", "mlflow", "run", ROOT, "-e", "probe", "--env-manager", "local", *typed]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(command, check=True, env=os.environ | {"PATH": path})
    runs = store.search_runs([store.experiment_id])
    assert [run.info.status for run in runs] == ["FINISHED"] * 4
    assert [runs[0].data.metrics["d_star_50/class_0"]] == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_probe_resumes_in_its_run_with_the_uninterrupted_result(store, files, stop):
    parameters = files | {"radius": 1, "planes": 200}
    eager = "import cutplane.steps.probe as p, cutplane.cli as c; p.CHECKPOINT_SECONDS = 0; c.main()"
    with subprocess.Popen([sys.executable, "-c", eager, "probe", *options(parameters)]) as process:
        while not store.search_runs([store.experiment_id], "tags.cutplane.checkpoint LIKE '%npz'"):
            assert process.poll() is None
            time.sleep(0.05)
        process.send_signal(stop)
    (stopped,) = store.search_runs([store.experiment_id])
    assert stopped.info.status == ("KILLED" if stop == signal.SIGTERM else "RUNNING")
    saved = Findings.load(store.download_artifacts(stopped.info.run_id, stopped.data.tags["cutplane.checkpoint"]))
    assert 0 < len(saved.points) < 600

    resumed, uninterrupted = cutplane.probe(**parameters), cutplane.probe(**parameters)
    assert resumed.run_id == stopped.info.run_id != uninterrupted.run_id
    assert d_star(resumed) == pytest.approx(d_star(uninterrupted), rel=1e-3)


def test_the_bundled_model_is_accurate_and_the_cap_is_reported(store):
    result = cutplane.probe(targets="sneaker", max_planes=4)
    assert result["clean_accuracy"] > 0.9
    assert result["targets"][0]["planes"] == 4
    assert "cap of 4 planes" in str(result)


def test_temperature_moves_d_star_but_not_the_top_class_dimension(store, files):
    cold, hot = (cutplane.probe(**files, **QUICK | {"planes": 30}, temperature=t)["targets"][0] for t in (1, 4))
    assert hot["d_star"]["75"]["value"] > 1.5 * cold["d_star"]["75"]["value"]
    assert hot["d_top"]["value"] == pytest.approx(cold["d_top"]["value"], rel=0.15)


def test_calibration_noise_starts_and_sparse_bases_run_under_the_papers_protocol(store, files):
    x, y = images()
    y[::5] = 0
    settings = {"protocol": "paper", "planes": 2, "steps": 20, "starts": "noise", "nonzeros": 1, "calibrate": True}
    result = cutplane.probe(model=files["model"], dataset=(x, y), targets=1, **settings)
    assert result["temperature"] > 1
    assert result["targets"][0]["dims"] == [1, 3, 5, 10, 15, 30, 50, 75, 100, 108]
    assert set(pd.read_csv(store.download_artifacts(result.run_id, "planes.csv")).start_row) == {-1}


def test_wrong_normalisation_is_flagged(store, files):
    assert "near chance" in cutplane.probe(**files, **QUICK, mean=50)["warnings"][0]


def test_a_keras_2_file_loads_with_its_published_accuracy(store, full_data):
    normalisation = {"mean": "0.4914,0.4822,0.4465", "std": "0.2470,0.2435,0.2616"}
    sources = {"model": full_data("cifar10-resnet32.h5"), "dataset": full_data("cifar-10-batches-bin")}
    result = cutplane.probe(**sources, **normalisation, targets="truck", planes=4)
    assert result["clean_accuracy"] == pytest.approx(0.92, abs=0.015)
    assert result["radius"] == pytest.approx(9.2, abs=0.2)
    assert d_star(result)[0] < 72


def test_a_lambda_layer_runs_only_when_trusted(store, files):
    layer = keras.layers.Lambda(lambda x: (open("ran", "w").close(), x)[1])  # noqa: PTH123
    keras.Sequential([keras.Input((6, 6, 3)), layer, network()]).save("code.keras")
    Path("ran").unlink()
    with pytest.raises(cutplane.InputError, match="--trust-model"):
        cutplane.probe(model="code.keras", dataset="data.npz", **QUICK)
    assert not Path("ran").exists()
    assert cutplane.probe(model="code.keras", dataset="data.npz", trust_model=True, **QUICK)["clean_accuracy"] == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model": "absent.keras"}, "There is no model"),
        ({"model": "data.npz"}, "not a .keras, .h5"),
        ({"model": "cut short.keras"}, "Cannot read the model"),
        ({"model": "0" * 32}, "not found"),
        ({"model": network(classes=4)}, "4 classes, but the data has 3"),
        ({"dataset": None}, r"\(6, 6, 3\).*\(28, 28, 1\)"),
        ({"targets": "fish"}, "no class 'fish'"),
        ({"dims": 109}, "at most 108"),
        ({"mean": "1,2"}, "2 values"),
        ({"protocol": "paper", "radius": 1}, "no effect"),
        ({"precision": "nan"}, "--precision"),
        ({"planes": 2.5}, "--planes"),
    ],
)
def test_bad_input_is_refused_before_a_run_starts(store, files, change, message):
    Path("cut short.keras").write_bytes(Path(files["model"]).read_bytes()[:3000])
    with pytest.raises(cutplane.InputError, match=message):
        cutplane.probe(**files | change)
    assert store.search_runs([store.experiment_id]) == []


def test_a_model_that_breaks_on_a_plane_fails_its_run(store):
    model = keras.Sequential([keras.Input((6, 6, 3)), keras.layers.Lambda(keras.ops.sqrt), network()])
    with pytest.raises(cutplane.InputError, match="NaN"):
        cutplane.probe(model=model, dataset=images(), **QUICK)
    assert [run.info.status for run in store.search_runs([store.experiment_id])] == ["FAILED"]
