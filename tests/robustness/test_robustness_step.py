from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cutplane
from cutplane.errors import InputError
from cutplane.specs import RobustnessSpec
from cutplane.specs.robustness import CORRUPTIONS
from cutplane.training.backend import keras
from cutplane.training.data.loading import load_dataset

QUICK = {"corruptions": "none", "pgd_steps": 0}


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CUTPLANE_CACHE", str(tmp_path / "cache"))


def test_the_bundled_model_gets_every_score_logged(store):
    result = cutplane.robustness(images=40)
    assert result["clean_accuracy"] > 0.8 > result["corruption_accuracy"]
    assert result["pgd_accuracy"] < result["noise_accuracy"]
    assert result["severity_accuracy"][0] > result["severity_accuracy"][2] > result["severity_accuracy"][4]
    assert "not comparable with published CIFAR-10-C" in str(result)

    run = store.get_run(result.run_id)
    names = ("clean_accuracy", "noise_accuracy", "corruption_accuracy", "pgd_accuracy", "calibration_error")
    assert [run.data.metrics[name] for name in names] == [result[name] for name in names]
    assert run.data.params["corruptions_used"] == "generated"
    assert [each.dataset.name for each in run.inputs.dataset_inputs] == ["fashion-sample"]
    assert {"corruptions.png", "noise.png"} <= {file.path for file in store.list_artifacts(result.run_id)}
    table = pd.read_csv(store.download_artifacts(result.run_id, "corruptions.csv", "."))
    assert (len(table), table.accuracy.mean()) == (75, pytest.approx(result["corruption_accuracy"]))


def brightest_channel(shape):
    return keras.Sequential([keras.Input(shape), keras.layers.GlobalAveragePooling2D(), keras.layers.Rescaling(9.0)])


def test_official_files_on_the_host_are_preferred_and_scored_exactly(store, monkeypatch):
    names = ["airplane", "automobile", *"cdefghij"]
    model = keras.Sequential([brightest_channel((32, 32, 3)), keras.layers.Dense(10, use_bias=False)])
    model.set_weights([np.eye(3, 10)])
    labels = np.arange(10) % 3
    images = np.broadcast_to(255 * np.eye(3, dtype=np.uint8)[labels][:, None, None], (10, 32, 32, 3))
    folder = Path("data", "CIFAR-10-C").absolute()
    folder.mkdir(parents=True)
    monkeypatch.setenv("CUTPLANE_DATA", str(folder.parent))
    # Severity s turns s images into the next class.
    is_spoilt = (np.arange(10) < np.arange(1, 6)[:, None])[..., None, None, None]
    np.save(folder / "labels.npy", np.tile(labels, 5))
    for name in CORRUPTIONS:
        np.save(folder / name, np.concatenate(np.where(is_spoilt, np.roll(images, 1, axis=-1), images)))

    result = cutplane.robustness(model=model, dataset={"x": images, "y": labels, "class_names": names}, pgd_steps=0)
    assert (result["clean_accuracy"], result["corruption_source"]) == (1, "CIFAR-10-C")
    assert result["severity_accuracy"] == pytest.approx([0.9, 0.8, 0.7, 0.6, 0.5])
    assert "not comparable" not in str(result)


def test_a_model_is_not_scored_on_the_images_it_was_trained_on(store):
    sample = load_dataset().train
    np.savez("data.npz", x=sample.samples[:200], y=sample.labels[:200])
    trained = cutplane.train(dataset="data.npz", width=0.25, epochs=4, batch_size=20)
    result = cutplane.robustness(model=trained.run_id, **QUICK)
    assert (result["images"], result["clean_accuracy"]) == (200 - trained["train_images"], trained["test_accuracy"])
    assert store.get_run(result.run_id).data.params["train.epochs"] == "4"


def test_data_that_cannot_be_corrupted_gets_the_other_scores(store):
    images = np.random.default_rng(0).random((30, 5, 5, 4), np.float32)
    settings = {"model": brightest_channel((5, 5, 4)), "dataset": (images, images.mean(axis=(1, 2)).argmax(axis=1))}
    result = cutplane.robustness(**settings, pgd_norm="l2", pgd_epsilon=10)
    assert (result["clean_accuracy"], result["corruption_accuracy"], result["pgd_accuracy"]) == (1, None, 0)
    for changes, message in (
        ({"corruptions": "fog"}, "grey or RGB"),
        ({"corruption_source": "official"}, "only for CIFAR"),
        ({"corruption_source": "offical"}, "Give `official`, `generated`"),
        ({"dataset": images}, "no labels"),
    ):
        with pytest.raises(InputError, match=message):
            cutplane.robustness(**settings | changes)
    assert len(store.search_runs([store.experiment_id])) == 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"corruptions": "fog,rain"}, "no corruption 'rain'"),
        ({"corruptions": "none", "corruption_source": "generated"}, "no effect"),
        ({"pgd_steps": 0, "pgd_epsilon": "4/255"}, "no effect"),
        ({"noise_std": 0}, "--noise-std"),
    ],
)
def test_contradictions_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        RobustnessSpec(**settings)


def test_a_published_resnet_keeps_its_accuracy_and_loses_it_with_severity(store, full_data):
    result = cutplane.robustness(
        model=full_data("cifar10-resnet32.h5"),
        dataset=full_data("cifar-10-batches-bin"),
        mean="0.4914,0.4822,0.4465",
        std="0.2470,0.2435,0.2616",
        images=300,
        corruptions="contrast,pixelate",
        noise_sweep=0.05,
        pgd_steps=3,
    )
    assert result["clean_accuracy"] == pytest.approx(0.92, abs=0.04)
    assert (np.diff(result["severity_accuracy"]) < 0).all()
    assert result["pgd_accuracy"] < 0.1
