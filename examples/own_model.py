"""Does training with noise change a classifier's geometry? `python examples/own_model.py`, then `mlflow ui`.

It trains two small Keras networks on the bundled sample of Fashion-MNIST, probes one, compares the two, and measures
the dimension of the images and of the features. It runs offline in under a minute.
"""

import keras
import numpy as np

import cutplane
from cutplane.training.data.loading import load_dataset

sample = load_dataset("fashion-sample")
x_train, x_test = sample.train.pixels(slice(None)), sample.held_out.pixels(slice(None))
# Your own arrays go here. Images are bytes, or floats in [0, 1].
data = {"x": x_test, "y": sample.held_out.labels, "class_names": np.array(sample.class_names)}


def trained(noise: float) -> keras.Model:
    keras.utils.set_random_seed(0)
    model = keras.Sequential(
        [
            keras.Input((28, 28, 1)),
            keras.layers.GaussianNoise(noise),
            keras.layers.Flatten(),
            keras.layers.Dense(64, activation="relu", name="features"),
            keras.layers.Dense(10, activation="softmax"),
        ]
    )
    model.compile("adam", "sparse_categorical_crossentropy")
    model.fit(x_train, sample.train.labels, batch_size=64, epochs=10, verbose=0)
    return model


plain, noisy = trained(noise=0.0), trained(noise=0.6)
targets = "trouser,coat,bag"

# How many dimensions must a random plane have to reach each class?
probe = cutplane.probe(model=plain, dataset=data, targets=targets, precision=0.2)
print(probe, end="\n\n")

# Both models get the same planes and starts.
comparison = cutplane.compare(model=plain, other_model=noisy, dataset=data, targets=targets)
print(comparison, end="\n\n")

# A result is also a dictionary: the document that --json prints.
layers = cutplane.intrinsic(model=plain, dataset=data, layers="features", breakdowns="none")["by_layer"]
for layer in layers:
    print(f"Intrinsic dimension of the {layer['layer']}: {layer['value']:.1f} in {layer['width']} values")
