"""The manual's quick commands work as written. They are the fenced blocks that open with `sh ci` or `python ci`."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = {page.name: page.read_text(encoding="utf-8") for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}
MARKED = re.compile(r"^```(sh|python) ci\n(.*?)^```", re.MULTILINE | re.DOTALL)


def run(*command):
    """The environment of the tests stands in for the one that `uv run` would make."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"PATH": path}, check=False)
    assert done.returncode == 0, f"{command[-1]}\n{done.stderr[-3000:]}"
    return done.stdout


@pytest.mark.parametrize("page", [name for name, text in PAGES.items() if MARKED.search(text)])
def test_the_marked_blocks_of_a_page_run_in_order(store, page):
    for name in ("MLproject", "conda.yaml", "examples"):
        Path(name).symlink_to(ROOT / name)
    for language, code in MARKED.findall(PAGES[page]):
        if language == "python":
            run("python", "-c", code)
        else:
            run("bash", "-e", "-o", "pipefail", "-c", re.sub(r"^uv run ", "", code, flags=re.MULTILINE))
    assert not store.search_runs([store.experiment_id], "attributes.status != 'FINISHED'")


def test_the_example_finds_that_noise_raises_d_star(store):
    printed = run("python", ROOT / "examples/own_model.py")
    assert "B's d*50 is higher than A's" in printed
    assert re.search(r"dimension of the features: \d\.\d in 64 values", printed)
    assert len(store.search_runs([store.experiment_id], "attributes.status = 'FINISHED'")) == 3


@pytest.mark.parametrize("page", PAGES)
def test_links_between_pages_lead_somewhere(page):
    folder = ROOT if page == "README.md" else ROOT / "docs"
    for target, heading in re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", PAGES[page]):
        assert (folder / target).exists(), target
        if heading:
            titles = re.findall(r"^#+ (.*)", PAGES[Path(target).name or page], re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles], target
