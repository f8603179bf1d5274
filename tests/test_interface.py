"""What all entry points share."""

import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import cutplane
from cutplane.specs import SPECS

ROOT = Path(__file__).parent.parent


def test_generated_files_are_up_to_date():
    for name, render in runpy.run_path(ROOT / "tools/generate.py")["GENERATED"].items():
        assert (ROOT / name).read_text(encoding="utf-8") == render(), "Run python tools/generate.py"


@pytest.mark.parametrize("spec", SPECS)
def test_a_spec_reads_its_own_text_and_has_a_python_function(spec):
    assert spec(**spec().as_text()) == spec()
    assert getattr(cutplane, spec.entry_point).__doc__ == spec.__doc__


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "cutplane", "probe", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "--precision" in done.stdout
    assert "click" in imported
    assert not imported & {"tensorflow", "keras", "mlflow", "numpy"}


def test_bad_input_exits_with_2_and_one_line(cli):
    done = cli("probe", "--radius", "-1")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert done.stderr.startswith("Error: Invalid --radius")
