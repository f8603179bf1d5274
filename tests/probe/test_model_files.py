"""A damaged or mistaken model file gives a message that names it."""

import shutil
from pathlib import Path

import pytest
from toy_models import network

from cutplane.errors import InputError
from cutplane.steps.inputs import load_models

DAMAGES = {
    "empty": lambda _: b"",
    "cut short": lambda whole: whole[: len(whole) // 2],
    "a web page": lambda _: b"<html>",
}


def keras_file(name):
    network().save(name)
    return name, name


def saved_model(inner):
    network().export("saved", verbose=False)
    return "saved", f"saved/{inner}"


def torch_file(name):
    torch = pytest.importorskip("torch", reason="needs the `torch` extra")
    module = torch.nn.Linear(3, 2)
    if name.endswith("2"):
        torch.export.save(torch.export.export(module, (torch.zeros(2, 3),)), name)
    else:
        torch.save(module, name)
    return name, name


def timm_folder(inner):
    timm = pytest.importorskip("timm", reason="needs the `torch` extra")
    timm.models._hub.save_for_hf(timm.create_model("test_resnet"), "timm", safe_serialization=True)
    return "timm", f"timm/{inner}"


@pytest.mark.parametrize(
    ("write", "name"),
    [
        (keras_file, "m.keras"),
        (keras_file, "m.h5"),
        (saved_model, "saved_model.pb"),
        (saved_model, "variables/variables.data-00000-of-00001"),
        (torch_file, "m.pt"),
        (torch_file, "m.pt2"),
        (timm_folder, "config.json"),
        (timm_folder, "model.safetensors"),
    ],
)
def test_a_damaged_file_is_named(store, write, name):
    source, file = write(name)
    assert len(load_models((source,), trusted=True)[0]) == 1
    whole = Path(file).read_bytes()
    for damage in DAMAGES.values():
        Path(file).write_bytes(damage(whole))
        with pytest.raises(InputError, match=f"Cannot read .*{source}"):
            load_models((source,), trusted=True)


def test_a_file_of_another_kind_gets_the_list_of_kinds(store):
    shutil.copy(keras_file("m.keras")[0], "m.onnx")
    with pytest.raises(InputError, match=r"not a \.keras"):
        load_models(("m.onnx",), trusted=True)
