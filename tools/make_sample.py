"""Write the bundled sample from all of Fashion-MNIST: `python tools/make_sample.py IDX_FOLDER`."""

import sys

import numpy as np

from cutplane.training.data.loading import load_dataset
from cutplane.training.data.named import BUNDLED_FOLDER

CLASS_NAMES = [
    "t-shirt",
    "trouser",
    "pullover",
    "dress",
    "coat",
    "sandal",
    "shirt",
    "sneaker",
    "bag",
    "ankle boot",
]
IMAGES_A_CLASS = {"train": 500, "test": 200}

if __name__ == "__main__":
    dataset = load_dataset(sys.argv[1])
    arrays = {"class_names": np.array(CLASS_NAMES)}
    for name, count in IMAGES_A_CLASS.items():
        split = getattr(dataset, name)
        first = np.sort(np.concatenate([np.flatnonzero(split.labels == c)[:count] for c in range(10)]))
        arrays[f"x_{name}"] = split.samples[first]
        arrays[f"y_{name}"] = split.labels[first].astype(np.uint8)
    np.savez_compressed(BUNDLED_FOLDER / "fashion-sample.npz", **arrays)
