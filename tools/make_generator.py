"""Train the bundled generator on all of Fashion-MNIST: `python tools/make_generator.py IDX_FOLDER`.

It is the decoder of an autoencoder, behind a Gaussian fitted to each class's codes. A variational autoencoder
would switch off the latent inputs it does not need, and then freeing d of them would not give dimension d.
"""

import sys

import numpy as np
from scipy.linalg import sqrtm

from cutplane.training.backend import keras
from cutplane.training.data.loading import load_dataset
from cutplane.training.generator import BUNDLED_GENERATOR

# Pullovers and coats look alike, so telling them apart takes some learning.
CLASSES = (2, 4)
LATENT = 64
EPOCHS = 20
# Noise on the code makes the decoder smooth between the codes of real images.
CODE_NOISE = 0.2

layers = keras.layers


def autoencoder_halves() -> tuple[keras.Model, keras.Model]:
    encoder = [
        keras.Input((28, 28, 1)),
        layers.Conv2D(16, 4, 2, "same", activation="silu"),
        layers.Conv2D(32, 4, 2, "same", activation="silu"),
        layers.Flatten(),
        layers.Dense(LATENT),
        layers.BatchNormalization(momentum=0.9, center=False, scale=False),
    ]
    decoder = [
        keras.Input((LATENT,)),
        layers.Dense(7 * 7 * 32, activation="silu"),
        layers.Reshape((7, 7, 32)),
        layers.Conv2DTranspose(16, 4, 2, "same", activation="silu"),
        layers.Conv2DTranspose(1, 4, 2, "same", activation="sigmoid"),
    ]
    return keras.Sequential(encoder), keras.Sequential(decoder, name="decoder")


def behind_gaussians(decoder: keras.Model, codes: list[np.ndarray]) -> keras.Model:
    latent, one_hot = keras.Input((LATENT,), name="latent"), keras.Input((len(codes),), name="one_hot_class")
    to_codes = layers.Dense(len(codes) * LATENT)
    chosen = layers.Dot(axes=1)([layers.Reshape((len(codes), LATENT))(to_codes(latent)), one_hot])
    # The symmetric root shares the variance out among the latent inputs, so none is much weaker than the rest.
    roots = [sqrtm(np.cov(own.T)).real for own in codes]
    to_codes.set_weights([np.hstack(roots), np.concatenate([own.mean(axis=0) for own in codes])])
    return keras.Model([latent, one_hot], decoder(chosen), name="pullover_or_coat")


if __name__ == "__main__":
    keras.utils.set_random_seed(0)
    split = load_dataset(sys.argv[1]).train
    by_class = [split.pixels(np.flatnonzero(split.labels == label)) for label in CLASSES]
    images = np.concatenate(by_class)
    encoder, decoder = autoencoder_halves()
    whole = keras.Sequential([encoder, layers.GaussianNoise(CODE_NOISE), decoder])
    schedule = keras.optimizers.schedules.CosineDecay(2e-3, EPOCHS * len(images) // 64)
    whole.compile(keras.optimizers.Adam(schedule), "binary_crossentropy")
    whole.fit(images, images, batch_size=64, epochs=EPOCHS, verbose=2)
    behind_gaussians(decoder, [encoder.predict(own, verbose=0) for own in by_class]).save(BUNDLED_GENERATOR)
