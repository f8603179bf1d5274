"""What a study's own run holds. It is made from the tracking store alone, whoever ran the tasks."""

import dataclasses
import textwrap
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from cutplane import console
from cutplane.plots.report import Picture, Table, interval_text, report_page
from cutplane.result import Result
from cutplane.studies.claims import CONFIRMED, CONTRADICTED, UNDECIDED, Finding, judge
from cutplane.studies.executor import Failure
from cutplane.studies.figures import draw
from cutplane.studies.overview import overview
from cutplane.studies.plan import Plan
from cutplane.studies.table import SCALARS, paired, tidy_table
from cutplane.tracking.credentials import redact
from cutplane.tracking.run import Run
from cutplane.tracking.search import Record, Store

RESULT_VERSION = 1
MAX_WARNINGS = 8
RULE = (
    "A claim is confirmed if its whole 95% interval lies in the expected range, contradicted if the whole interval "
    "lies outside, and otherwise undecided. The intervals are not corrected for the number of claims."
)


def _warnings(plan: Plan, results: Mapping[str, Mapping[str, Any]]) -> list[str]:
    own = [f"{t.name}: {text}" for t in plan.tasks for text in results.get(t.key, {}).get("warnings", ())]
    more = [f"{len(own) - MAX_WARNINGS} more warnings are in the tasks' own runs."] * (len(own) > MAX_WARNINGS)
    radii = sorted({f"{result['radius']:.4g}" for result in results.values() if result.get("radius")})
    mixed = f"The probes have different radii ({', '.join(radii)}), and d* depends on it. Set one `radius`."
    return [mixed] * (len(radii) > 1) + own[:MAX_WARNINGS] + more


def _settings(plan: Plan) -> Table:
    rows = []
    for name, step in plan.file.study.steps.items():
        cells = [cell for cell in plan.cells if cell.step == name]
        values = pd.DataFrame([cell.task.parameters for cell in cells]).fillna("default")
        text = "; ".join(f"{parameter} = {' | '.join(values[parameter].unique())}" for parameter in values)
        rows.append((name, step.run, len(cells), redact(text)))
    return Table("Steps", ("step", "entry point", "tasks", "parameters"), rows)


def _claim_cells(finding: Finding) -> tuple[str, str, str, str]:
    claim = finding.claim + (f" [{finding.case}]" if finding.case else "")
    return claim, finding.expected, interval_text(finding.effect, finding.low, finding.high), finding.verdict


def _log_findings(tracked: Run, findings: Sequence[Finding]) -> None:
    verdicts = Counter(finding.verdict for finding in findings)
    metrics: dict[str, float | None] = {f"claims_{v}": verdicts[v] for v in (CONFIRMED, CONTRADICTED, UNDECIDED)}
    for number, finding in enumerate(findings, 1):
        metrics |= {f"claim_{number}/{name}": getattr(finding, name) for name in ("effect", "low", "high")}
    tracked.log_metrics(metrics)


def _copy_robustness(tracked: Run, table: pd.DataFrame, runs: Mapping[str, Record]) -> None:
    """The MLflow UI plots only one run's numbers against each other, so a probe gets its model's scores."""
    probes = table[table["metric"] == "d_star_50/mean"].drop_duplicates("run_id")
    scores = pd.DataFrame({f"robustness/{name}": paired(table, probes, name) for name in SCALARS["robustness"]})
    logged = {run.id: run.metrics for run in runs.values()}
    for run_id, (_, own) in zip(probes["run_id"], scores.iterrows(), strict=True):
        if new := {name: value for name, value in own.dropna().items() if logged[run_id].get(name) != value}:
            probe = Run(tracked.client, run_id)
            probe.log_metrics(new)
            probe.flush()


def _log_pictures(tracked: Run, plan: Plan, table: pd.DataFrame) -> list[Picture]:
    pictures = []
    for number, figure in enumerate(plan.file.study.figures, 1):
        if picture := draw(figure, table, plan.axes, Store().artifact):
            tracked.log_file(f"figure-{number}.png", partial(Path.write_bytes, data=picture.png))
            pictures.append(picture)
    return pictures


def _report_place(tracked: Run) -> str:
    file = Path(tracked.stored.info.artifact_uri.removeprefix("file://"), "report.html")
    return str(file) if file.is_absolute() and file.exists() else "report.html, under the run's Artifacts"


def conclude(
    tracked: Run, plan: Plan, runs: Mapping[str, Record], failures: Mapping[str, Failure], reused: int = 0
) -> Result:
    """`runs` are the finished tasks, and `failures` say why the others are not."""
    file, ids = plan.file, {key: run.id for key, run in runs.items()}
    store = Store()
    results = {key: result for key in ids if (result := store.result(ids[key]))}
    table = tidy_table(plan, ids, results)
    findings = [finding for claim in file.study.claims for finding in judge(claim, table, plan.axes)]
    errors = {t.key: failures.get(t.key, Failure("It did not run.")).error for t in plan.tasks if t.key not in runs}
    warnings = _warnings(plan, results)
    counts = {"tasks_finished": len(runs), "tasks_failed": len(errors)}
    counts["compute_seconds"] = sum(result.get("compute_seconds", 0) for result in results.values())
    tracked.log_metrics(counts)
    tracked.log_table("measurements", table if "model" in plan.axes else table.rename(columns={"model_id": "model"}))
    _log_findings(tracked, findings)
    _copy_robustness(tracked, table, runs)
    title = file.study.title or file.name
    status = f"{len(runs)} of {len(plan.tasks)} tasks finished"
    headers = ("claim", "expected", "effect (95% interval)", "verdict")
    rows = [(*_claim_cells(finding), f"{finding.measure}. {finding.basis}") for finding in findings]
    numbers = overview(plan, table)
    parts: list[Picture | Table] = [
        Table("Claims", (*headers, "measure and basis"), rows, RULE),
        *_log_pictures(tracked, plan, table),
        numbers,
        Table("Failed tasks", ("task", "cause"), [(t.name, errors[t.key]) for t in plan.tasks if t.key in errors]),
        Table("Warnings", ("warning",), [(warning,) for warning in warnings]),
        _settings(plan),
    ]
    lead = [f"Study {file.name}{f' at scale {file.scale}' if file.scale else ''}: {status}. {file.study.note}"]
    page = report_page(title, lead, [f"This report is incomplete: only {status}."] * bool(errors), parts)
    tracked.log_file("report.html", lambda path: path.write_text(page, encoding="utf-8"))
    document = {
        "study": file.name,
        "scale": file.scale,
        **counts,
        "tasks_reused": reused,
        "claims": [dataclasses.asdict(finding) for finding in findings],
        "warnings": warnings,
        "tasks": [
            {"key": t.key, "name": t.name, "entry_point": t.entry_point}
            | {"run_id": ids.get(t.key), "error": errors.get(t.key)}
            for t in plan.tasks
        ],
    }
    wrapped = [(textwrap.fill(claim, 60), *rest) for claim, *rest in map(_claim_cells, findings)]
    shown = console.table(headers, wrapped) if findings else console.table(numbers.headers, numbers.rows)
    lines = [f"{title}: {status}, {reused} of them earlier.", shown]
    lines += ["\n".join(f"Warning: {warning}" for warning in warnings)] if warnings else []
    lines.append(f"The report is {_report_place(tracked)}.")
    return tracked.result(document, "\n\n".join(lines), version=RESULT_VERSION)
