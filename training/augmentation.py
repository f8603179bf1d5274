"""Random changes to training batches. They use NumPy, so every backend and device trains on the same images."""

from dataclasses import dataclass

import numpy as np

from cutplane.training.autoaugment import apply_policy
from cutplane.training.image_operations import Images

SHIFT_SHARE = 0.1
AUTOAUGMENT_SHIFT_SHARE = 0.125
CUTOUT_SHARE = 0.5


def shift(images: Images, rng: np.random.Generator, share: float, *, flip: bool) -> Images:
    """Move each image by up to `share` of its sides, repeating its edge, and with `flip` mirror half of them."""
    count, height, width, channels = images.shape

    def sources(side: int) -> np.ndarray:
        reach = round(share * side)
        return (np.arange(side) + rng.integers(-reach, reach + 1, (count, 1))).clip(0, side - 1)

    rows, columns = sources(height), sources(width)
    if flip:
        columns = np.where(rng.random((count, 1)) < 0.5, columns[:, ::-1], columns)
    row_starts = (np.arange(count)[:, None] * height + rows) * width
    return images.reshape(-1, channels).take(row_starts[:, :, None] + columns[:, None, :], axis=0)


def cut_out(images: Images, rng: np.random.Generator, fill: Images) -> None:
    """Blank a rectangle round a random pixel of each image, in place."""
    sides = np.array(images.shape[1:3])
    reach = (sides * CUTOUT_SHARE / 2).astype(int)
    centres = rng.integers(sides, size=(len(images), 2))
    for image, (top, left), (bottom, right) in zip(images, (centres - reach).clip(0), centres + reach, strict=True):
        image[top:bottom, left:right] = fill


@dataclass(frozen=True)
class Augmentation:
    """`fill` is the colour of blanked pixels."""

    name: str
    fill: tuple[float, ...]
    noise_std: float

    def __call__(self, images: Images, rng: np.random.Generator) -> Images:
        """May overwrite `images`."""
        if self.name in ("shift", "flip-shift"):
            return shift(images, rng, SHIFT_SHARE, flip=self.name == "flip-shift")
        if self.name == "noise":
            return add_noise(images, rng, self.noise_std)
        if self.name == "autoaugment":
            fill = np.array(self.fill, np.float32)
            apply_policy(images, rng, fill)
            images = shift(images, rng, AUTOAUGMENT_SHIFT_SHARE, flip=True)
            cut_out(images, rng, fill)
        return images


def add_noise(images: Images, rng: np.random.Generator, std: float) -> Images:
    return (images + np.float32(std) * rng.standard_normal(images.shape, np.float32)).clip(0, 1)
