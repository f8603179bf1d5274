"""The joined runs as a table, once they are known to be comparable."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

import pandas as pd

from cutplane.errors import InputError
from cutplane.geometry.critical import Status
from cutplane.specs.correlate import CorrelateSpec
from cutplane.steps.correlate_join import TRAINING, Joined, Reading, kind_of

# The parameters of a robustness run that decide what a metric means, by how the metric's name starts.
ROBUSTNESS_SETTINGS = {
    "noise_": ("noise_std",),
    "corruption": ("corruptions_used", "corruptions"),
    "pgd_": ("pgd_norm", "pgd_epsilon"),
}
VALUES_SHOWN = 4


def _conditions(name: str, reading: Reading) -> Iterator[tuple[str, str, str]]:
    """The choice of --mix that allows a difference, the parameter, and its value."""
    if reading.run is None or reading.is_parameter:
        return
    params, kind = reading.run.params, kind_of(reading.run)
    checked = [("dataset", "dataset" if kind == "train" else "dataset_used")]
    checked += [("protocol", "protocol"), ("radius", "radius_used")] * (kind == "probe")
    for start, settings in ROBUSTNESS_SETTINGS.items() if kind == "robustness" else ():
        checked += [("robustness", s) for s in settings if re.match(f"(robustness[./])?{start}", name)]
    for choice, parameter in checked:
        if params.get(parameter, "None") != "None":
            yield choice, parameter, params[parameter]


def _require_comparable(spec: CorrelateSpec, readings: dict[str, list[Reading]]) -> None:
    counts: dict[tuple[str, str], Counter[str]] = {}
    for name, own in readings.items():
        for choice, parameter, value in (condition for reading in own for condition in _conditions(name, reading)):
            counts.setdefault((choice, parameter), Counter())[value] += 1
    for (choice, parameter), values in counts.items():
        # Two hosts may work out one radius with different rounding.
        distinct = {f"{float(value):.5g}" for value in values} if choice == "radius" else set(values)
        if len(distinct) > 1 and choice not in (spec.mix or ()):
            common = [value for value, _ in values.most_common(VALUES_SHOWN)]
            choose = f"Choose one with --filter \"params.{parameter} = '{common[0]}'\""
            raise InputError(
                f"The runs differ in {parameter} ({', '.join(common)}), so their numbers are not comparable. "
                f"{'Score every model alike' if choice == 'robustness' else choose}, or allow it with --mix {choice}."
            )


def _settings(spec: CorrelateSpec, row: Joined, readings: dict[str, Reading]) -> dict[str, str | None]:
    if spec.group_by:
        return {name: row.model if name == "model" else row.parameter(name) for name in spec.group_by}
    plotted = {name.removeprefix(TRAINING): f"{r.value:g}" for name, r in readings.items() if r.is_parameter}
    return {**row.settings, **plotted}


def _configurations(spec: CorrelateSpec, settings: list[dict[str, str | None]]) -> list[str]:
    """Each is named by the settings in which they differ."""
    names = dict.fromkeys(name for own in settings for name in own)
    values = {name: {own.get(name) for own in settings} for name in names}
    for name in spec.group_by or ():
        if values[name] == {None}:
            raise InputError(f"No run has a parameter {name!r}. Give --group-by parameters of the runs, or `model`.")
    varying = [name for name in names if len(values[name]) > 1]
    return [" ".join(f"{name}={own[name]}" for name in varying if own.get(name)) or "other" for own in settings]


def joined_table(spec: CorrelateSpec, rows: Sequence[Joined]) -> pd.DataFrame:
    """A row for every run, with a status other than `ok` where x or y has no value."""
    readings = {name: [row.read(name) for row in rows] for name in (spec.x, spec.y)}
    controls = [row.read(spec.control) for row in rows]
    _require_comparable(spec, {spec.control: controls} | readings)
    own = [{name: readings[name][index] for name in readings} for index in range(len(rows))]
    table = pd.DataFrame(
        {
            "run_id": [row.run.id for row in rows],
            "model_run_id": [row.run.params.get("model_run_id", row.run.id) for row in rows],
            "configuration": _configurations(spec, [_settings(spec, *pair) for pair in zip(rows, own, strict=True)]),
            "x": [reading.value for reading in readings[spec.x]],
            "y": [reading.value for reading in readings[spec.y]],
            "control": [reading.value for reading in controls],
            "status": [next((f"{n} {r.status}" for n, r in o.items() if r.status != Status.OK), "ok") for o in own],
        }
    )
    return table.astype(dict.fromkeys(("x", "y", "control"), float))
