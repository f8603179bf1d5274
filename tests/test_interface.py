"""What all entry points share."""

import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cutplane
from cutplane.specs import SPECS
from cutplane.specs.cluster import ClusterSpec

ROOT = Path(__file__).parent.parent
AWKWARD = [
    "",
    " ",
    ",",
    "1,",
    "auto,",
    " auto",
    "none",
    "-0",
    "1e999",
    "nan",
    "1/0",
    "1/3",
    "²",
    "1_0",
    "9" * 5000,
    "wrn-28-",
]
TEXTS = st.sampled_from(AWKWARD) | st.text(max_size=6) | st.integers().map(str) | st.floats().map(str)


def test_generated_files_are_up_to_date():
    for name, render in runpy.run_path(ROOT / "tools/generate.py")["GENERATED"].items():
        assert (ROOT / name).read_text(encoding="utf-8") == render(), "Run python tools/generate.py"


@pytest.mark.parametrize("spec", SPECS)
def test_a_spec_reads_its_own_text_and_has_a_python_function(spec):
    assert spec(**spec().as_text()) == spec()
    assert getattr(cutplane, spec.entry_point).__doc__ == spec.__doc__


@pytest.mark.parametrize("spec", [*SPECS, ClusterSpec])
@settings(max_examples=300)
@given(st.data())
def test_any_text_is_refused_or_read_as_a_value_that_survives_its_own_text(spec, data):
    """Study tasks and Jobs carry their parameters as text."""
    names = st.sampled_from([field.name for field in spec.fields()])
    try:
        read = spec(**data.draw(st.dictionaries(names, TEXTS, min_size=1, max_size=2)))
    except cutplane.InputError as error:
        assert "\n" not in str(error)  # noqa: PT017
    else:
        assert spec(**read.as_text()) == spec(**read.changed()) == read


@pytest.mark.parametrize("words", ["probe", "k8s submit probe"])
def test_help_loads_no_heavy_library(words):
    command = [sys.executable, "-X", "importtime", "-m", "cutplane", *words.split(), "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "--precision" in done.stdout
    assert "click" in imported
    assert not imported & {"tensorflow", "keras", "mlflow", "numpy", "kubernetes", "torch"}


def test_bad_input_exits_with_2_and_one_line(cli):
    done = cli("probe", "--radius", "-1")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert done.stderr.startswith("Error: Invalid --radius")
