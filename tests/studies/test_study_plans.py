import json
from collections import Counter

import numpy as np
import pytest

import cutplane
from cutplane import InputError
from cutplane.specs import StudySpec
from cutplane.studies.reader import BUNDLED
from cutplane.studies.study import plan_study
from cutplane.studies.task import Task

STUDY = """\
title: Größe
steps:
  models:
    run: train
    learning_rate: 1e-3
    grid:
      width: [0.5, 1]
      seed: 0..3
  probes:
    run: probe
    from: models
    targets: 0,1+2
claims:
  - {text: Wider is lower, y: d_star_50/mean, trend: width, below: 1}
"""
# Trainings, robustness runs, intrinsic runs and probes.
PAPER_TASKS = {
    "architectures": (2 * 3, 0, 0, 2 * 3 * 2),
    "classes": (2, 0, 0, 2 * 2),
    "datasets": (4 * 3, 0, 0, 4 * 3 * 2),
    "ensembles": (20, 0, 0, (20 + 10 + 6 + 4 + 2) * 2),
    "intrinsic-datasets": (0, 0, 7, 0),
    "known-dimension": (3 * 10, 0, 3, 3 * 10 * 2),
    "random-labels": (2 * 3, 0, 0, 2 * 3 * 2),
    "reinitialisation": (2, 0, 0, 2 * 2),
    "resolution": (5 * 12 * 5, 0, 0, 0),
    "robustness": (11 * 15, 11 * 15, 0, 11 * 15 * 2),
    "sample-complexity": (5 * 12 * 5, 0, 0, 0),
    "sparsity": (3, 0, 0, 3 * 8 * 2),
    "training-size": (7 * 2, 0, 0, 7 * 2 * 2),
    "training-stage": (2, 0, 0, 2 * 11 * 2),
}


@pytest.fixture
def plan_of(tmp_path):
    def plan(text=STUDY, encoding="utf-8", folder=".", **parameters):
        path = tmp_path / folder / "study.yaml"
        path.write_bytes(text.encode(encoding))
        return plan_study(StudySpec(study=path, **parameters))

    return plan


def keys(plan):
    return [task.key for task in plan.tasks]


def specs(plan, entry_point):
    return [task.spec(task.needs) for task in plan.tasks if task.entry_point == entry_point]


@pytest.mark.parametrize("name", sorted(set(BUNDLED) - {"demo"}))
def test_every_bundled_study_plans_at_both_scales(name):
    paper, quick = (plan_study(StudySpec(study=name, scale=scale)) for scale in ("paper", "quick"))
    counts = Counter(task.entry_point for task in paper.tasks)
    assert tuple(counts[kind] for kind in ("train", "robustness", "intrinsic", "probe")) == PAPER_TASKS[name]
    for plan in (paper, quick):
        assert plan.file.study.claims
        assert plan.file.study.figures
        done = set()
        for stage in plan.stages:
            assert all(done.issuperset(task.needs) for task in stage)
            done.update(task.key for task in stage)
        assert done == set(keys(plan))


def test_the_robustness_study_has_the_published_settings():
    plan = plan_study(StudySpec(study="robustness", scale="paper"))
    trained = [
        (s.recipe, s.dataset, s.network.family, s.network.depth, s.network.width, s.seed) for s in specs(plan, "train")
    ]
    assert trained == [("paper-wrn", "cifar10", "wrn", 28, w, seed) for w in range(2, 13) for seed in range(15)]
    assert {(s.targets, s.protocol) for s in specs(plan, "probe")} == {(("0", "1"), "ball"), (("0", "1"), "paper")}
    assert {(s.noise_std, s.corruption_source) for s in specs(plan, "robustness")} == {(0.05, "official")}
    assert set(Counter(key for task in plan.tasks for key in task.needs).values()) == {3}


def test_the_size_study_has_the_published_sizes():
    trained = specs(plan_study(StudySpec(study="training-size", scale="paper")), "train")
    sizes = {(size, None) for size in (250, 500, 1500, 5000, 15000, None)} | {(None, "flip-shift")}
    assert {(spec.train_size, spec.augmentation) for spec in trained} == sizes


@pytest.mark.parametrize("scale", ["paper", "quick"])
def test_studies_share_their_models(scale):
    plans = [plan_study(StudySpec(study=name, scale=scale)) for name in ("classes", "sparsity", "reinitialisation")]
    assert len(set.intersection(*({task.key for task in plan.stages[0]} for plan in plans))) == 2


def test_keys_are_those_of_the_first_release_so_its_runs_are_reused():
    found = [plan_study(StudySpec(study=name)).key for name in ("demo", "known-dimension")]
    assert found == ["6aaf187ed5b48283c4af1f069f4c2c03", "5f5e1977cd3d55768678ca0d21fb2d2b"]


def test_a_key_follows_the_meaning_and_not_the_spelling(plan_of):
    respelled = STUDY.replace("1e-3", "0.001\n    batch-size: 128").replace("0,1+2", '[0, "1+2"]').replace("0.5", "1/2")
    assert keys(plan_of(respelled.replace("models", "nets").replace("trend: width", "by: width"))) == keys(plan_of())
    assert not set(keys(plan_of(STUDY.replace("1e-3", "2e-3")))) & set(keys(plan_of()))


def test_a_key_follows_a_files_contents_and_not_its_place(plan_of, tmp_path):
    found = []
    for folder, value in (("a", 0), ("b", 0), ("c", 1)):
        (tmp_path / folder).mkdir()
        np.save(tmp_path / folder / "my data.npy", value)
        found.append(keys(plan_of(STUDY.replace("learning_rate: 1e-3", "dataset: my data.npy"), folder=folder)))
    assert found[0] == found[1] != found[2]


def test_a_probe_has_its_models_seed_and_the_studys_seed_shifts_both(plan_of):
    plan = plan_of(seed=100)
    assert [s.seed for s in specs(plan, "train")] == [s.seed for s in specs(plan, "probe")] == [100, 101, 102, 103] * 2


def test_ensembles_have_one_width_and_share_no_member(plan_of):
    plan = plan_of(STUDY.replace("from: models", "from: models\n    ensemble: 2"))
    trainings, probes = plan.stages
    assert [task.needs for task in probes] == np.reshape([task.key for task in trainings], (4, 2)).tolist()


def test_a_task_survives_json(plan_of):
    tasks = plan_of().tasks
    assert [Task.from_document(json.loads(json.dumps(t.document()))).key for t in tasks] == [t.key for t in tasks]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_gives_the_same_plan(plan_of, encoding):
    assert plan_of(STUDY.replace("\n", " \r\n"), encoding).key == plan_of().key


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("learning_rate", "lerning_rate", "Did you mean `learning_rate`"),
        ("1e-3", "fast", "step `models`.*not a finite number"),
        ("1e-3", "", "has no value"),
        ("1e-3", "[1, 2]", "Put several under `grid`"),
        ("learning_rate: 1e-3", "width: 2", "both fixed and an axis"),
        ("learning_rate: 1e-3", "run: train", "line 5 repeats a key"),
        ("learning_rate: 1e-3", "dataset: cifar11", "no file or folder"),
        ("learning_rate: 1e-3", "dataset: ~no-such-user/x", "no file or folder"),
        ("learning_rate: 1e-3", "dataset: " + "x" * 300, "no file or folder"),
        ("    learning_rate", "\tlearning_rate", "indented with spaces"),
        ("[0.5, 1]", "[1, 1]", "a value twice"),
        ("[0.5, 1]", "[1, 1.0]", "the same task"),
        ("[0.5, 1]", "[]", "is empty"),
        ("0..3", "0..999999999", "past the limit"),
        ("0..3", "0..15000", "past the limit"),
        ("run: probe", "run: rm -rf", "steps > probes > run"),
        ("from: models", "from: probes", "must name a `train` step"),
        ("from: models", "from: models\n    epoch: 3", "keeps no model of epoch 3"),
        ("from: models", "from: models\n    ensemble: 5", "Add seeds"),
        ("claims", "claim", "claim: there is no such key"),
        ("y: d_star_50/mean", "y: noise_drop", "No step measures `noise_drop`"),
        ("trend: width", "trend: depth", "no axis `depth`"),
        ("trend: width", "where: {width: 3}", "never 3"),
        ("trend: width", "trend: seed", "must be positive"),
        (", below: 1", "", "claims > 1: give `above`"),
        ("title: Größe", "version: 2", "Upgrade"),
        ("title: Größe", "title: &loop [*loop]", "Cannot read"),
        (STUDY, "", "has no `steps`"),
    ],
)
def test_a_slip_is_named_before_any_work(plan_of, old, new, message):
    with pytest.raises(InputError, match=message):
        plan_of(STUDY.replace(old, new))


def test_an_unknown_scale_or_study_lists_the_choices():
    with pytest.raises(InputError, match="paper or quick"):
        cutplane.study(study="classes", scale="huge")
    with pytest.raises(InputError, match="random-labels"):
        cutplane.study(study="random")
    assert list(cutplane.study(study="list")["studies"]) == list(BUNDLED)


def test_a_dry_run_prints_the_plan_and_logs_nothing(cli, store):
    done = cli("study", "--dry-run")
    assert done.stdout.endswith("24 tasks: 8 train, 8 robustness, 8 probe.\n")
    assert not store.search_runs([store.experiment_id])
