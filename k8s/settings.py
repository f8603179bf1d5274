"""Cluster settings from a file, overridden by options."""

import difflib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cutplane.errors import InputError
from cutplane.specs.cluster import ClusterSpec
from cutplane.specs.kinds import Several
from cutplane.studies.yaml_text import read_yaml

FILE_VARIABLE = "CUTPLANE_K8S_SETTINGS"


def _values(document: Any, source: object) -> dict[str, Any]:
    if not isinstance(document, Mapping):
        raise InputError(f"{source} must hold settings by name, such as `image: cutplane:gpu`.")
    kinds = {field.name: field.metadata["kind"] for field in ClusterSpec.fields()}
    values = {}
    for key, value in document.items():
        if (name := key.replace("-", "_")) not in kinds:
            near = difflib.get_close_matches(name, kinds, 1)
            remedy = f"Did you mean `{near[0]}`?" if near else f"The settings are {', '.join(kinds)}."
            raise InputError(f"{source} has an unknown setting `{key}`. {remedy}")
        if isinstance(value, Mapping) and isinstance(kinds[name], Several):
            value = [f"{label}={text}" for label, text in value.items()]
        values[name] = None if value == [] else value
    return values


def read_settings(file: str | None, given: Mapping[str, Any]) -> ClusterSpec:
    file = file or os.environ.get(FILE_VARIABLE)
    saved = _values(read_yaml(Path(file)), file) if file else {}
    return ClusterSpec(**saved | _values(given, "The backend's configuration"))
