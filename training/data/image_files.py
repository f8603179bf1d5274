"""Image files as an array, decoded on demand."""

import math
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps

from cutplane.errors import InputError, reading
from cutplane.training.data.dataset import UNIT_RANGE

REMEDY = "Remove or replace that image."
QUARTER_TURNS = {5, 6, 7, 8}
# A JPEG may be decoded at a fraction of its size, but no less than this many times the size that is wanted.
DRAFT_MARGIN = 2

Shape = tuple[int, int, int]


@dataclass(frozen=True)
class Framing:
    """How a photo becomes a model's input: resized until the input is `crop_fraction` of it, then cropped centrally.

    `interpolation` is the name or number of a Pillow filter. With `squash`, the aspect ratio is not kept.
    """

    crop_fraction: float = 1.0
    interpolation: str | int = "bicubic"
    squash: bool = False

    def __post_init__(self) -> None:
        if not 0 < self.crop_fraction <= 1:
            raise InputError(f"The crop fraction is {self.crop_fraction}. Give one above 0 and up to 1.")
        _ = self.filter

    @property
    def filter(self) -> Image.Resampling:
        for known in Image.Resampling:
            if str(self.interpolation).upper() in (known.name, str(known.value)):
                return known
        names = ", ".join(known.name.lower() for known in Image.Resampling)
        raise InputError(f"There is no interpolation {self.interpolation!r}. Give one of {names}.")

    def window(self, size: tuple[int, int], wanted: tuple[int, int]) -> tuple[float, ...]:
        """The box of a photo that becomes the input. It is rounded as torchvision and timm round it."""
        own, crop = np.array(size), np.array(wanted)
        resized = np.array([math.floor(side / self.crop_fraction + 1e-9) for side in wanted])
        if not self.squash:
            tight = (resized / own).argmax()
            resized = np.maximum(own * resized[tight] // own[tight], resized)
        corner = np.round((resized - crop) / 2)
        return tuple((np.array([corner, corner + crop]) * own / resized).ravel().tolist())


WHOLE = Framing()


def upright_size(image: Image.Image) -> tuple[int, int]:
    """Height and width, from the header alone: a PNG's own getexif would decode the file."""
    # Pillow turns a TIFF itself, and states the turned size.
    turned = image.format != "TIFF" and Image.Image.getexif(image).get(ExifTags.Base.Orientation) in QUARTER_TURNS
    return image.size if turned else (image.height, image.width)


def _in_eight_bits(image: Image.Image) -> Image.Image:
    """Pillow would clip deep pixels, not scale them."""
    values = np.asarray(image)
    white = 65535 if image.mode != "F" else 1 if values.max() <= UNIT_RANGE[1] else 255
    if not UNIT_RANGE[0] * white <= values.min() <= values.max() <= UNIT_RANGE[1] * white:
        raise ValueError(f"its pixels range from {values.min():g} to {values.max():g}, not within 0-{white}")
    return Image.fromarray((values * (255 / white)).round().clip(0, 255).astype(np.uint8))


@dataclass(frozen=True, eq=False)
class ImageFiles:
    """Behaves as an N×H×W×C array of bytes. `paths` are strings."""

    paths: NDArray[np.object_]
    image_shape: Shape
    framing: Framing = WHOLE

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.paths), *self.image_shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(np.uint8)

    def __getitem__(self, index: Any) -> NDArray[np.uint8]:
        chosen = self.paths[index]
        if isinstance(chosen, str):
            return self._decoded(chosen)
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return np.array(list(pool.map(self._decoded, chosen)), np.uint8).reshape(-1, *self.image_shape)

    def _decoded(self, path: str) -> NDArray[np.uint8]:
        height, width, channels = self.image_shape
        with reading(path, REMEDY), Image.open(path) as opened:
            least = math.ceil(DRAFT_MARGIN * max(height, width) / self.framing.crop_fraction)
            opened.draft(None, (least, least))
            image = ImageOps.exif_transpose(opened)
            if image.mode.startswith("I") or image.mode == "F":
                image = _in_eight_bits(image)
            if image.has_transparency_data:
                image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
            image = image.convert("L" if channels == 1 else "RGB")
            # An image of the input's size has been cropped already.
            if image.size != (width, height):
                box: Any = self.framing.window(image.size, (width, height))
                image = image.resize((width, height), self.framing.filter, box)
            return np.asarray(image).reshape(self.image_shape)
