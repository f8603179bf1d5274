"""Corrupted images in the layout of CIFAR-10-C: one array a corruption, holding five severities in turn."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cutplane.errors import InputError, reading
from cutplane.specs.robustness import SEVERITIES
from cutplane.training.data.dataset import Dataset, Split
from cutplane.training.data.downloads import Published
from cutplane.training.examples import Examples

LAYOUT = "The folder needs labels.npy, and NAME.npy for each corruption, with five severities one after another."
# By the number of classes and the first two names.
OFFICIAL = {
    (10, "airplane", "automobile"): Published(
        "CIFAR-10-C",
        "https://zenodo.org/records/2535967/files/",
        {"CIFAR-10-C.tar": "md5:56bf5dcef84df0e2308c6dcbcbbd8499"},
    ),
    (100, "apple", "aquarium_fish"): Published(
        "CIFAR-100-C",
        "https://zenodo.org/records/3555552/files/",
        {"CIFAR-100-C.tar": "md5:11f0ed0f1191edbf9fa23466ae6021d3"},
    ),
}


@dataclass(frozen=True, eq=False)
class Corrupted:
    """`severities` holds five sets of images for each corruption's name."""

    source: str
    severities: dict[str, list[Examples]]

    @property
    def images(self) -> int:
        """In one set."""
        return len(next(iter(self.severities.values()))[0])


def official_for(dataset: Dataset) -> Published | None:
    key = (len(dataset.class_names), *dataset.class_names[:2])
    return OFFICIAL.get(key) if dataset.train.shape == (32, 32, 3) else None  # type: ignore[arg-type]


def by_severity(path: Path, labels: NDArray[np.int64], image_shape: tuple[int, ...], remedy: str) -> list[Examples]:
    """`labels` are those of all five severities, or of one."""
    with reading(path, remedy):
        images = np.load(path, mmap_mode="r")
        count, rest = divmod(images.shape[0], len(SEVERITIES))
    if (*images.shape[1:], 1) == image_shape:
        images = images[..., None]
    if rest or not count or len(labels) not in (count, len(images)) or images.shape[1:] != image_shape:
        raise InputError(
            f"{path} has shape {images.shape}, which is not five severities of images of shape {image_shape} "
            f"for {len(labels)} labels. {remedy}"
        )
    return list(Examples.of(Split(images, np.resize(labels, len(images)))).batches(count))


def read_corrupted(source: str, folder: Path, names: tuple[str, ...], dataset: Dataset, limit: int | None) -> Corrupted:
    with reading(folder / "labels.npy", LAYOUT):
        labels = np.load(folder / "labels.npy").astype(np.int64).reshape(-1)
    if not np.isin(labels, range(len(dataset.class_names))).all():
        raise InputError(f"{folder} has labels outside the model's 0 to {len(dataset.class_names) - 1}.")
    sets = {name: by_severity(folder / f"{name}.npy", labels, dataset.train.shape, LAYOUT) for name in names}
    return Corrupted(source, {name: [part.sample(limit or len(part)) for part in sets[name]] for name in names})
