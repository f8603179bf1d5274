import os
import subprocess
import sys

import numpy as np
import pytest

from cutplane.errors import InputError
from cutplane.specs.architecture import Architecture
from cutplane.training.architectures.blueprint import Blueprint
from cutplane.training.backend import ops

CIFAR, IMAGENET = ((32, 32, 3), 10), ((224, 224, 3), 1000)


def parameters(name, data=CIFAR, width=None):
    model = Blueprint(Architecture.parse(name, width), *data).portable()
    return sum(int(np.prod(weight.shape)) for weight in model.trainable_weights)


@pytest.mark.parametrize(
    ("name", "data", "millions", "digits"),
    [
        # He et al. (2015).
        ("resnet-20", CIFAR, 0.27, 2),
        ("resnet-32", CIFAR, 0.46, 2),
        ("resnet-56", CIFAR, 0.85, 2),
        # Zagoruyko and Komodakis (2016).
        ("wrn-40-2", CIFAR, 2.2, 1),
        ("wrn-16-8", CIFAR, 11.0, 1),
        ("wrn-28-10", CIFAR, 36.5, 1),
        ("wrn-28-12", CIFAR, 52.5, 1),
        # As torchvision and timm count ResNet-18 and ViT-Tiny.
        ("resnet-18", IMAGENET, 11.689512, 6),
        ("vit-12", IMAGENET, 5.72, 2),
    ],
)
def test_parameter_counts_are_the_published_ones(name, data, millions, digits):
    assert round(parameters(name, data) / 1e6, digits) == millions


@pytest.mark.parametrize("width", [0.5, 1, 2])
def test_simple_cnn_has_the_papers_channels_times_its_width(width):
    channels = [3, *(int(width * nominal) for nominal in (32, 64, 64, 128))]
    convolutions = sum((9 * channels[i] + 1) * channels[i + 1] for i in range(4))
    assert parameters("simple-cnn", width=width) == convolutions + (2 * 2 * channels[-1] + 1) * 10


@pytest.mark.parametrize("name", ["simple-cnn", "resnet-8", "resnet-18", "wrn-10", "vit-1"])
@pytest.mark.parametrize("shape", [(1, 1, 1), (13, 30, 4)])
def test_any_image_shape_gives_the_same_logits_in_both_forms(name, shape):
    blueprint = Blueprint(Architecture.parse(name, 0.1), shape, 3, (0.5,) * shape[2], (0.2,) * shape[2])
    trainable, portable = blueprint.trainable(mixed_precision=False), blueprint.portable()
    portable.set_weights(trainable.get_weights())
    pixels = np.random.default_rng(0).random((4, *shape), np.float32)
    logits = ops.convert_to_numpy(portable(pixels))
    assert logits.shape == (4, 3)
    np.testing.assert_allclose(ops.convert_to_numpy(trainable(pixels)), logits, atol=1e-5)
    assert all(type(layer).__module__.startswith("keras") for layer in portable.layers)


def test_fused_batch_normalisation_trains_as_keras_own_does():
    blueprint = Blueprint(Architecture.parse("resnet-8", 0.25), (8, 8, 3), 3)
    fused, plain = blueprint.trainable(mixed_precision=False), blueprint.portable()
    plain.set_weights(fused.get_weights())
    pixels = np.random.default_rng(0).random((4, 8, 8, 3), np.float32)
    np.testing.assert_allclose(*(ops.convert_to_numpy(m(pixels, training=True)) for m in (fused, plain)), atol=1e-4)
    for ours, theirs in zip(fused.get_weights(), plain.get_weights(), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)


def test_the_model_standardises_its_own_input():
    model = Blueprint(Architecture.parse("simple-cnn"), (1, 1, 2), 2, (0.5, 0.25), (0.5, 0.125)).portable()
    standard = model.get_layer("standardise")(np.ones((1, 1, 1, 2), np.float32))
    assert ops.convert_to_numpy(standard).ravel().tolist() == [1, 6]


@pytest.mark.parametrize(
    ("name", "parsed"),
    [
        ("ResNet20", ("resnet", 20, 1)),
        ("WRN-28-10", ("wrn", 28, 10)),
        ("SimpleCNN", ("simple-cnn", 4, 1)),
        ("vit", ("vit", 6, 1)),
    ],
)
def test_names_may_be_spelled_as_in_papers(name, parsed):
    assert Architecture.parse(name) == Architecture(*parsed)


@pytest.mark.parametrize(
    ("name", "width", "message"),
    [
        ("vgg", None, "There is no"),
        ("resnet-21", None, "6n\\+2"),
        ("wrn-28-0", None, "There is no"),
        ("wrn-28-2", 4, "contradicts"),
        ("wrn-28-1000", None, "past the limit"),
        ("resnet-6002", None, "past the limit"),
    ],
)
def test_impossible_networks_are_refused(name, width, message):
    with pytest.raises(InputError, match=message):
        Architecture.parse(name, width)


NARROW_GRADIENT = """
import numpy as np
from cutplane.training.architectures.parts import Parts
from cutplane.training.backend import descent, keras, ops

image = keras.Input((2, 1, 16))
model = keras.Model(image, Parts(1, "mixed_bfloat16", None).convolve(image, 32, stride=2))
(before,), optimizer = model.get_weights(), keras.optimizers.SGD(1.0)
optimizer.build(model.trainable_variables)
descent(model, optimizer, lambda y, _: (ops.sum(y), 0), [0])([(np.ones((8, 2, 1, 16), "float32"), 0)])
gradient = np.zeros_like(before)
gradient[:2, 1] = 8
np.testing.assert_allclose(before - model.get_weights()[0], gradient, atol=1e-5)
"""


def test_mixed_precision_gives_the_exact_gradient_on_a_map_narrower_than_the_kernel():
    # glibc then fills new memory with rubbish, so that a value left unwritten shows.
    subprocess.run([sys.executable, "-c", NARROW_GRADIENT], env=os.environ | {"MALLOC_PERTURB_": "165"}, check=True)
