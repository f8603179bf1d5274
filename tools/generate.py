"""Write the files that derive from the specs and pyproject.toml: `python tools/generate.py`."""

import tomllib
from pathlib import Path

import click
import yaml

from cutplane.specs import SPECS
from cutplane.specs.base import as_text, flag
from cutplane.specs.cluster import ClusterSpec

ROOT = Path(__file__).parent.parent
NOTICE = "Written by tools/generate.py. Edit its sources, not this file."


def _yaml(document: dict[str, object]) -> str:
    return f"# {NOTICE}\n" + yaml.safe_dump(document, sort_keys=False, width=110)


def mlproject() -> str:
    entry_points = {}
    for spec in SPECS:
        # `mlflow run` has its own options for these two, and has made the run before we start.
        fields = [field for field in spec.fields() if field.name not in ("experiment", "run_name")]
        options = " ".join(f"{flag(field.name)}={{{field.name}}}" for field in fields)
        entry_points[spec.entry_point] = {
            "parameters": {f.name: {"type": "string", "default": as_text(f, f.default)} for f in fields},
            "command": f"python -m cutplane --from-mlflow-run {spec.entry_point} {options}",
        }
    return _yaml({"name": "cutplane", "conda_env": "conda.yaml", "entry_points": entry_points})


def conda_environment() -> str:
    requirements = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    dependencies = ["python=3.11", "pip", {"pip": requirements}]
    return _yaml({"name": "cutplane", "channels": ["conda-forge"], "dependencies": dependencies})


def reference() -> str:
    lines = [
        f"<!-- {NOTICE} -->",
        "# Parameters",
        "",
        "`-P some_key=value` for `mlflow run`, `--some-key value` for `cutplane`, `some_key=value` in Python.",
    ]
    for spec in (*SPECS, ClusterSpec):
        lines += ["", f"## {spec.entry_point}", "", str(spec.__doc__), ""]
        lines += ["| Parameter | Type | Default | Meaning |", "|---|---|---|---|"]
        for field in spec.fields():
            kind = field.metadata["kind"]
            values = ", ".join(kind.choices) if isinstance(kind, click.Choice) else kind.name
            default = as_text(field, field.default)
            lines.append(f"| `{field.name}` | {values} | `{default}` | {field.metadata['help']} |")
    return "\n".join(lines) + "\n"


GENERATED = {"MLproject": mlproject, "conda.yaml": conda_environment, "docs/parameters.md": reference}

if __name__ == "__main__":
    for name, render in GENERATED.items():
        (ROOT / name).write_text(render(), encoding="utf-8")
