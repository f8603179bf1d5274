import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageEnhance, ImageOps

from cutplane.training import autoaugment
from cutplane.training.augmentation import Augmentation, cut_out, shift
from cutplane.training.data.loading import load_dataset

NAMES = ("none", "shift", "flip-shift", "autoaugment", "noise")
GREY = (128, 128, 128)


def enhancer(kind):
    return lambda image, level: kind(image).enhance(0.1 + 1.8 * level / 10)


def affine(coefficients):
    return lambda image, level: image.transform(image.size, Image.AFFINE, coefficients(level), fillcolor=GREY)


# What the policy's levels mean, in the Pillow operations that it was found with.
PILLOW = {
    "invert": lambda image, level: ImageOps.invert(image),
    "autocontrast": lambda image, level: ImageOps.autocontrast(image),
    "equalize": lambda image, level: ImageOps.equalize(image),
    "solarize": lambda image, level: ImageOps.solarize(image, 256 - int(25.6 * level)),
    "posterize": lambda image, level: ImageOps.posterize(image, 4 - int(0.4 * level)),
    "colour": enhancer(ImageEnhance.Color),
    "contrast": enhancer(ImageEnhance.Contrast),
    "brightness": enhancer(ImageEnhance.Brightness),
    "sharpness": enhancer(ImageEnhance.Sharpness),
    "rotate": lambda image, level: image.rotate(3 * level, fillcolor=GREY),
    "shear_y": affine(lambda level: (1, 0, 0, 0.03 * level, 1, 0)),
    "translate_x": affine(lambda level: (1, 0, level, 0, 1, 0)),
    "translate_y": affine(lambda level: (1, 0, 0, 0, 1, level)),
}


@pytest.fixture(scope="module")
def photographs():
    grey = np.pad(load_dataset().train.samples[:24, :, :, 0], ((0, 0), (2, 2), (2, 2)))
    return grey.reshape(8, 3, 32, 32).transpose(0, 2, 3, 1) // 4 * 3 + 20


@pytest.mark.parametrize(("name", "level"), sorted({(n, level) for row in autoaugment.POLICY for n, _, level in row}))
def test_each_operation_of_the_policy_matches_pillow(name, level, photographs, monkeypatch):
    monkeypatch.setattr(autoaugment, "POLICY", [((name, 1, level), ("invert", 0, 0))])
    ours = photographs / np.float32(255)
    autoaugment.apply_policy(ours, np.random.default_rng(0), np.float32(GREY) / 255)
    for image, changed in zip(photographs, ours * 255, strict=True):
        signed = (level, -level) if name in autoaugment.WARPS else (level,)
        differences = [abs(changed - np.asarray(PILLOW[name](Image.fromarray(image), each))) for each in signed]
        # Pillow rounds between its steps, and a warp may land on the border of two pixels.
        assert min((difference > 1.6).mean() for difference in differences) <= 0.01 * (name in ("rotate", "shear_y"))


def test_the_policy_applies_an_operation_with_its_probability(monkeypatch):
    monkeypatch.setattr(autoaugment, "POLICY", [(("invert", 0.4, 0), ("invert", 0, 0)), (("invert", 0, 0),) * 2])
    images = np.zeros((5000, 1, 1, 1), np.float32)
    autoaugment.apply_policy(images, np.random.default_rng(0), np.zeros(1, np.float32))
    assert images.mean() == pytest.approx(0.2, abs=0.02)


@pytest.mark.parametrize("flip", [False, True])
def test_shifts_are_exactly_the_crops_of_the_padded_image(flip):
    image = np.arange(200, dtype=np.float32).reshape(10, 20, 1)
    padded = np.pad(image, ((1, 1), (2, 2), (0, 0)), "edge")
    crops = [padded[top : top + 10, left : left + 20] for top in range(3) for left in range(5)]
    crops += [crop[:, ::-1] for crop in crops] if flip else []
    shifted = shift(np.tile(image, (500, 1, 1, 1)), np.random.default_rng(0), 0.1, flip=flip)
    assert {each.tobytes() for each in shifted} == {crop.tobytes() for crop in crops}


def test_cutout_blanks_16_by_16_pixels_less_what_lies_outside():
    images = np.zeros((200, 32, 32, 1), np.float32)
    cut_out(images, np.random.default_rng(0), np.ones(1, np.float32))
    areas = images.sum(axis=(1, 2, 3))
    assert 64 <= areas.min() < areas.max() == 256


def test_noise_has_the_asked_deviation():
    noisy = Augmentation("noise", (0.5,), 0.07)(np.full((50, 32, 32, 1), 0.5, np.float32), np.random.default_rng(0))
    assert noisy.std() == pytest.approx(0.07, rel=0.02)


@given(st.sampled_from(NAMES), st.integers(1, 12), st.integers(1, 12), st.integers(1, 4), st.integers(0, 99))
def test_any_batch_keeps_its_shape_type_and_range_and_follows_the_seed(name, height, width, channels, seed):
    images = np.random.default_rng(seed).random((64, height, width, channels), np.float32)
    augment = Augmentation(name, (0.5,) * channels, 0.3)
    first, second = (augment(images.copy(), np.random.default_rng(seed)) for _ in range(2))
    assert (first.shape, first.dtype) == (images.shape, np.float32)
    assert 0 <= first.min() <= first.max() <= 1
    np.testing.assert_array_equal(first, second)
