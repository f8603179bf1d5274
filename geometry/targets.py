"""What a probe aims at: one class, or the boundary between several."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cutplane.errors import InputError

NAMES_SHOWN = 20
MANY_CLASSES = 100
DEFAULT_CLASS_SAMPLE = 10


@dataclass(frozen=True)
class Target:
    """The uniform distribution over `classes`."""

    classes: tuple[int, ...]
    class_count: int

    @property
    def is_all(self) -> bool:
        return len(self.classes) == self.class_count

    @property
    def loss_floor(self) -> float:
        return math.log(len(self.classes))

    @property
    def label(self) -> str:
        return "all" if self.is_all else "+".join(map(str, self.classes))

    @property
    def key(self) -> str:
        """For metric and file names, which allow neither `+` nor a user's class names."""
        if self.is_all:
            return "all_classes"
        return ("class_" if len(self.classes) == 1 else "boundary_") + "_".join(map(str, self.classes))

    def name(self, class_names: Sequence[str]) -> str:
        return "all classes" if self.is_all else " + ".join(class_names[index] for index in self.classes)


def find_class(text: str, class_names: Sequence[str]) -> int:
    """An index wins over a name that looks like one, so `0` is always the first output."""
    text = text.strip()
    if text.isdecimal() and len(text) < 10 and int(text) < len(class_names):
        return int(text)
    for fold in (str, str.casefold):
        matches = [index for index, name in enumerate(class_names) if fold(name) == fold(text)]
        if len(matches) > 1:
            raise InputError(f"The classes {matches} are all named {text!r}. Give an index.")
        if matches:
            return matches[0]
    shown = ", ".join(class_names[:NAMES_SHOWN]) + (", …" if len(class_names) > NAMES_SHOWN else "")
    raise InputError(f"There is no class {text!r}. Give an index from 0 to {len(class_names) - 1}, or one of: {shown}.")


def sample_classes(count: int, wanted: int | None, seed: int) -> list[int]:
    """A larger sample holds the smaller ones of its seed."""
    size = wanted or (count if count <= MANY_CLASSES else DEFAULT_CLASS_SAMPLE)
    return sorted(np.random.default_rng(seed).permutation(count)[:size].tolist())


def parse_targets(texts: Sequence[str], class_names: Sequence[str], each: Sequence[int] | None = None) -> list[Target]:
    """`each` lists the classes which that word stands for, if not all."""
    count = len(class_names)
    groups: list[tuple[int, ...]] = []
    for text in texts:
        if text == "each":
            groups += [(index,) for index in each or range(count)]
        elif text == "all":
            groups.append(tuple(range(count)))
        else:
            classes = [find_class(part, class_names) for part in ([text] if text in class_names else text.split("+"))]
            if len(set(classes)) < len(classes):
                raise InputError(f"The boundary {text!r} names a class twice.")
            groups.append(tuple(sorted(classes)))
    return [Target(classes, count) for classes in dict.fromkeys(groups)]
