"""Folders of image files, decoded on demand."""

import os
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps

from cutplane import console
from cutplane.errors import InputError, reading
from cutplane.training.data.arrays import Part, assemble
from cutplane.training.data.dataset import UNIT_RANGE, Dataset

SUFFIXES = {".bmp", ".gif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
GREY_MODES = {"1", "L", "LA", "I", "F", "I;16", "I;16B", "I;16L"}
QUARTER_TURNS = {5, 6, 7, 8}
TEST_FOLDERS = ("test", "val", "valid", "validation")
HEADERS_SURVEYED = 5000
MAX_SIDE = 512
REMEDY = "Remove or replace that image."

Shape = tuple[int, int, int]


def _in_eight_bits(image: Image.Image) -> Image.Image:
    """Pillow would clip deep pixels, not scale them."""
    values = np.asarray(image)
    white = 65535 if image.mode != "F" else 1 if values.max() <= UNIT_RANGE[1] else 255
    if not UNIT_RANGE[0] * white <= values.min() <= values.max() <= UNIT_RANGE[1] * white:
        raise ValueError(f"its pixels range from {values.min():g} to {values.max():g}, not within 0-{white}")
    return Image.fromarray((values * (255 / white)).round().clip(0, 255).astype(np.uint8))


def _decode(path: Path, shape: Shape) -> NDArray[np.uint8]:
    height, width, channels = shape
    with reading(path, REMEDY), Image.open(path) as opened:
        image = ImageOps.exif_transpose(opened)
        if image.mode.startswith("I") or image.mode == "F":
            image = _in_eight_bits(image)
        if image.has_transparency_data:
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
        image = image.convert("L" if channels == 1 else "RGB")
        if image.size != (width, height):
            image = ImageOps.fit(image, (width, height), Image.Resampling.BICUBIC)
        return np.asarray(image).reshape(shape)


@dataclass(frozen=True, eq=False)
class ImageFiles:
    """Behaves as an N×H×W×C array of bytes."""

    paths: NDArray[np.object_]
    image_shape: Shape

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.paths), *self.image_shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(np.uint8)

    def __getitem__(self, index: Any) -> NDArray[np.uint8]:
        chosen = self.paths[index]
        if isinstance(chosen, Path):
            return _decode(chosen, self.image_shape)
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            images = list(pool.map(lambda path: _decode(path, self.image_shape), chosen))
        return np.array(images, np.uint8).reshape(-1, *self.image_shape)


def _is_visible(name: str) -> bool:
    return not name.startswith((".", "__MACOSX"))


def _image_paths(folder: Path) -> list[Path]:
    paths = []
    for parent, folders, files in os.walk(folder, followlinks=True):
        folders[:] = filter(_is_visible, folders)
        paths += [Path(parent, f) for f in files if _is_visible(f) and Path(f).suffix.lower() in SUFFIXES]
    return sorted(paths)


def _common_shape(paths: list[Path], wanted: tuple[int, ...] | None) -> Shape:
    sizes: Counter[tuple[int, int]] = Counter()
    colour = False
    for path in paths[:: -(-len(paths) // HEADERS_SURVEYED)]:
        with reading(path, REMEDY), Image.open(path) as image:
            turned = image.getexif().get(ExifTags.Base.Orientation) in QUARTER_TURNS
            sizes[image.size if turned else (image.height, image.width)] += 1
            colour = colour or image.mode not in GREY_MODES
    height, width = sizes.most_common(1)[0][0]
    if wanted is not None and len(wanted) == 3 and wanted[2] in (1, 3):
        shape = (wanted[0], wanted[1], wanted[2])
    else:
        shrink = min(1.0, MAX_SIDE / max(height, width))
        shape = (max(1, round(height * shrink)), max(1, round(width * shrink)), 3 if colour else 1)
    if set(sizes) != {shape[:2]}:
        console.note(f"Images are centre-cropped and resized to {shape[0]}×{shape[1]}.")
    if colour and shape[2] == 1:
        console.note("Colour images are converted to greyscale.")
    return shape


def _class_folders(root: Path, paths: list[Path]) -> list[str] | None:
    parts = [path.relative_to(root).parts for path in paths]
    loose = [part[0] for part in parts if len(part) == 1]
    if loose and len(loose) < len(parts):
        raise InputError(f"{root / loose[0]} lies beside the class folders. Move it into one, or remove it.")
    return None if loose else [part[0] for part in parts]


def read_image_folder(folder: Path, shape: tuple[int, ...] | None = None) -> Dataset | None:
    """A folder of images, of class folders, or of `train` and `test` folders. None if it has no images."""
    children = {child.name.lower(): child for child in folder.iterdir() if child.is_dir()}
    roots = [folder]
    if "train" in children and set(filter(_is_visible, children)) <= {"train", *TEST_FOLDERS}:
        held_out = [children[name] for name in TEST_FOLDERS if name in children]
        # Competition data has an unlabelled `test` beside a labelled `val`.
        held_out.sort(key=lambda root: not any(child.is_dir() for child in root.iterdir()))
        roots = [children["train"], *held_out[:1]]
    found = {root: paths for root in roots if (paths := _image_paths(root))}
    if not found:
        return None
    image_shape = _common_shape([path for paths in found.values() for path in paths], shape)
    parts: list[Part] = [
        (ImageFiles(np.array(paths, dtype=object), image_shape), _class_folders(root, paths))
        for root, paths in found.items()
    ]
    return assemble(str(folder), parts[0], parts[1] if len(parts) > 1 else None)
