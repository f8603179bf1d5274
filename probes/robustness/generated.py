"""The common corruptions of any images, made by the `imagecorruptions` library and cached on disk."""

import shutil
import warnings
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


def can_corrupt(shape: tuple[int, ...]) -> bool:
    return len(shape) == 3 and shape[2] in (1, 3)


def _corrupt(image: NDArray[np.uint8], name: str, severity: int, seed: int) -> NDArray[np.uint8]:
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


def _write(path: Path, images: NDArray[np.uint8]) -> None:
    name, unfinished = path.stem, path.with_suffix(".part")
    shape = (len(SEVERITIES) * len(images), *images.shape[1:])
    stored = np.lib.format.open_memmap(unfinished, "w+", np.uint8, shape)
    seeds = np.random.default_rng(CORRUPTIONS.index(name)).integers(2**31, size=len(stored))
    with warnings.catch_warnings(action="ignore"):
        for row, row_seed in enumerate(seeds.tolist()):
            severity, index = divmod(row, len(images))
            stored[row] = _corrupt(images[index], name, SEVERITIES[severity], row_seed)
    stored.flush()
    del stored
    unfinished.replace(path)


def _require_space(folder: Path, needed: int) -> None:
    if needed > (free := shutil.disk_usage(folder).free):
        raise InputError(
            f"The corrupted images need {needed / 1e9:.1f} GB, and {folder} has {free / 1e9:.1f} GB free. "
            "Lower --images, or set CUTPLANE_CACHE."
        )


def generate(examples: Examples, names: tuple[str, ...]) -> Corrupted:
    """Only the images' contents decide the result, so all models of one data set meet the same corrupted images."""
    images = np.concatenate([as_bytes(batch.pixels()) for batch in examples.batches()])
    key = f"v{CACHE_VERSION}-{version('imagecorruptions-imaug')}-{digest(images)}"
    folder = cache_folder(f"corruptions/{key}")
    paths = {name: folder / f"{name}.npy" for name in names}
    with FileLock(folder / "lock"):
        if missing := [path for path in paths.values() if not path.exists()]:
            _require_space(folder, len(missing) * len(SEVERITIES) * images.nbytes)
            console.note(f"Generating corruptions of {len(images)} images, once, in {folder}.")
            # Processes, not threads, because the library's random state is global.
            workers = Parallel(max(2, min(cpu_count(), len(missing))), return_as="generator_unordered")
            with console.progress_bar("Corrupting", len(missing), "corruption") as bar:
                for _ in workers(delayed(_write)(path, images) for path in missing):
                    bar.update()
    return Corrupted(
        GENERATED, {name: by_severity(path, examples.labels, images.shape[1:]) for name, path in paths.items()}
    )
