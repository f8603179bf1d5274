"""The AutoAugment policy for CIFAR-10 (Cubuk et al., 2018), which Keras lacks."""

import numpy as np

from cutplane.training import image_operations as operations
from cutplane.training.image_operations import Images

# Each image gets one row: two operations, each with its probability and its level out of 10.
POLICY = (
    (("invert", 0.1, 7), ("contrast", 0.2, 6)),
    (("rotate", 0.7, 2), ("translate_x", 0.3, 9)),
    (("sharpness", 0.8, 1), ("sharpness", 0.9, 3)),
    (("shear_y", 0.5, 8), ("translate_y", 0.7, 9)),
    (("autocontrast", 0.5, 8), ("equalize", 0.9, 2)),
    (("shear_y", 0.2, 7), ("posterize", 0.3, 7)),
    (("colour", 0.4, 3), ("brightness", 0.6, 7)),
    (("sharpness", 0.3, 9), ("brightness", 0.7, 9)),
    (("equalize", 0.6, 5), ("equalize", 0.5, 1)),
    (("contrast", 0.6, 7), ("sharpness", 0.6, 5)),
    (("colour", 0.7, 7), ("translate_x", 0.5, 8)),
    (("equalize", 0.3, 7), ("autocontrast", 0.4, 8)),
    (("translate_y", 0.4, 3), ("sharpness", 0.2, 6)),
    (("brightness", 0.9, 6), ("colour", 0.2, 8)),
    (("solarize", 0.5, 2), ("invert", 0.0, 3)),
    (("equalize", 0.2, 0), ("autocontrast", 0.6, 0)),
    (("equalize", 0.2, 8), ("equalize", 0.6, 4)),
    (("colour", 0.9, 9), ("equalize", 0.6, 6)),
    (("autocontrast", 0.8, 4), ("solarize", 0.2, 8)),
    (("brightness", 0.1, 3), ("colour", 0.7, 0)),
    (("solarize", 0.4, 5), ("autocontrast", 0.9, 3)),
    (("translate_y", 0.9, 9), ("translate_y", 0.7, 9)),
    (("autocontrast", 0.9, 2), ("solarize", 0.8, 3)),
    (("equalize", 0.8, 8), ("invert", 0.1, 3)),
    (("translate_y", 0.7, 9), ("autocontrast", 0.9, 1)),
)
WARPS = ("rotate", "shear_y", "translate_x", "translate_y")


def _recolour(images: Images, name: str, level: int) -> Images:
    if name == "solarize":
        return operations.solarize(images, 256 - level * 256 // 10)
    if name == "posterize":
        return operations.posterize(images, 4 - level * 4 // 10)
    if name in ("invert", "autocontrast", "equalize"):
        return getattr(operations, name)(images)
    return getattr(operations, name)(images, 0.1 + 0.18 * level)


def _warp_amount(name: str, level: int, height: int, width: int) -> float:
    """A level is one pixel of translation on the 32×32 images that the policy was found on."""
    amounts = {"rotate": 3, "shear_y": 0.03, "translate_x": width / 32, "translate_y": height / 32}
    return level * amounts[name]


def apply_policy(images: Images, rng: np.random.Generator, fill: Images) -> None:
    """Changes `images` in place. Those that draw the same operation are processed together."""
    rows = rng.integers(len(POLICY), size=len(images))
    for position in range(2):
        chances, signs = rng.random(len(images)), rng.choice((-1, 1), len(images))
        groups: dict[tuple[str, int], list[int]] = {}
        for index, row in enumerate(rows):
            name, probability, level = POLICY[row][position]
            if chances[index] < probability:
                signed = level * signs[index] if name in WARPS else 0 if name in ("autocontrast", "equalize") else level
                groups.setdefault((name, int(signed)), []).append(index)
        for (name, level), chosen in groups.items():
            if name in WARPS:
                images[chosen] = operations.warp(
                    images[chosen], name, _warp_amount(name, level, *images.shape[1:3]), fill
                )
            else:
                images[chosen] = _recolour(images[chosen], name, level)
