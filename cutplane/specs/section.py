"""Parameters of `section`."""

from dataclasses import dataclass
from typing import ClassVar

import click

from cutplane.errors import InputError
from cutplane.specs.base import parameter
from cutplane.specs.common import ClassifierSpec
from cutplane.specs.kinds import POSITIVE, Integer, Several


@dataclass(frozen=True, kw_only=True)
class SectionSpec(ClassifierSpec):
    """Draw a two-dimensional slice of input space, coloured by class."""

    entry_point: ClassVar[str] = "section"

    plane: str = parameter(
        "images",
        click.Choice(["images", "random"]),
        "The plane through three images, or a random plane through one.",
    )
    classes: tuple[str, ...] | None = parameter(
        None,
        Several(click.STRING),
        "The classes of those images, by index or name. By default, drawn by seed.",
    )
    extent: float = parameter(1.5, POSITIVE, "Half the slice's width, in median distances between two images.")
    resolution: int = parameter(101, Integer(3, 1001), "Points along each side.")

    @property
    def image_count(self) -> int:
        return 3 if self.plane == "images" else 1

    def check(self) -> None:
        if self.classes is not None and len(self.classes) != self.image_count:
            raise InputError(
                f"--plane {self.plane} needs {self.image_count} --classes, but {len(self.classes)} were given."
            )
