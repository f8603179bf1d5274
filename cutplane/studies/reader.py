"""From a study's name or path to what it says at one scale."""

import os
import re
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Any

import pydantic

from cutplane.errors import InputError
from cutplane.studies.schema import FORMAT_VERSION, Study
from cutplane.studies.yaml_text import read_yaml

BUNDLED = {path.stem: path for path in sorted(Path(str(resources.files("cutplane.studies")), "bundled").glob("*.yaml"))}
DEFAULT_SCALE = "quick"
GUIDE = "docs/studies.md describes the format."


@dataclass(frozen=True)
class StudyFile:
    """`name` is safe in a tag. Relative paths in the file start at `folder`."""

    name: str
    scale: str | None
    folder: Path
    study: Study


def _merged(base: Any, changes: Any, depth: int = 0) -> Any:
    """A scale changes a step's parameters and axes one by one. An axis is replaced whole."""
    if not (isinstance(base, dict) and isinstance(changes, dict)) or depth > 3:
        return changes
    return base | {key: _merged(base.get(key), value, depth + 1) for key, value in changes.items()}


def _at_scale(document: dict[str, Any], scale: str | None) -> tuple[str | None, dict[str, Any]]:
    scales = document.pop("scales", {})
    if not isinstance(scales, dict) or not all(isinstance(changes, dict) for changes in scales.values()):
        raise InputError(f"`scales` must give each scale's changes under its name. {GUIDE}")
    if not scales and scale is None:
        return None, document
    if (scale := scale or DEFAULT_SCALE) not in scales:
        remedy = f"Give --scale {' or '.join(scales)}." if scales else "Leave out --scale."
        raise InputError(f"The study has no scale {scale!r}. {remedy}")
    return scale, _merged(document, scales[scale])


def _problem(error: pydantic.ValidationError) -> str:
    first = error.errors()[0]
    # Pydantic also names the member of a union that it tried.
    place = [
        str(part + 1) if isinstance(part, int) else part
        for part in first["loc"]
        if isinstance(part, int) or not (part == "str" or "[" in part)
    ]
    cause = {
        "extra_forbidden": "there is no such key",
        "missing": "it is missing",
        "model_type": "it should hold keys and values",
        "dict_type": "it should hold keys and values",
    }.get(first["type"], first["msg"].removeprefix("Value error, "))
    return f"{' > '.join(place)}: {cause[0].lower()}{cause[1:]}"


def read_study(source: str, scale: str | None = None) -> StudyFile:
    # Unlike pathlib, os.path takes any text without raising.
    path = BUNDLED.get(source) or Path(os.path.expanduser(source)).absolute()  # noqa: PTH111
    if not os.path.isfile(path):  # noqa: PTH113
        raise InputError(f"There is no study file {path}. The bundled studies are {', '.join(BUNDLED)}.")
    document = read_yaml(path)
    if not isinstance(document, dict):
        raise InputError(f"{path} has no `steps`. {GUIDE}")
    if (version := document.get("version", str(FORMAT_VERSION))) != str(FORMAT_VERSION):
        raise InputError(f"{path} has version {version}, and this cutplane reads {FORMAT_VERSION}. Upgrade cutplane.")
    scale, document = _at_scale(document, scale)
    try:
        study = Study.model_validate(document)
    except pydantic.ValidationError as error:
        raise InputError(f"In {path}, at {_problem(error)}. {GUIDE}") from None
    return StudyFile(re.sub(r"[^\w-]", "-", path.stem, flags=re.ASCII)[:100], scale, path.parent, study)
