"""The same data, however it is saved and named, gives each entry point the same result or the same clear error."""

import csv
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from toy_models import images, network

import cutplane

AWKWARD = 'it\'s "a" <script> $(touch owned) `x`'
NAMES = np.array(["=1+1", "b <script>$(touch owned)", "c $x^$ 'é'"])
PIXELS = (images(90)[0] * 255).round().astype(np.uint8)
LABELS = images(90)[1]
PLANES = {"targets": "0", "planes": 3, "steps": 4, "dims": "2,16,64", "radius": 2}


def run(name, dataset):
    """The numbers that must not depend on how the data was saved."""
    if name == "intrinsic":
        result = cutplane.intrinsic(dataset=dataset, k=5, breakdowns="class")
        return result, [entry["value"] for entry in result["estimates"] + result["by_class"]]
    if name == "train":
        result = cutplane.train(dataset=dataset, epochs=0, width=0.1)
        return result, [result["train_loss"]]
    if name == "robustness":
        result = cutplane.robustness(model=network(), dataset=dataset, corruptions="none", pgd_steps=0)
        return result, [result["clean_accuracy"], result["noise_accuracy"]]
    if name == "section":
        result = cutplane.section(model=network(), dataset=dataset, resolution=9)
        return result, [entry["share"] for entry in result["shares"]]
    if name == "probe":
        result = cutplane.probe(model=network(), dataset=dataset, **PLANES)
        return result, result["targets"][0]["mean_score"]
    result = cutplane.compare(model=network(), other_model=network(seed=1), dataset=dataset, **PLANES)
    return result, [result["targets"][0]["standard_error"], result["models"]["b"]["clean_accuracy"]]


ENTRY_POINTS = ["intrinsic", "train", "robustness", "section", "probe", "compare"]


@pytest.mark.parametrize("name", ENTRY_POINTS)
def test_sorted_channels_first_floats_with_awkward_names_give_the_clean_result(store, name):
    order, path = np.argsort(LABELS), f"={AWKWARD}.npz"
    np.savez(path, x=PIXELS[order].transpose(0, 3, 1, 2).astype(float), y=NAMES[LABELS[order]])
    result, numbers = run(name, path)
    assert numbers == pytest.approx(run(name, (PIXELS, LABELS + 1))[1], rel=1e-3)
    for table in Path(store.download_artifacts(result.run_id, "")).glob("*.csv"):
        assert not any(cell.startswith("=") for row in csv.reader(table.read_text().splitlines()) for cell in row)


def with_nan():
    values = PIXELS / 255
    values[[17, 40], 2] = np.nan
    return values, LABELS


def empty_file():
    Path("x.npz").touch()
    return "x.npz"


def corrupt_folder():
    for row, (image, label) in enumerate(zip(PIXELS, LABELS, strict=True)):
        Path("photos", str(label)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(path := Path("photos", str(label), f"{row}.PNG"))
    path.write_bytes(path.read_bytes()[:80])
    return "photos"


@pytest.mark.parametrize("name", ENTRY_POINTS)
def test_bad_data_is_named_and_leaves_no_run_open(store, name):
    for make, message in {with_nan: "Row 17 ", empty_file: "at least", corrupt_folder: r"89\.PNG"}.items():
        with pytest.raises(cutplane.InputError, match=message):
            run(name, make())
    assert not store.search_runs([store.experiment_id], "attributes.status != 'FAILED'")


def test_paths_and_columns_stay_text_through_mlflow_run_in_an_ascii_locale(store, request):
    rows = [[*pixels.ravel()[:9], name, "same"] for pixels, name in zip(PIXELS, NAMES[LABELS], strict=True)]
    with Path(f"{AWKWARD}.csv").open("w", encoding="utf-8") as file:
        csv.writer(file).writerows([[*"abcdefghi", AWKWARD, "other"], *rows])
    command = ["mlflow", "run", request.config.rootpath, "-e", "intrinsic", "--env-manager", "local"]
    command += ["--run-name", AWKWARD, "-P", f"dataset={AWKWARD}.csv", "-P", f"label_column={AWKWARD}", "-P", "k=5"]
    subprocess.run(command, env=os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0"}, check=True)
    (found,) = store.search_runs([store.experiment_id])
    assert (found.info.run_name, found.info.status, found.data.metrics["samples"]) == (AWKWARD, "FINISHED", 90)
    assert "'=1+1" in Path(store.download_artifacts(found.info.run_id, "by_class.csv")).read_text(encoding="utf-8")
    assert not Path("owned").exists()
    assert not (request.config.rootpath / "owned").exists()
