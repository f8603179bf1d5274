"""The names of the architectures."""

import re
from dataclasses import dataclass

from cutplane.errors import InputError

NAMES = "simple-cnn, resnet-20 (any depth 6n+2), resnet-18, wrn-28-10 (any depth 6n+4 and width), vit or vit-DEPTH"
NAME = re.compile(r"(simple-?cnn|resnet|wrn|vit)(?:-?(\d{1,9}))?(?:-(\d{1,9}))?")
DEFAULT_DEPTHS = {"simple-cnn": 4, "vit": 6}
MAX_DEPTH = 1202
MAX_PARAMETERS = 1e9


@dataclass(frozen=True)
class Architecture:
    family: str
    depth: int
    width: float = 1.0

    @classmethod
    def parse(cls, name: str, width: float | None = None) -> "Architecture":
        unknown = InputError(f"There is no --architecture {name!r}. Choose {NAMES}.")
        if not (match := NAME.fullmatch(name.lower())):
            raise unknown
        family = match[1].replace("simplecnn", "simple-cnn")
        depth = int(match[2] or DEFAULT_DEPTHS.get(family, 0))
        has_depth = {
            "simple-cnn": match[2] is None,
            "resnet": depth == 18 or (depth >= 8 and depth % 6 == 2),
            "wrn": depth >= 10 and depth % 6 == 4,
            "vit": depth >= 1,
        }
        if not has_depth[family] or (match[3] and family != "wrn"):
            raise unknown
        if match[3] and width not in (None, int(match[3])):
            raise InputError(f"--width {width:g} contradicts --architecture {name}. Give wrn-{depth}, or no --width.")
        architecture = cls(family, depth, float(match[3] or width or 1))
        if architecture.width == 0:
            raise unknown
        if depth > MAX_DEPTH or architecture.rough_parameters > MAX_PARAMETERS:
            raise InputError(
                f"--architecture {name} at width {architecture.width:g} is past the limit of {MAX_DEPTH} layers "
                f"or {MAX_PARAMETERS:,.0f} parameters. Choose a smaller one."
            )
        return architecture

    @property
    def rough_parameters(self) -> float:
        a_layer = {"simple-cnn": 32e3, "resnet": 620e3 if self.depth == 18 else 16e3, "wrn": 14e3, "vit": 445e3}
        return a_layer[self.family] * self.depth * self.width * self.width
