"""The common corruptions of any images, made by the `imagecorruptions` library and cached on disk."""

import math
import shutil
import warnings
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

import numpy as np
from filelock import FileLock
from joblib import Parallel, cpu_count, delayed
from numpy.typing import NDArray

from cutplane import console
from cutplane.errors import CutplaneError, InputError
from cutplane.probes.robustness.corrupted import Corrupted, by_severity
from cutplane.specs.robustness import CORRUPTIONS, SEVERITIES
from cutplane.training.data.dataset import digest
from cutplane.training.data.downloads import cache_folder
from cutplane.training.examples import Examples
from cutplane.training.image_operations import as_bytes

CACHE_VERSION = 1
GENERATED = "generated"
# The library refuses smaller images.
MIN_SIDE = 32
# The rest draw from NumPy's global generator.
TAKE_A_SEED = ("impulse_noise", "glass_blur")
JOB_VALUES = 2**18
# Each worker loads OpenCV and Numba.
MAX_WORKERS = 16

Bytes = NDArray[np.uint8]


def can_corrupt(shape: tuple[int, ...]) -> bool:
    return len(shape) == 3 and shape[2] in (1, 3)


def _corrupt(image: Bytes, name: str, severity: int, seed: int) -> Bytes:
    try:
        from imagecorruptions import corrupt
    except ImportError as error:
        raise CutplaneError(
            f"Cannot generate corruptions: {error}. Install OpenCV's system libraries (on Debian, libgl1 and "
            "libglib2.0-0), or give --corruptions none."
        ) from None

    height, width, channels = image.shape
    top, left = (max(0, MIN_SIDE - side + 1) // 2 for side in (height, width))
    padded = np.pad(image, ((top, top), (left, left), (0, 0)), "edge")
    np.random.seed(seed)  # noqa: NPY002
    changed = corrupt(padded, severity, name, **({"seed": seed} if name in TAKE_A_SEED else {}))
    changed = changed[top : top + height, left : left + width]
    return changed if channels == 3 else changed.mean(axis=2, keepdims=True).round().astype(np.uint8)


def _corrupt_each(images: Bytes, name: str, severity: int, seeds: list[int]) -> Bytes:
    with warnings.catch_warnings(action="ignore"):
        return np.stack([_corrupt(image, name, severity, seed) for image, seed in zip(images, seeds, strict=True)])


def _write(path: Path, images: Bytes, workers: Parallel, on_images: Callable[[int], object]) -> None:
    """Each image has its own seed, so the result is the same for any number of workers."""
    name, unfinished = path.stem, path.with_suffix(".part")
    seeds = np.random.default_rng(CORRUPTIONS.index(name)).integers(2**31, size=(len(SEVERITIES), len(images)))
    size = max(1, JOB_VALUES // images[0].size)
    jobs = (
        delayed(_corrupt_each)(images[start : start + size], name, severity, row[start : start + size].tolist())
        for severity, row in zip(SEVERITIES, seeds, strict=True)
        for start in range(0, len(images), size)
    )
    stored, done = np.lib.format.open_memmap(unfinished, "w+", np.uint8, (seeds.size, *images.shape[1:])), 0
    for part in workers(jobs):
        stored[done : done + len(part)] = part
        done += len(part)
        on_images(len(part))
    stored.flush()
    del stored
    unfinished.replace(path)


def _require_space(examples: Examples, corruptions: int, folder: Path, room: int) -> None:
    if (needed := corruptions * len(SEVERITIES) * len(examples) * math.prod(examples.split.shape)) > room:
        raise InputError(
            f"The corrupted images need {needed / 1e9:.1f} GB, and {folder} has "
            f"{shutil.disk_usage(folder).free / 1e9:.1f} GB free. Lower --images, or set CUTPLANE_CACHE."
        )


def generate(examples: Examples, names: tuple[str, ...]) -> Corrupted:
    """Only the images' contents decide the result, so all models of one data set meet the same corrupted images."""
    cache = cache_folder("corruptions")
    # What exceeds the whole disk cannot be cached already, so it is refused before any image is read.
    _require_space(examples, len(names), cache, shutil.disk_usage(cache).total)
    images = np.concatenate([as_bytes(batch.pixels()) for batch in examples.batches()])
    folder = cache_folder(f"{cache.name}/v{CACHE_VERSION}-{version('imagecorruptions-imaug')}-{digest(images)}")
    paths = {name: folder / f"{name}.npy" for name in names}
    with FileLock(folder / "lock"):
        if missing := [path for path in paths.values() if not path.exists()]:
            _require_space(examples, len(missing), folder, shutil.disk_usage(folder).free)
            console.note(f"Generating corruptions of {len(images)} images, once, in {folder}.")
            # Processes even on one core, because the library's random state is global.
            workers = Parallel(max(2, min(cpu_count(), MAX_WORKERS)), return_as="generator")
            with console.progress_bar("Corrupting", len(missing) * len(SEVERITIES) * len(images), "image") as bar:
                for path in missing:
                    _write(path, images, workers, bar.update)
    remedy = "Delete it, and it is generated again."
    sets = {name: by_severity(path, examples.labels, images.shape[1:], remedy) for name, path in paths.items()}
    return Corrupted(GENERATED, sets)
