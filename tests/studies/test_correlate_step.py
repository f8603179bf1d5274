import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sqlalchemy
from scipy import stats
from synthetic_runs import clustered, insert, model_runs, record

import cutplane
from cutplane import InputError
from cutplane.specs import ProbeSpec


def falling(widths=range(1, 7), **probe_params):
    """Two seeds a width. Accuracy under noise falls exactly as d* rises."""
    return [
        r for w in widths for s in (0, 1) for r in model_runs(w, s, w + s / 4, 1 - (w + s / 4) / 20, **probe_params)
    ]


def coefficient(result, method="pearson", is_partial=False):
    return next(c for c in result["correlations"] if (c["method"], c["is_partial"]) == (method, is_partial))


def test_it_joins_five_thousand_runs_in_pages_and_recovers_a_planted_correlation(store):
    records = clustered(np.random.default_rng(0), 0.6, widths=112)
    insert(store, [records[index] for index in np.random.default_rng(0).permutation(len(records))])
    statements = []

    def count(*_):
        statements.append(1)

    sqlalchemy.event.listen(sqlalchemy.Engine, "before_cursor_execute", count)
    try:
        result = cutplane.correlate(resamples=200)
    finally:
        sqlalchemy.event.remove(sqlalchemy.Engine, "before_cursor_execute", count)
    x, y = ([run.metrics[name] for run in records if name in run.metrics] for name in (result["x"], result["y"]))
    pearson = coefficient(result)
    assert (len(records), result["runs_used"], result["configurations"]) == (5040, 1680, 112)
    assert pearson["value"] == pytest.approx(stats.pearsonr(*np.reshape([x, y], (2, 112, 15)).mean(axis=2))[0])
    assert pearson["low"] < 0.6 < pearson["high"]
    assert {one["verdict"] for one in result["correlations"]} == {"positive"}
    assert 0 < len(statements) < 300


def test_without_runs_it_says_how_to_make_them_and_logs_nothing(cli, store):
    done = cli("correlate")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "cutplane study" in done.stderr
    assert not store.search_runs([store.experiment_id])


@pytest.mark.parametrize(
    ("choice", "name", "value"),
    [("protocol", "protocol", "paper"), ("radius", "radius_used", "4.0"), ("dataset", "dataset_used", "mnist")],
)
def test_it_mixes_only_when_asked_and_its_suggested_filter_works(store, choice, name, value):
    insert(store, falling() + falling(range(7, 9), **{name: value}))
    with pytest.raises(InputError, match=f"differ in {name}.*--mix {choice}") as refusal:
        cutplane.correlate()
    assert cutplane.correlate(filter=str(refusal.value).split('"')[1])["configurations"] == 6
    assert cutplane.correlate(mix=choice)["configurations"] == 8


@pytest.mark.parametrize(
    "parameters",
    [{"x": "corruption_accuracy"}, {"x": "robustness/corruption_accuracy"}, {"control": "corruption_accuracy"}],
)
def test_official_and_generated_corruptions_are_not_pooled(store, parameters):
    records = falling()
    for number, (probe, scoring) in enumerate(zip(records[1::3], records[2::3], strict=True)):
        scoring.params["corruptions_used"] = "official" if number else "generated"
        scoring.metrics["corruption_accuracy"] = probe.metrics["robustness/corruption_accuracy"] = number**2 / 200
    insert(store, records)
    with pytest.raises(InputError, match=r"differ in corruptions_used \(official, generated\)"):
        cutplane.correlate(**parameters)
    assert cutplane.correlate(**parameters, mix="robustness")["runs_used"] == 12


def test_shards_and_parameters_that_older_runs_lack_draw_no_warning(store):
    records = falling() + falling(range(7, 9), shard="all", class_sample=ProbeSpec().as_text()["class_sample"])
    insert(store, [*records, record("probe", records[1].params | {"shard": "1/2"}, {})])
    result = cutplane.correlate()
    assert (result["runs"], result["warnings"]) == (16, [])


def test_mlflow_run_correlates_the_runs_of_its_own_experiment(store):
    insert(store, falling())
    command = [
        sys.executable,
        "-m",
        "mlflow",
        "run",
        Path(__file__).parents[2],
        "-e",
        "correlate",
        "--env-manager=local",
    ]
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    subprocess.run([*command, "-Pfilter=params.protocol = 'ball'"], env=os.environ | {"PATH": path}, check=True)
    (run,) = store.search_runs([store.experiment_id], "tags.`cutplane.entry_point` = 'correlate'")
    assert (run.info.status, run.data.metrics["pearson"]) == ("FINISHED", pytest.approx(-1))


def test_means_over_different_classes_draw_a_warning(store):
    insert(store, falling(targets="each") + falling(range(7, 9), targets="0,1"))
    assert cutplane.correlate()["warnings"] == [
        "The probes differ in targets, which can move d*. Choose one value with --filter."
    ]


def test_of_several_robustness_runs_the_latest_on_the_most_images_is_used(store):
    records = falling()
    repeats = [
        record("robustness", run.params | {"images": images}, {"noise_accuracy": sign * run.metrics["noise_accuracy"]})
        for images, sign in (("auto", -1), (200, 1))
        for run in records[2::3]
    ]
    insert(store, records + repeats)
    assert coefficient(cutplane.correlate())["value"] == pytest.approx(1)


def test_runs_without_a_d_star_are_counted_and_kept_in_the_table(store):
    unscored = model_runs(8, 0, 3.0, 0.5)[:2]
    insert(store, falling() + model_runs(7, 0, None, 0.5) + unscored)
    result = cutplane.correlate()
    assert result["left_out"] == {"d_star_50/mean no_value": 1, "noise_accuracy not_measured": 1}
    assert "2 of 14 runs are left out" in str(result)
    assert len(pd.read_csv(store.download_artifacts(result.run_id, "runs.csv"))) == 14
    assert coefficient(result)["value"] == pytest.approx(-1)


def test_a_class_off_the_grid_is_reported_with_its_status(store):
    records = falling()
    for number, probe in enumerate(records[1::3]):
        probe.metrics[["d_star_50_low/class_3", "d_star_50_high/class_3", "d_star_50/class_3"][min(number, 2)]] = number
    insert(store, records)
    left_out = cutplane.correlate(y="d_star_50/class_3")["left_out"]
    assert left_out == {"d_star_50/class_3 not_reached": 1, "d_star_50/class_3 below_grid": 1}


@pytest.mark.parametrize(
    ("x", "y"),
    [("width", "d_star_50/mean"), ("train.parameters", "d_star_50/mean"), ("train.width", "parameters")],
)
def test_parameters_and_training_metrics_can_be_correlated(store, x, y):
    insert(store, falling())
    result = cutplane.correlate(x=x, y=y, control="none")
    assert (result["runs"], result["configurations"], coefficient(result)["value"]) == (12, 6, pytest.approx(1))


def test_a_snapshot_never_takes_the_metrics_of_the_final_model(store):
    records = falling()
    final = records[1]
    snapshot = record("probe", final.params | {"train.model_epoch": 2, "model_digest": "early"}, final.metrics)
    insert(store, [*records, snapshot])
    assert cutplane.correlate(x="epochs_trained", group_by="model")["left_out"] == {"epochs_trained not_measured": 1}
    result = cutplane.correlate(x="width")
    assert result["configurations"] == 7
    assert "share a training" in str(result)


def test_seeds_of_one_configuration_are_points_only_when_asked(store):
    insert(store, [run for seed in range(8) for run in model_runs(1, seed, seed, -seed)])
    with pytest.raises(InputError, match="--group-by model"):
        cutplane.correlate()
    assert coefficient(cutplane.correlate(group_by="model"), "kendall")["verdict"] == "negative"


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"x": "noise_acuracy"}, "nearest names are noise_accuracy"),
        ({"filter": "protocol is ball"}, "refuses the filter"),
        ({"filter": "params.width = '1'"}, "matches no finished probe run"),
        ({"study": "it's'"}, "no study"),
        ({"experiments": "nowhere"}, "no experiment"),
        ({"x": "test_accuracy"}, "0.9 in every run"),
        ({"control": "nothing"}, "12 of the 12 runs lack"),
        ({"group_by": "nothing"}, "No run has a parameter"),
    ],
)
def test_bad_input_names_its_cause(store, parameters, message):
    insert(store, falling())
    with pytest.raises(InputError, match=message):
        cutplane.correlate(**parameters)


def test_a_users_text_stays_text_in_the_report(store):
    name, records = "<script>$x^$", falling()
    for probe in records[1::3]:
        probe.params[name] = probe.params["train.width"]
    insert(store, records)
    page = Path(store.download_artifacts(cutplane.correlate(x=name).run_id, "report.html")).read_text(encoding="utf-8")
    assert "&lt;script&gt;" in page
    assert "<script" not in page
