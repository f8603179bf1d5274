"""A finished probe as metrics, artifacts, a document and a table for people."""

import pandas as pd

from cutplane import console
from cutplane.geometry.critical import THRESHOLDS, Status
from cutplane.geometry.curve import PARAMETER_NAMES
from cutplane.geometry.targets import sample_classes
from cutplane.plots.probe import curve_figure, gallery_figure
from cutplane.probes.protocols import Ball
from cutplane.probes.summary import Document, TargetSummary, mean_document
from cutplane.probes.sweep import PICTURED_TARGETS, Sweep
from cutplane.result import Result
from cutplane.specs.probe import ProbeSpec, SearchSpec
from cutplane.steps.inputs import Subject
from cutplane.tracking.run import Run

RESULT_VERSION = 1
PANELS_A_FIGURE = 20


def _metrics(entry: Document) -> dict[str, float | None]:
    estimates = {f"d_star_{threshold}": estimate for threshold, estimate in entry["d_star"].items()}
    metrics: dict[str, float | None] = {}
    for name, estimate in (estimates | ({"d_top": entry["d_top"]} if entry["d_top"] else {})).items():
        metrics |= {name: estimate["value"], f"{name}_low": estimate["low"], f"{name}_high": estimate["high"]}
    for fit in {"score_fit", "loss_fit"} & entry.keys():
        metrics |= {f"{fit}_{name}": entry[fit][name] for name in PARAMETER_NAMES}
    return {f"{name}/{entry['key']}": value for name, value in metrics.items()}


def _log_numbers(tracked: Run, document: Document) -> None:
    targets = document["targets"]
    metrics = {name: document[name] for name in ("evaluations", "compute_seconds")}
    metrics["targets_not_ok"] = sum(entry["d_star"]["50"]["status"] != Status.OK for entry in targets)
    for entry in (document["mean"], *targets):
        metrics |= _metrics(entry)
    tracked.log_params({f"{name}_used": document[name] for name in ("radius", "temperature", "steps")})
    tracked.log_metrics(metrics)
    tracked.log_series(
        {
            f"{name}/{entry['key']}": zip(entry["dims"], entry[f"mean_{name}"], strict=True)
            for entry in targets
            for name in ("score", "loss")
        }
    )


def _log_artifacts(tracked: Run, summaries: list[TargetSummary], shape: tuple[int, ...], title: str) -> None:
    rows = [{"target": s.result.target.label, **point._asdict()} for s in summaries for point in s.result.points]
    tracked.log_table("planes", pd.DataFrame(rows))
    for page, first in enumerate(range(0, len(summaries), PANELS_A_FIGURE), 1):
        figure = curve_figure(summaries[first : first + PANELS_A_FIGURE], title)
        tracked.log_figure("curves.png" if page == 1 else f"curves-{page}.png", figure)
    tracked.log_figure("gallery.png", gallery_figure(summaries[:PICTURED_TARGETS], shape))


def sample_notice(spec: SearchSpec, class_count: int) -> str | None:
    sampled = len(sample_classes(class_count, spec.class_sample, spec.seed))
    if "each" not in spec.targets or sampled == class_count:
        return None
    return (
        f"The targets are a sample of {sampled} of the {class_count} classes, chosen by --seed {spec.seed}. "
        "Their mean and its interval describe that sample. Raise --class-sample for more."
    )


def _warnings(spec: ProbeSpec, subject: Subject, sweep: Sweep, summaries: list[TargetSummary]) -> list[str]:
    warnings = list(filter(None, (subject.warning, sample_notice(spec, subject.classifier.class_count))))
    protocol = sweep.protocol
    if isinstance(protocol, Ball) and (capped := [s.name for s in summaries if protocol.hit_cap(s.scores)]):
        warnings.append(
            f"The cap of {spec.max_planes} planes came before --precision {spec.precision:g} for: "
            f"{', '.join(capped)}. Raise --max-planes to narrow their intervals."
        )
    return warnings


def _cell(estimate: Document | None, dims: list[int], *, interval: bool = False) -> str:
    if estimate is None:
        return ""
    if estimate["status"] == Status.OK:
        value, low, high = (f"{estimate[name]:.1f}" for name in ("value", "low", "high"))
        return f"{value} ({low} to {high})" if interval else value
    if estimate["status"] == Status.BELOW_GRID and dims:
        return f"<= {dims[0]}"
    return str(estimate["status"]).replace("_", " ")


def _row(name: str, entry: Document) -> list[str]:
    dims = entry.get("dims", [])
    cells = [_cell(entry["d_star"][str(t)], dims, interval=t == 50) for t in THRESHOLDS]
    return [name, *cells, _cell(entry["d_top"], dims), str(entry.get("planes", ""))]


def _summary(document: Document, title: str) -> str:
    rows = [_row(entry["name"], entry) for entry in document["targets"]]
    rows += [_row("mean", document["mean"])] if len(rows) > 1 else []
    headers = ["target", *(f"d*{t}" + (" (95% interval)" if t == 50 else "") for t in THRESHOLDS), "d top", "planes"]
    cost = f"{title}. {document['evaluations']:,} gradients in {document['compute_seconds']:.1f} s."
    return "\n".join([console.table(headers, rows), "", cost, *(f"Warning: {w}" for w in document["warnings"])])


def report(tracked: Run, spec: ProbeSpec, subject: Subject, sweep: Sweep, summaries: list[TargetSummary]) -> Result:
    classifier = sweep.engine.classifier
    radius = sweep.protocol.radius if isinstance(sweep.protocol, Ball) else None
    document = {
        "protocol": spec.protocol,
        "radius": radius,
        "steps": sweep.protocol.steps,
        "temperature": classifier.temperature,
        "input_dim": classifier.input_dim,
        "starts": "noise" if spec.starts == "noise" else subject.dataset.source,
        "clean_accuracy": subject.accuracy,
        "evaluations": sum(summary.result.evaluations for summary in summaries),
        "compute_seconds": sweep.findings.seconds,
        "mean": mean_document(summaries),
        "targets": [summary.document() for summary in summaries],
        "warnings": _warnings(spec, subject, sweep, summaries),
    }
    title = f"Protocol {spec.protocol}{f', radius {radius:.3g}' if radius else ''}, D = {classifier.input_dim}"
    _log_numbers(tracked, document)
    _log_artifacts(tracked, summaries, classifier.input_shape, title)
    return tracked.result(document, _summary(document, title), version=RESULT_VERSION)
