"""Data sets known by name."""

import dataclasses
from collections.abc import Callable
from functools import partial
from importlib import resources
from pathlib import Path

import numpy as np

from cutplane import console
from cutplane.errors import InputError, reading
from cutplane.training.data.archives import REMEDY, read_cifar, read_idx
from cutplane.training.data.arrays import assemble, read_numpy
from cutplane.training.data.dataset import Dataset
from cutplane.training.data.downloads import Published, data_folder, where_to_put
from cutplane.training.data.image_files import Framing
from cutplane.training.data.image_folder import read_image_folder
from cutplane.training.data.photos import PHOTOS, photo_crops

BUNDLED_FOLDER = Path(str(resources.files("cutplane") / "bundled"))
SAMPLE = "fashion-sample"
FASHION_CLASSES = ("t-shirt", "trouser", "pullover", "dress", "coat", "sandal", "shirt", "sneaker", "bag", "ankle boot")
FOLDER_IMAGE_SHAPE = (224, 224, 3)
# Where the publishers' archives unpack their images. Read from above, these folders would pass for classes.
INNER_FOLDERS = {
    "imagenet": ("ILSVRC/Data/CLS-LOC",),
    "celeba": ("img_align_celeba",),
    "coco": ("train2017", "images/train2017", "train2014", "images/train2014", "val2017", "val2014"),
}
CIFAR_URL = "https://www.cs.toronto.edu/~kriz/"

PUBLISHED = {
    "mnist": Published(
        "mnist",
        "https://storage.googleapis.com/cvdf-datasets/mnist/",
        {
            "train-images-idx3-ubyte.gz": "md5:f68b3c2dcbeaaa9fbdd348bbdeb94873",
            "train-labels-idx1-ubyte.gz": "md5:d53e105ee54ea40749a09fcbcd1e9432",
            "t10k-images-idx3-ubyte.gz": "md5:9fb629c4189551a2d022fa330f9573f3",
            "t10k-labels-idx1-ubyte.gz": "md5:ec29112dd5afa0611ce80d1b7f02629c",
        },
    ),
    "fashion-mnist": Published(
        "fashion-mnist",
        "https://storage.googleapis.com/tensorflow/tf-keras-datasets/",
        {
            "train-images-idx3-ubyte.gz": "sha256:3aede38d61863908ad78613f6a32ed271626dd12800ba2636569512369268a84",
            "train-labels-idx1-ubyte.gz": "sha256:a04f17134ac03560a47e3764e11b92fc97de4d1bfaf8ba1a3aa29af54cc90845",
            "t10k-images-idx3-ubyte.gz": "sha256:346e55b948d973a97e58d2351dde16a484bd415d4595297633bb08f03db6a073",
            "t10k-labels-idx1-ubyte.gz": "sha256:67da17c76eaffca5446c3361aaab5c3cd6d1c2608764d35dfb1850b086bf8dd5",
        },
    ),
    "cifar10": Published(
        "cifar-10-batches-bin", CIFAR_URL, {"cifar-10-binary.tar.gz": "md5:c32a1d4ab5d03f1284b67883e8d87530"}
    ),
    "cifar100": Published(
        "cifar-100-binary", CIFAR_URL, {"cifar-100-binary.tar.gz": "md5:03b5dce01913d631647c71ecec9e9cb8"}
    ),
    "svhn": Published(
        "svhn",
        "http://ufldl.stanford.edu/housenumbers/",
        {
            "train_32x32.mat": "md5:e26dedcc434d2e4c54c9b2d4a06d8373",
            "test_32x32.mat": "md5:eb5a983be6a315427106f1b164d9cef3",
        },
    ),
}

# Training and test images.
SIZES = {
    "mnist": (60_000, 10_000),
    "fashion-mnist": (60_000, 10_000),
    "cifar10": (50_000, 10_000),
    "cifar100": (50_000, 10_000),
    "svhn": (73_257, 26_032),
}


def _read_svhn(folder: Path) -> Dataset:
    """Its files put the image's index last, and label the digit 0 as 10."""
    from scipy.io import loadmat

    parts = []
    for name in PUBLISHED["svhn"].files:
        with reading(folder / name, REMEDY), (folder / name).open("rb") as file:
            stored = loadmat(file)
            parts.append((np.ascontiguousarray(np.moveaxis(stored["X"], -1, 0)), stored["y"] % 10))
    return assemble(str(folder), parts[0], parts[1])


def _sample(*_: object) -> Dataset:
    return dataclasses.replace(read_numpy(BUNDLED_FOLDER / "fashion-sample.npz"), source=SAMPLE)


def _published(name: str, read: Callable[[Path], Dataset | None], *_: object) -> Dataset:
    folder = PUBLISHED[name].fetch()
    dataset = read(folder)
    if dataset is None or dataset.test is None or dataset.test.labels is None or dataset.train.labels is None:
        raise InputError(f"{folder} does not hold all of {name}. Complete it, or remove it to have it downloaded.")
    if (sizes := (len(dataset.train), len(dataset.test))) != SIZES[name]:
        console.note(f"Warning: {folder} has {sizes} training and test images, and all of {name} has {SIZES[name]}.")
    return dataclasses.replace(dataset, source=name)


def _image_folder(name: str, image_shape: tuple[int, ...] | None, framing: Framing) -> Dataset:
    places = [own / name / inner for inner in (*INNER_FOLDERS[name], "")] if (own := data_folder()) else []
    folder = next(filter(Path.is_dir, places), None)
    dataset = read_image_folder(folder, image_shape or FOLDER_IMAGE_SHAPE, framing) if folder else None
    if dataset is None:
        raise InputError(
            f"{name} is never downloaded. Get it from its publisher and put its images in {where_to_put(name)}. "
            "For labels, arrange them as train/CLASS/ and val/CLASS/."
        )
    return dataclasses.replace(dataset, source=name)


# Each takes the shape and framing of image files. Arrays keep theirs.
NAMED: dict[str, Callable[..., Dataset]] = {
    SAMPLE: _sample,
    PHOTOS: photo_crops,
    "mnist": partial(_published, "mnist", read_idx),
    "fashion-mnist": partial(_published, "fashion-mnist", partial(read_idx, names=FASHION_CLASSES)),
    "cifar10": partial(_published, "cifar10", read_cifar),
    "cifar100": partial(_published, "cifar100", read_cifar),
    "svhn": partial(_published, "svhn", _read_svhn),
    **{name: partial(_image_folder, name) for name in INNER_FOLDERS},
}
