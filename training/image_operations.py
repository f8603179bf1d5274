"""AutoAugment's operations on whole batches of N×H×W×C pixels in [0, 1]. They match Pillow's, one image at a time."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

Images = NDArray[np.float32]

LUMA = np.array([0.299, 0.587, 0.114], np.float32)


def as_bytes(images: Images) -> NDArray[np.uint8]:
    return (images.clip(0, 1) * 255 + 0.5).astype(np.uint8)


def _grey(images: Images) -> Images:
    return (images @ LUMA)[..., None] if images.shape[-1] == 3 else images


def _blend(dull: Images | float, images: Images, factor: float) -> Images:
    return (factor * images + (1 - factor) * dull).clip(0, 1)


def invert(images: Images) -> Images:
    return 1 - images


def solarize(images: Images, threshold: int) -> Images:
    return np.where(images > (threshold - 0.5) / 255, 1 - images, images)


def posterize(images: Images, bits: int) -> Images:
    return (as_bytes(images) >> (8 - bits) << (8 - bits)) / np.float32(255)


def autocontrast(images: Images) -> Images:
    # NumPy reduces a contiguous last axis many times faster.
    planes = np.ascontiguousarray(images.transpose(0, 3, 1, 2))
    low, high = planes.min(axis=(2, 3), keepdims=True), planes.max(axis=(2, 3), keepdims=True)
    is_flat = low == high
    stretched = (planes - np.where(is_flat, 0, low)) / np.where(is_flat, 1, high - low)
    return stretched.astype(np.float32, copy=False).transpose(0, 2, 3, 1)


def equalize(images: Images) -> Images:
    count, height, width, channels = images.shape
    planes = as_bytes(images).transpose(0, 3, 1, 2).reshape(count * channels, -1)
    bins = planes + 256 * np.arange(len(planes))[:, None]
    histogram = np.bincount(bins.ravel(), minlength=256 * len(planes)).reshape(-1, 256)
    step = ((height * width - histogram.ravel()[bins.max(axis=1)]) // 255)[:, None]
    spread = (histogram.cumsum(axis=1) - histogram + step // 2) // np.maximum(step, 1)
    table = (np.where(step > 0, np.minimum(spread, 255), np.arange(256)) / 255).astype(np.float32)
    return table.take(bins).reshape(count, channels, height, width).transpose(0, 2, 3, 1)


def brightness(images: Images, factor: float) -> Images:
    return _blend(0.0, images, factor)


def colour(images: Images, factor: float) -> Images:
    return _blend(_grey(images), images, factor)


def contrast(images: Images, factor: float) -> Images:
    return _blend(_grey(images).mean(axis=(1, 2, 3), keepdims=True), images, factor)


def sharpness(images: Images, factor: float) -> Images:
    rows = images[:, :-2] + images[:, 1:-1] + images[:, 2:]
    smooth = images.copy()
    smooth[:, 1:-1, 1:-1] = (rows[:, :, :-2] + rows[:, :, 1:-1] + rows[:, :, 2:] + 4 * images[:, 1:-1, 1:-1]) / 13
    return _blend(smooth, images, factor)


@lru_cache(maxsize=64)
def _sources(kind: str, amount: float, height: int, width: int) -> NDArray[np.intp]:
    """For each pixel, the flat index of the one it comes from, or one past the last if that lies outside."""
    y, x = np.mgrid[:height, :width] + 0.5
    if kind == "rotate":
        centre = (width + 1j * height) / 2
        turned = (x + 1j * y - centre) * np.exp(1j * np.radians(amount)) + centre
        y, x = turned.imag, turned.real
    else:
        y, x = {"shear_y": (y + amount * x, x), "translate_y": (y + amount, x), "translate_x": (y, x + amount)}[kind]
    inside = (y >= 0) & (y < height) & (x >= 0) & (x < width)
    return np.where(inside, y.astype(np.intp) * width + x.astype(np.intp), height * width)


def warp(images: Images, kind: str, amount: float, fill: Images) -> Images:
    """`amount` is in degrees for `rotate`, a slope for `shear_y`, and pixels for `translate_x` and `translate_y`."""
    count, height, width, channels = images.shape
    pixels = np.empty((count, height * width + 1, channels), np.float32)
    pixels[:, :-1], pixels[:, -1] = images.reshape(count, -1, channels), fill
    return pixels.take(_sources(kind, amount, height, width), axis=1)
