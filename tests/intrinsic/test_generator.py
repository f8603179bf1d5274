import numpy as np
import pytest

from cutplane.errors import InputError
from cutplane.geometry.dimension.measure import dimension
from cutplane.training.backend import keras
from cutplane.training.generator import BUNDLED_GENERATOR, Generator

layers = keras.layers


@pytest.fixture(scope="module")
def bundled():
    return Generator(keras.models.load_model(BUNDLED_GENERATOR))


@pytest.mark.parametrize("label", [0, 1])
def test_every_latent_input_of_the_bundled_generator_moves_the_image(bundled, label):
    steps = 0.05 * np.eye(bundled.latent_size, dtype=np.float32)
    classes = np.full(len(steps), label)
    jacobian = (bundled(steps, classes) - bundled(-steps, classes)).reshape(len(steps), -1)
    strengths = np.linalg.svd(jacobian, compute_uv=False)
    assert len(strengths) >= 64
    assert strengths[-1] > 0.005 * strengths[0]


def test_generated_images_have_the_free_dimension_and_two_classes(bundled):
    split = bundled.dataset(4, 2000).train
    assert dimension(split.samples).fit.value == pytest.approx(4, rel=0.1)
    images = split.pixels(slice(None)).reshape(2000, -1)
    means = np.array([images[split.labels == label].mean(axis=0) for label in (0, 1)])
    nearer = np.linalg.norm(images[:, None] - means, axis=2).argmin(axis=1)
    assert (nearer == split.labels).mean() > 0.6
    np.testing.assert_array_equal(bundled.dataset(4, 50, 3).train.samples, bundled.dataset(4, 50, 3).train.samples)


def plain():
    return keras.Sequential([keras.Input((1, 1, 12)), layers.Conv2DTranspose(3, 6, activation="tanh")])


def conditional(arrange):
    latent, label = keras.Input((12,), name="z"), keras.Input((1,), dtype="int32", name="y")
    joined = layers.Concatenate()([latent, layers.Flatten()(layers.Embedding(10, 4)(label))])
    return keras.Model(arrange(latent, label), layers.Reshape((6, 6))(layers.Dense(36)(joined)))


@pytest.mark.parametrize(
    "build",
    [plain, lambda: conditional(lambda z, y: [y, z]), lambda: conditional(lambda z, y: {"z": z, "y": y})],
    ids=["plain", "class first", "dictionary"],
)
def test_any_keras_generator(build):
    keras.utils.set_random_seed(0)
    generator = Generator(build())
    assert generator.latent_size == 12
    assert dimension(generator.dataset(3, 1500).train.samples, "twonn").fit.value == pytest.approx(3, rel=0.12)


def test_unusable_generators_are_explained():
    with pytest.raises(InputError, match="12 latent inputs"):
        Generator(plain()).check(13)
    with pytest.raises(InputError, match="fixed shape"):
        Generator(keras.Sequential([layers.Dense(4)]))
    latent = keras.Input((4,))
    with pytest.raises(InputError, match="noise of its own"):
        Generator(keras.Model(latent, Noise()(latent))).check(2)


class Noise(layers.GaussianNoise):
    def __init__(self):
        super().__init__(1.0)

    def call(self, inputs):
        return super().call(inputs, training=True)
