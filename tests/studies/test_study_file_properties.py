"""Whatever a study file holds, it gives a plan that can be reported on, or one clear error."""

import copy
from contextlib import suppress

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from cutplane import InputError
from cutplane.specs import StudySpec
from cutplane.studies.claims import judge
from cutplane.studies.overview import overview
from cutplane.studies.study import plan_study
from cutplane.studies.table import tidy_table

STUDY = {
    "version": 1,
    "steps": {
        "models": {"run": "train", "snapshots": 1, "grid": {"width": [1, 2], "seed": "0..1"}},
        "noise": {"run": "robustness", "from": "models", "epoch": 1, "grid": {"level": {"low": {"noise_std": 0.1}}}},
        "own": {"run": "robustness", "ensemble": 2, "from": "models"},
    },
    "crossings": {"needed": {"of": "test_accuracy", "along": "width", "reaches": 0.5}},
    "claims": [
        {"text": "a", "y": "test_accuracy", "ratio": [{"width": 1}, {"width": 2}], "by": "seed", "above": 1},
        {"text": "b", "y": "noise_accuracy", "correlation": "needed", "where": {"step": "noise"}, "below": 0},
        {"text": "c", "y": "test_accuracy", "trend": "width", "below": 1},
    ],
    "figures": [{"x": "width", "y": ["noise_accuracy"], "series": "level"}],
    "scales": {"quick": {"steps": {"models": {"epochs": 2}}}},
}
WORDS = ["", "0", "-1", "1..0", "0..2", "1e999", "1/0", "*", "[", "a,b", ".", "~nobody", "\0", "x" * 300, "auto", "<<"]
WORDS += ["seed", "metric", "step", "model", "dataset", "grid", "run", "from", "width", "models", "train", "needed"]
words = st.sampled_from(WORDS) | st.text(max_size=4)
values = st.recursive(
    words, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(words, inner, max_size=2), max_leaves=3
)
many = settings(max_examples=400, suppress_health_check=[HealthCheck.function_scoped_fixture])


def places(node, path=()):
    for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield (*path, key)
        yield from places(node[key], (*path, key))


@pytest.fixture
def use(tmp_path):
    def plan_and_judge(content):
        (tmp_path / "s.yaml").write_bytes(content)
        plan = plan_study(StudySpec(study=tmp_path / "s.yaml"))
        scored = [task.key for task in plan.tasks if task.entry_point in ("train", "robustness")]
        results = {key: {"test_accuracy": (n + 1) / 9, "noise_accuracy": 1 / (n + 1)} for n, key in enumerate(scored)}
        table = tidy_table(plan, {key: key for key in results}, results)
        overview(plan, table)
        return [finding for claim in plan.file.study.claims for finding in judge(claim, table, plan.axes)]

    return plan_and_judge


def test_the_unchanged_study_is_judged(use):
    assert len(use(yaml.safe_dump(STUDY).encode())) == 4


@many
@given(st.sampled_from(list(places(STUDY))), st.sampled_from(["replace", "rename", "remove", "add"]), words, values)
def test_any_one_change(use, place, change, word, value):
    parent = document = copy.deepcopy(STUDY)
    for key in place[:-1]:
        parent = parent[key]
    if change == "remove":
        del parent[place[-1]]
    elif change == "replace" or isinstance(parent, list):
        parent[place[-1]] = value
    else:
        parent[word] = parent.pop(place[-1]) if change == "rename" else value
    with suppress(InputError):
        use(yaml.safe_dump(document).encode())


@settings(many, max_examples=100)
@given(st.integers(0, 700), st.integers(0, 20), st.binary(max_size=4))
def test_any_damage_to_the_bytes(use, start, length, inserted):
    content = yaml.safe_dump(STUDY).encode()
    with suppress(InputError):
        use(content[:start] + inserted + content[start + length :])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("#" * 1_000_001, "over 1,000,000 bytes"),
        ("a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60)), "over 200,000 values"),
        ("[" * 5000, "Cannot read"),
        ("steps: {a: {run: train, grid: {seed: 0..9999, epochs: 1..9999, width: 1..9999}}}", "past the limit"),
    ],
    ids=["bytes", "aliases", "nesting", "grid"],
)
def test_a_file_past_a_limit_is_refused(use, content, message):
    with pytest.raises(InputError, match=message):
        use(content.encode())
