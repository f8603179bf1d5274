"""timm and Transformers models, saved to folders by their own libraries, are read as those libraries read them."""

import subprocess
import sys
import textwrap

import numpy as np
import pytest
from PIL import Image
from scipy.special import log_softmax
from skimage import data

import cutplane
from cutplane.errors import InputError
from cutplane.specs import ProbeSpec
from cutplane.specs.hub import hub_name
from cutplane.steps.inputs import load_subject

torch, timm, transformers = (
    pytest.importorskip(name, reason="needs the `torch` extra") for name in ("torch", "timm", "transformers")
)
PHOTOS = {"n01443537": data.chelsea(), "n07920052": data.coffee()}
SMALL = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}


@pytest.fixture
def photos(store, tmp_path):
    for synset, pixels in PHOTOS.items():
        (tmp_path / "val" / synset).mkdir(parents=True)
        Image.fromarray(pixels).save(tmp_path / "val" / synset / "photo.png")
    return "val"


def saved_timm(folder, **settings):
    torch.manual_seed(0)
    module = timm.create_model("test_resnet.r160_in1k", **settings).eval()
    timm.models._hub.save_for_hf(module, folder, safe_serialization=True)
    return module


def assert_predicts(subject, logits):
    expected = log_softmax(logits.detach().numpy(), axis=1)[subject.pool.rows]
    np.testing.assert_allclose(subject.log_probs, expected, atol=0.02 * np.ptp(expected))


def test_a_timm_model_brings_its_preprocessing_and_imagenets_classes(photos):
    module = saved_timm("timm")
    subject = load_subject(ProbeSpec(model="timm", dataset=photos))
    transform = timm.data.create_transform(**timm.data.resolve_data_config(model=module))
    assert_predicts(subject, module(torch.stack([transform(Image.fromarray(photo)) for photo in PHOTOS.values()])))
    assert [subject.dataset.class_names[label] for label in sorted(subject.pool.labels)] == ["goldfish", "espresso"]


@pytest.mark.parametrize(
    "processor",
    [
        lambda: transformers.ViTImageProcessor(size={"height": 32, "width": 32}, image_mean=[0.1, 0.5, 0.9]),
        lambda: transformers.ConvNextImageProcessor(size={"shortest_edge": 32}, crop_pct=0.8),
        lambda: transformers.MobileViTImageProcessor(size={"shortest_edge": 40}, crop_size=32),
    ],
    ids=["squashed", "cropped", "blue first"],
)
def test_a_transformers_model_brings_its_preprocessing(photos, processor):
    torch.manual_seed(0)
    labels = {0: "other", 1: "n07920052", 2: "n01443537"}
    settings = transformers.ViTConfig(image_size=32, patch_size=8, id2label=labels, initializer_range=0.3, **SMALL)
    module = transformers.ViTForImageClassification(settings).eval()
    for part in (module, processor()):
        part.save_pretrained("vit")
    subject = load_subject(ProbeSpec(model="vit", dataset=photos))
    pixels = processor()([*map(Image.fromarray, PHOTOS.values())], return_tensors="pt")["pixel_values"]
    assert_predicts(subject, module(pixels).logits)
    assert list(subject.dataset.held_out.labels) == [2, 1]


def test_a_model_without_a_head_has_layers_but_no_d_star(store):
    transformers.ViTModel(transformers.ViTConfig(image_size=32, patch_size=8, **SMALL)).save_pretrained("vit")
    transformers.ViTImageProcessor(size={"height": 32, "width": 32}).save_pretrained("vit")
    saved_timm("timm", num_classes=0)
    for folder in ("vit", "timm"):
        with pytest.raises(InputError, match="no classification head"):
            cutplane.probe(model=folder)
    assert cutplane.intrinsic(model="vit", layers="layernorm", k=5)["by_layer"][-1]["width"] == 17 * 16


def test_many_classes_are_sampled_and_tensorflow_is_never_loaded(store):
    saved_timm("timm")
    script = """
        import sys, cutplane
        result = cutplane.probe(model="timm", planes=2, dims=[4], steps=2)
        print(len(result["targets"]), result["starts"], {"keras", "tensorflow"} & set(sys.modules), *result["warnings"])
    """
    said = subprocess.check_output([sys.executable, "-c", textwrap.dedent(script)], text=True)
    assert said.startswith("10 photo-crops set() The targets are a sample of 10 of the 1000 classes")


def test_a_mistyped_path_is_not_sent_to_the_hub(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "runs").mkdir()
    assert [hub_name(text) for text in ("runs/best", "out/m.keras", "a/b/c", "./a", "models:/m-1")] == [None] * 5
    assert [hub_name(text) for text in ("timm/resnet18.a1_in1k", "hf:runs/best")] == [
        "timm/resnet18.a1_in1k",
        "runs/best",
    ]
