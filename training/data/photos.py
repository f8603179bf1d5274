"""Crops of the photographs that come with scikit-image: natural starts for a model whose data is not at hand."""

import numpy as np
from PIL import Image

from cutplane.training.data.dataset import Dataset, Split

PHOTOS = "photo-crops"
# All are CC0 or in the public domain, and lie in scikit-image's wheel.
SUBJECTS = ("astronaut", "chelsea", "coffee", "rocket", "camera")
COUNT = 40


def photo_crops(shape: tuple[int, ...] | None, framing: object = None) -> Dataset:
    """Unlabelled squares of half to all of a photograph's shorter side, the same at every size."""
    import skimage.data

    height, width, channels = shape if shape is not None and len(shape) == 3 else (224, 224, 3)
    photos = [
        Image.fromarray(getattr(skimage.data, name)()).convert("L" if channels == 1 else "RGB") for name in SUBJECTS
    ]
    rng, crops = np.random.default_rng(0), []
    for index in range(COUNT):
        photo = photos[index % len(photos)]
        side = int(min(photo.size) * rng.uniform(0.5, 1))
        left, top = (int(rng.integers(extent - side + 1)) for extent in photo.size)
        crops.append(photo.resize((width, height), box=(left, top, left + side, top + side)))
    return Dataset(PHOTOS, Split(np.array(crops).reshape(COUNT, height, width, -1)))
