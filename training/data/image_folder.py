"""Folders of image files: which files they hold, their classes and their common size."""

import os
from collections import Counter
from collections.abc import Iterator
from operator import attrgetter
from pathlib import Path

import numpy as np
from PIL import Image

from cutplane import console
from cutplane.errors import reading
from cutplane.training.data.arrays import HELD_OUT, Part, assemble
from cutplane.training.data.dataset import Dataset
from cutplane.training.data.image_files import REMEDY, WHOLE, Framing, ImageFiles, Shape, upright_size

SUFFIXES = (".avif", ".bmp", ".gif", ".jfif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp")
# Pictures that Pillow cannot decode. Leaving them out in silence would measure another set than the user means.
UNREAD_SUFFIXES = (".arw", ".cr2", ".cr3", ".dcm", ".dng", ".heic", ".heif", ".jxl", ".nef", ".svg")
GREY_MODES = {"1", "L", "LA", "I", "F", "I;16", "I;16B", "I;16L"}
# When the shape is given, the headers only decide what the user is told.
HEADERS_SURVEYED, HEADERS_GLANCED_AT = 5000, 50
MAX_SIDE = 512


def _is_visible(name: str) -> bool:
    return not name.startswith((".", "__MACOSX", "@eaDir"))


def _files(folder: str, above: frozenset[str] = frozenset()) -> Iterator[str]:
    """Sorted folder by folder. Links are followed, except back into a folder on the way down."""
    if (real := os.path.realpath(folder)) in above:
        return
    for entry in sorted(os.scandir(folder), key=attrgetter("name")):
        if _is_visible(entry.name):
            yield from _files(entry.path, above | {real}) if entry.is_dir() else (entry.path,)


def _image_paths(folder: Path) -> list[str]:
    paths = [path for path in _files(str(folder)) if path.lower().endswith(SUFFIXES + UNREAD_SUFFIXES)]
    if unread := [path for path in paths if path.lower().endswith(UNREAD_SUFFIXES)]:
        console.note(f"Warning: left out {len(unread):,} pictures such as {unread[0]}. Convert them to JPEG or PNG.")
    return [path for path in paths if path.lower().endswith(SUFFIXES)] if unread else paths


def _common_shape(paths: list[str], wanted: tuple[int, ...] | None) -> Shape:
    given = wanted if wanted is not None and len(wanted) == 3 and wanted[2] in (1, 3) else None
    sizes: Counter[tuple[int, int]] = Counter()
    colour = False
    for path in paths[:: -(-len(paths) // (HEADERS_GLANCED_AT if given else HEADERS_SURVEYED))]:
        with reading(path, REMEDY), Image.open(path) as image:
            sizes[upright_size(image)] += 1
            colour = colour or image.mode not in GREY_MODES
    usual = sizes.most_common(1)[0][0]
    shrink = min(1.0, MAX_SIDE / max(usual))
    height, width, channels = given or (*(max(1, round(side * shrink)) for side in usual), 3 if colour else 1)
    if set(sizes) != {(height, width)}:
        console.note(f"Images are resized and centre-cropped to {height}×{width}.")
    if colour and channels == 1:
        console.note("Colour images are converted to greyscale.")
    return height, width, channels


def _class_folders(root: Path, paths: list[str]) -> list[str] | None:
    start = len(os.path.join(root, ""))  # noqa: PTH118
    parts = [path[start:].partition(os.sep) for path in paths]
    loose = [name for name, inside, _ in parts if not inside]
    if loose and len(loose) < len(parts):
        console.note(f"Warning: {root / loose[0]} lies beside the subfolders, so those are not taken as classes.")
    return None if loose else [name for name, _, _ in parts]


def read_image_folder(folder: Path, shape: tuple[int, ...] | None = None, framing: Framing = WHOLE) -> Dataset | None:
    """A folder of images, of class folders, or of `train` and `test` folders. None if it has no images."""
    children = {child.name.lower(): child for child in folder.iterdir() if child.is_dir() and _is_visible(child.name)}
    roots = [folder]
    if children and set(children) <= {"train", *HELD_OUT}:
        held_out = [children[name] for name in HELD_OUT if name in children]
        # Competition data has an unlabelled `test` beside a labelled `val`.
        held_out.sort(key=lambda root: not any(child.is_dir() for child in root.iterdir()))
        roots = [root for root in (children.get("train"), *held_out[:1]) if root]
    found = {root: paths for root in roots if (paths := _image_paths(root))}
    if not found:
        return None
    image_shape = _common_shape([path for paths in found.values() for path in paths], shape)
    parts: list[Part] = [
        (ImageFiles(np.array(paths, dtype=object), image_shape, framing), _class_folders(root, paths))
        for root, paths in found.items()
    ]
    return assemble(str(folder), parts[0], parts[1] if len(parts) > 1 else None)
