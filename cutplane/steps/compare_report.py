"""A finished comparison as metrics, artifacts, a document and a verdict for people."""

from collections.abc import Sequence
from dataclasses import asdict

import pandas as pd

from cutplane import console
from cutplane.geometry.critical import THRESHOLDS
from cutplane.geometry.paired import Pair, Verdict, holm, ratio
from cutplane.plots.compare import curve_figure, ratio_figure
from cutplane.probes.pairing import PairedSweep, Reading, Results, agreement
from cutplane.probes.protocols import Ball
from cutplane.probes.summary import Document
from cutplane.result import Result
from cutplane.specs.compare import CompareSpec
from cutplane.steps.inputs import NEAR_CHANCE, Subject
from cutplane.steps.probe_report import sample_notice
from cutplane.tracking.run import Run

RESULT_VERSION = 1
MODELS = ("a", "b")
DRAWN_CURVES = 20


def _ratios(found: Sequence[Results]) -> Document:
    scores = [Pair(first.measure(), second.measure()) for first, second in found]
    # Every point makes "all classes" the most probable ones.
    tops = [Pair(*(result.measure("is_top") for result in both)) for both in found if not both[0].target.is_all]
    return {
        "ratio": {str(threshold): asdict(ratio(scores, threshold / 100)) for threshold in THRESHOLDS},
        "ratio_top": asdict(ratio(tops, 0.5)) if tops else None,
    }


def _targets(found: Sequence[Results], pairs: Sequence[Pair], names: Sequence[str]) -> list[Document]:
    ratios = [ratio([pair], 0.5) for pair in pairs]
    return [
        {
            "target": both[0].target.label,
            "name": both[0].target.name(names),
            "key": both[0].target.key,
            "planes": len(pair.first.scores),
            "dims": pair.first.dims.astype(int).tolist(),
            "d_star_50": {"a": asdict(pair.first.estimate(0.5)), "b": asdict(pair.second.estimate(0.5))},
            **_ratios([both]),
            "standard_error": pair.standard_error(0.5),
            "unpaired_error": pair.unpaired_error(0.5),
            "p_adjusted": p_value,
            "verdict": own.verdict(p_value),
        }
        for both, pair, own, p_value in zip(found, pairs, ratios, holm([r.p_value for r in ratios]), strict=True)
    ]


def _ratio_text(found: Document) -> str:
    if found["value"] is not None:
        return f"{found['value']:.2f} ({found['low']:.2f} to {found['high']:.2f})"
    if found["low"] is not None:
        return f"at least {found['low']:.2f}"
    return "unknown" if found["high"] is None else f"at most {found['high']:.2f}"


def _conclusion(mean: Document, targets: Sequence[Document]) -> str:
    found = mean["ratio"]["50"]
    figure = f"The ratio B / A is {_ratio_text(found)}."
    differing = [entry["name"] for entry in targets if entry["verdict"] != Verdict.UNDECIDED]
    if mean["verdict"] == Verdict.HIGHER:
        return f"B's d*50 is higher than A's: its regions take larger planes to reach. {figure}"
    if mean["verdict"] == Verdict.LOWER:
        return f"B's d*50 is lower than A's: smaller planes reach its regions. {figure}"
    alone = f" These targets do differ: {', '.join(differing)}." if differing else ""
    if found["value"] is None:
        return f"No overall verdict: some d*50 lies outside the dimensions measured. Widen --radius or --dims.{alone}"
    return f"No overall difference in d*50 is shown. {figure}{alone}"


def _warnings(
    spec: CompareSpec, subjects: Sequence[Subject], paired: PairedSweep, found: Sequence[Results]
) -> list[str]:
    warnings = [f"Model {m.upper()}: {s.warning}" for m, s in zip(MODELS, subjects, strict=True) if s.warning]
    warnings += filter(None, [sample_notice(spec, len(paired.outputs))])
    if list(paired.outputs) != sorted(paired.outputs):
        warnings.append("Model B gives the classes in another order. Targets are numbered as A numbers them.")
    if agreement(subjects[0].log_probs, subjects[1].log_probs[:, paired.outputs]) < NEAR_CHANCE:
        warnings.append("The models agree hardly more than by chance. Check their classes and normalisations.")
    protocol, names = paired.first.protocol, subjects[0].dataset.class_names
    if isinstance(protocol, Ball) and (capped := [both for both in found if protocol.hit_cap(Reading.of(both))]):
        warnings.append(
            f"The cap of {spec.max_planes} planes came before --precision {spec.precision:g} for: "
            f"{', '.join(both[0].target.name(names) for both in capped)}. Raise --max-planes."
        )
    return warnings


def _metrics(document: Document) -> dict[str, float | None]:
    metrics = {name: document[name] for name in ("evaluations", "compute_seconds")}
    for model, about in document["models"].items():
        metrics[f"clean_accuracy_{model}"] = about["clean_accuracy"]
    for entry in (document["mean"], *document["targets"]):
        for name, found in {**entry["ratio"], "top": entry["ratio_top"] or {}}.items():
            for part, suffix in (("value", ""), ("low", "_low"), ("high", "_high")):
                metrics[f"ratio_{name}{suffix}/{entry['key']}"] = found.get(part)
    return metrics


def _d_star_text(estimate: Document, dims: list[int]) -> str:
    off_grid = {"below_grid": f"<= {dims[0]}", "not_reached": "not reached", "fit_failed": "fit failed"}
    return off_grid.get(estimate["status"]) or f"{estimate['value']:.1f}"


def _summary(document: Document, title: str) -> str:
    rows = [
        [
            e["name"],
            *(_d_star_text(e["d_star_50"][m], e["dims"]) for m in MODELS),
            _ratio_text(e["ratio"]["50"]),
            e["verdict"],
            e["planes"],
        ]
        for e in document["targets"]
    ]
    mean = document["mean"]
    rows += [["overall", "", "", _ratio_text(mean["ratio"]["50"]), mean["verdict"], ""]] if len(rows) > 1 else []
    table = console.table(["target", "d*50 of A", "d*50 of B", "B / A (95% interval)", "B is", "planes"], rows)
    lines = [table, "", document["conclusion"]]
    if len(rows) > 1:
        lines.append(
            f"A target's verdict allows for {len(rows) - 1} being tested, so it is stricter than its interval."
        )
    if (top := mean["ratio_top"]) and top["value"] is not None:
        lines.append(f"For d top, which confidence hardly affects, it is {_ratio_text(top)}.")
    lines.append(f"{title}. {document['evaluations']:,} gradients in {document['compute_seconds']:.1f} s.")
    return "\n".join([*lines, *(f"Warning: {warning}" for warning in document["warnings"])])


def report(
    tracked: Run, spec: CompareSpec, subjects: Sequence[Subject], paired: PairedSweep, found: Sequence[Results]
) -> Result:
    protocol, pairs = paired.first.protocol, [Reading.of(both).pair for both in found]
    radius = protocol.radius if isinstance(protocol, Ball) else None
    targets = _targets(found, pairs, subjects[0].dataset.class_names)
    mean = {"key": "mean", **_ratios(found), "verdict": ratio(pairs, 0.5).verdict()}
    models = {
        model: {
            "run_id": ",".join(origin.run_id or "none" for origin in subject.origins),
            "digest": subject.classifier.digest,
            "clean_accuracy": subject.accuracy,
            "temperature": sweep.engine.classifier.temperature,
        }
        for model, subject, sweep in zip(MODELS, subjects, paired.sweeps, strict=True)
    }
    document = {
        "verdict": mean["verdict"],
        "conclusion": _conclusion(mean, targets),
        "protocol": spec.protocol,
        "radius": radius,
        "steps": protocol.steps,
        "input_dim": subjects[0].classifier.input_dim,
        "evaluations": sum(result.evaluations for both in found for result in both),
        "compute_seconds": sum(sweep.findings.seconds for sweep in paired.sweeps),
        "models": models,
        "outputs_of_b": list(paired.outputs),
        "mean": mean,
        "targets": targets,
        "warnings": _warnings(spec, subjects, paired, found),
    }
    title = f"Protocol {spec.protocol}{f', radius {radius:.3g}' if radius else ''}, D = {document['input_dim']}"
    used = {f"model_{name}_{model}": about[name] for model, about in models.items() for name in ("run_id", "digest")}
    tracked.log_params(used | {"radius_used": radius, "dataset_used": subjects[0].dataset.source})
    tracked.log_metrics(_metrics(document))
    points = [
        {"model": model, "target": result.target.label, **point._asdict()}
        for both in found
        for model, result in zip(MODELS, both, strict=True)
        for point in result.points
    ]
    tracked.log_table("planes", pd.DataFrame(points))
    tracked.log_figure("ratios.png", ratio_figure(targets, mean, title))
    drawn = list(zip((entry["name"] for entry in targets), pairs, strict=True))[:DRAWN_CURVES]
    tracked.log_figure("curves.png", curve_figure(drawn, title))
    return tracked.result(document, _summary(document, title), version=RESULT_VERSION)
