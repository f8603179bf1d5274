"""YAML as people write it, with every scalar left as text for a spec to convert."""

from pathlib import Path
from typing import Any

import yaml

from cutplane.errors import InputError, reading

MAX_BYTES = 1_000_000
MAX_VALUES = 200_000


def _plain(root: yaml.Node | None) -> Any:
    """YAML's own guesses would make `010` 8 and `no` false. A repeated key is refused."""
    count = 0

    def convert(node: yaml.Node) -> Any:
        nonlocal count
        if (count := count + 1) > MAX_VALUES:
            raise ValueError(f"it holds over {MAX_VALUES:,} values")
        if isinstance(node, yaml.SequenceNode):
            return [convert(item) for item in node.value]
        if not isinstance(node, yaml.MappingNode):
            return node.value.strip()
        mapping: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode) or key.value in mapping:
                raise ValueError(f"line {key.start_mark.line + 1} repeats a key, or has one that is not a name")
            mapping[key.value] = convert(value)
        return {**mapping.pop("<<", {}), **mapping}

    return None if root is None else convert(root)


def read_yaml(path: Path) -> Any:
    with reading(path, "It must be YAML, saved as UTF-8 and indented with spaces."), path.open("rb") as file:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is over {MAX_BYTES:,} bytes, too large for a study or its settings.")
        return _plain(yaml.compose(file, yaml.BaseLoader))
