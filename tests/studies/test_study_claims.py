"""From the tasks' results to verdicts and figures, on results whose answers are known."""

import numpy as np
import pandas as pd
import pytest
import yaml

from cutplane.plots.study import Captions, comparison_figure
from cutplane.specs import StudySpec
from cutplane.studies.claims import judge
from cutplane.studies.figures import draw
from cutplane.studies.overview import overview
from cutplane.studies.study import plan_study
from cutplane.studies.table import paired, tidy_table
from cutplane.training.data.loading import load_dataset

STEPS = {
    "models": {"run": "train", "grid": {"train_size": [10, 20, 40, 80, 160], "seed": [0, 1, 2]}},
    "probes": {"run": "probe", "from": "models"},
    "noise": {"run": "robustness", "from": "models"},
}
GRID = [1, 784]


def probe_result(*d_stars):
    """None is a class that is not reached."""

    def entry(key, value):
        found = {"status": "ok", "value": value, "low": value / 1.1, "high": value * 1.1} if value else {}
        estimate = {"status": "not_reached", "value": None} | found
        return {"key": key, "dims": GRID, "d_star": {"50": estimate}, "d_top": None}

    mean = entry("mean", float(np.mean(d_stars)) if all(d_stars) else None)
    return {"mean": mean, "targets": [entry(f"class_{index}", value) for index, value in enumerate(d_stars)]}


def halving(size, seed):
    return probe_result(*np.array([1, 3]) * 800 / size * (1 + seed / 50))


@pytest.fixture
def results(tmp_path):
    def make(probe=halving, **sections):
        (tmp_path / "s.yaml").write_text(yaml.safe_dump({"steps": STEPS, **sections}))
        plan = plan_study(StudySpec(study=tmp_path / "s.yaml"))
        found = {}
        for cell in plan.cells:
            size, seed = int(cell.labels["train_size"]), int(cell.labels["seed"])
            scores = {"test_accuracy": 0.5 + 0.1 * np.log2(size / 10), "noise_drop": 1 / size + seed / 1000}
            if result := probe(size, seed) if cell.step == "probes" else scores:
                found[cell.task.key] = result
        return plan, tidy_table(plan, {key: key for key in found}, found)

    return make


@pytest.fixture
def finding(results):
    def find(probe=halving, **claim):
        plan, table = results(probe, claims=[{"text": "", "y": "d_star_50/mean"} | claim])
        (found,) = judge(plan.file.study.claims[0], table, plan.axes)
        return found

    return find


@pytest.mark.parametrize(
    ("claim", "effect", "verdict"),
    [
        ({"trend": "train_size", "below": 1}, 0.5, "confirmed"),
        ({"trend": "train_size", "above": 1}, 0.5, "contradicted"),
        ({"trend": "train_size", "above": 0.499}, 0.5, "undecided"),
        ({"trend": "train_size", "above": 0.4, "below": 0.6}, 0.5, "confirmed"),
        ({"trend": "train_size", "above": 0.2, "below": 0.4}, 0.5, "contradicted"),
        ({"ratio": [{"train_size": 10}, {"train_size": 80}], "above": 1}, 8, "confirmed"),
        ({"y": "d_star_50/largest", "where": {"train_size": 80, "seed": 0}, "below": 34}, 30, "confirmed"),
        ({"y": "d_star_50/largest", "where": {"train_size": 80, "seed": 0}, "below": 32}, 30, "undecided"),
        ({"correlation": "noise_drop", "above": 0}, 1, "confirmed"),
        ({"correlation": "noise_drop", "below": 0}, 1, "contradicted"),
    ],
)
def test_effect_and_verdict(finding, claim, effect, verdict):
    found = finding(**claim)
    assert (found.effect, found.verdict) == (pytest.approx(effect), verdict)


def test_a_class_that_is_never_reached_shows_a_direction_but_no_size(finding):
    def probe(size, seed):
        return probe_result(10 + seed, None if size == 10 else 10)

    ratio = [{"train_size": 10}, {"train_size": 20}]
    found = finding(probe, ratio=ratio, above=1)
    assert (found.verdict, found.basis) == ("confirmed", "3 seeds; 3 of 6 values are bounds")
    assert finding(probe, ratio=ratio, below=1000).verdict == "undecided"


def test_failed_tasks_are_counted_and_decide_nothing(finding):
    def probe(size, seed):
        return None if size == 10 else halving(size, seed)

    found = finding(probe, ratio=[{"train_size": 10}, {"train_size": 20}], above=1)
    assert (found.effect, found.verdict) == (None, "undecided")
    assert "3 without a value" in finding(probe, trend="train_size", below=1).basis


def test_equal_repeats_give_no_interval(finding):
    assert finding(lambda size, _: probe_result(size), trend="train_size", above=1).verdict == "undecided"


@pytest.mark.parametrize(
    ("reaches", "status", "size"), [(0.65, "ok", 20 * 2**0.5), (0.4, "below_grid", 10), (0.95, "not_reached", 160)]
)
def test_a_crossing_is_interpolated_and_never_extrapolated(results, reaches, status, size):
    _, table = results(crossings={"needed": {"of": "test_accuracy", "along": "train_size", "reaches": reaches}})
    rows = table[table["metric"] == "needed"]
    assert list(rows["status"]) == [status] * 3
    assert list(rows["value" if status == "ok" else "bound"]) == pytest.approx([size] * 3)


@pytest.mark.parametrize(
    "figure",
    [
        {"x": "train_size", "y": "d_star_50/*", "overlay": "codimensions"},
        {"x": "metric", "y": "d_star_50/class_*", "series": "seed", "panels": "train_size"},
        {"x": "noise_drop", "y": "d_star_50/mean", "series": "train_size"},
    ],
)
def test_a_figure_is_drawn_if_there_is_anything_to_show(results, figure):
    pictures = []
    for probe in (halving, lambda *_: None):
        plan, table = results(probe, figures=[figure])
        pictures.append(draw(plan.file.study.figures[0], table, plan.axes, None))
    assert pictures[0].png.startswith(b"\x89PNG")
    assert pictures[1] is None


def test_the_overview_has_each_configurations_mean_and_marks_bounds(results):
    rows = overview(*results(lambda size, seed: probe_result(None if size == 10 else size + seed))).rows
    assert len(rows) == 10
    assert ("probes", "train_size=20", "d_star_50/mean", "21.0", "20.0 to 22.0", 3) in rows
    assert ("probes", "train_size=10", "d_star_50/mean", "≥784", "784 to 784", 3) in rows


MODELS = {"model": ["lab/a", "lab/b"]}
SETS = {"dataset": ["mnist", "cifar10"]}


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ({"run": "probe", "grid": MODELS | {"seed": [0, 1]}}, {"run": "robustness", "grid": MODELS}, [1, 1, 2, 2]),
        ({"run": "probe", "model": "lab/b"}, {"run": "robustness", "grid": MODELS}, [2]),
        ({"run": "probe", "grid": SETS}, {"run": "robustness", "grid": SETS}, [1, 2]),
        ({"run": "train", "grid": SETS}, {"run": "intrinsic", "grid": SETS}, [1, 2]),
        ({"run": "probe"}, {"run": "robustness", "grid": MODELS}, [np.nan]),
        ({"run": "probe"}, {"run": "intrinsic", "grid": SETS}, [np.nan]),
    ],
)
def test_two_metrics_are_paired_by_model_and_shared_axes_and_never_by_chance(tmp_path, first, second, expected):
    (tmp_path / "s.yaml").write_text(yaml.safe_dump({"steps": {"first": first, "second": second}}, sort_keys=False))
    plan, found = plan_study(StudySpec(study=tmp_path / "s.yaml")), {}
    for step in ("first", "second"):
        for value, cell in enumerate((cell for cell in plan.cells if cell.step == step), 1):
            estimates = {"data": [0], "estimates": [{"estimator": "twonn", "k": None, "value": value}]}
            found[cell.task.key] = probe_result(9) | estimates | {"test_accuracy": 1, "noise_drop": value}
    table = tidy_table(plan, {key: key for key in found}, found)
    rows = table[table["step"] == "first"].drop_duplicates("run_id")
    metric = "noise_drop" if second["run"] == "robustness" else "dimension/twonn"
    np.testing.assert_array_equal(paired(table, rows, metric), expected)


def test_every_panel_has_room_for_the_points_of_all():
    points = pd.DataFrame(
        {"panel": ["a", "b"], "series": "", "x": "1", "y": [1, 5], "low": 1, "high": 1, "status": "ok"}
    )
    for panel in comparison_figure(points, Captions("x", "y")).axes:
        assert panel.get_ylim()[0] < 1 < 5 < panel.get_ylim()[1]


def test_generated_data_changes_only_its_resolution():
    small, large = load_dataset("generated-2"), load_dataset("generated-2@56")
    assert (large.source, len(large.train), len(large.test)) == ("generated-2@56", 10_000, 2000)
    np.testing.assert_array_equal(large.test.pixels(slice(5))[:, ::2, ::2], small.test.pixels(slice(5)))
