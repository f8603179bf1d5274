from pathlib import Path

import mlflow
import numpy as np
import pytest
from PIL import Image

import cutplane
from cutplane.errors import InputError
from cutplane.specs import ProbeSpec
from cutplane.steps.inputs import load_subject
from cutplane.training.data.fingerprint import fingerprint
from cutplane.training.data.loading import load_dataset

SMALL = {"width": 0.25, "train_size": 200, "batch_size": 20}


def test_a_run_records_its_settings_data_curves_and_models(store):
    result = cutplane.train(epochs=3, snapshots=[0, 2], **SMALL)
    run, data = store.get_run(result.run_id), load_dataset()
    assert run.info.status == "FINISHED"
    assert {"architecture": "simple-cnn", "learning_rate": "0.003", "epochs": "3"}.items() <= run.data.params.items()
    inputs = {each.tags[0].value: each.dataset.digest for each in run.inputs.dataset_inputs}
    assert inputs == {"training": fingerprint(data.train), "testing": fingerprint(data.test)}
    for name in ("train_loss", "train_accuracy", "test_loss", "test_accuracy", "learning_rate"):
        assert [point.step for point in store.get_metric_history(result.run_id, f"epoch/{name}")] == [1, 2, 3]
    assert {file.path for file in store.list_artifacts(result.run_id)} == {"curves.png", "result.json"}

    # The run id is all that a probe needs.
    final, untrained = (load_subject(ProbeSpec(model=result.run_id + epoch)) for epoch in ("", "@0"))
    assert final.dataset.class_names == data.class_names
    assert final.accuracy == pytest.approx(result["test_accuracy"], abs=0.002)
    assert untrained.accuracy < 0.25 < 0.4 < final.accuracy
    assert untrained.origins[0].params["model_epoch"] == "0"
    assert untrained.origins[0].metrics["test_accuracy"] == pytest.approx(untrained.accuracy, abs=0.002)
    with pytest.raises(InputError, match="epochs 0, 2, 3"):
        load_subject(ProbeSpec(model=f"{result.run_id}@1"))

    # MLflow's own loader takes the model, and the model takes pixels in [0, 1].
    folder = mlflow.artifacts.download_artifacts(result["model_uri"], dst_path="downloaded")
    logits = mlflow.pyfunc.load_model(folder).predict(data.test.pixels(slice(None)))
    assert (logits.argmax(axis=1) == data.test.labels).mean() == pytest.approx(result["test_accuracy"], abs=0.002)


def test_random_labels_are_fitted_and_teach_nothing(store):
    result = cutplane.train(
        width=0.5, train_size=40, batch_size=10, random_labels=True, until_fitted=True, epochs=80, snapshots=79
    )
    assert (result["train_accuracy"], result["fitted"]) == (1, True)
    assert result["epochs_trained"] < 79
    assert result["test_accuracy"] < 0.25
    assert "no snapshots of epochs [79]" in str(result)


def test_running_out_of_epochs_before_the_fit_is_reported(store):
    result = cutplane.train(until_fitted=True, epochs=0, **SMALL)
    assert not result["fitted"]
    assert "Raise --epochs" in result["warnings"][0]


def test_a_diverged_run_fails_with_the_reason(store):
    with pytest.raises(InputError, match="diverged in epoch 1"):
        cutplane.train(learning_rate=1e6, **SMALL)
    (run,) = store.search_runs([store.experiment_id])
    assert run.info.status == "FAILED"
    assert "diverged in epoch 1" in run.data.tags["cutplane.error"]
    with pytest.raises(InputError, match="logged no model"):
        load_subject(ProbeSpec(model=run.info.run_id))


def write_image_folder(root, test_images):
    for split, count in (("train", 8), ("test", test_images)):
        for name, colour in (("<b>red $(x)", "red"), ("=blue 'x'", "blue")):
            (root / split / name).mkdir(parents=True)
            for index in range(count):
                Image.new("RGB", (20 + index % 3, 20), colour).save(root / split / name / f"{index}.png")
    return root


def test_an_image_folder_trains_and_its_class_names_stay_text(store):
    folder = write_image_folder(Path("my images"), 2)
    result = cutplane.train(dataset=folder, image_size=8, width=0.25, batch_size=4, epochs=4)
    subject = load_subject(ProbeSpec(model=result["model_uri"]))
    assert subject.dataset.class_names == ("<b>red $(x)", "=blue 'x'")
    assert (subject.classifier.input_shape, subject.accuracy) == ((8, 8, 3), 1)


def test_a_damaged_test_image_is_found_before_training(store):
    damaged = write_image_folder(Path("images"), 5) / "test" / "=blue 'x'" / "4.png"
    Image.fromarray(np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype=np.uint8)).save(damaged, "JPEG")
    damaged.write_bytes(damaged.read_bytes()[:-500])
    with pytest.raises(InputError, match=r"4\.png"):
        cutplane.train(dataset="images")
    assert not store.search_runs([store.experiment_id])


def test_the_jax_backend_trains_a_model_that_this_one_loads(cli):
    pytest.importorskip("jax")
    options = "--architecture resnet-8 --width 0.25 --train-size 400 --batch-size 20 --epochs 3 --json"
    done = cli("train", *options.split(), KERAS_BACKEND="jax")
    assert done.returncode == 0, done.stderr
    accuracy = load_subject(ProbeSpec(model=done.document["run_id"])).accuracy
    assert accuracy == pytest.approx(done.document["test_accuracy"], abs=0.003)
    assert accuracy > 0.3
