"""Telling the name of a model on the Hugging Face hub from a path."""

import re
from pathlib import Path

NAME = re.compile(r"(hf:|hf-hub:)?([A-Za-z0-9][\w.-]*)/([A-Za-z0-9][\w.-]*)")
FILE_SUFFIXES = (".keras", ".h5", ".hdf5", ".pt", ".pt2", ".pth", ".onnx", ".safetensors", ".pkl", ".pb")


def hub_name(source: str) -> str | None:
    """OWNER/NAME, unless it looks like a mistyped path: that must not be sent to the hub. `hf:` settles the doubt."""
    match = NAME.fullmatch(source)
    if match is None or (not match[1] and (Path(match[2]).exists() or source.lower().endswith(FILE_SUFFIXES))):
        return None
    return f"{match[2]}/{match[3]}"
