"""`probe`: search random planes for each target, with checkpoints, and report d*."""

import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from cutplane import console
from cutplane.errors import InputError
from cutplane.geometry.targets import Target, parse_targets, sample_classes
from cutplane.probes.assembly import build_sweep
from cutplane.probes.calibration import fit_temperature
from cutplane.probes.classifier import require_gradient
from cutplane.probes.findings import Findings
from cutplane.probes.summary import TargetSummary
from cutplane.probes.sweep import Sweep
from cutplane.result import Result
from cutplane.specs.probe import ProbeSpec, SearchSpec
from cutplane.steps.inputs import EXAMPLES, Subject, load_subject, log_subject
from cutplane.steps.probe_report import report, sample_notice
from cutplane.steps.probe_shards import merged_findings, report_shard, share_of
from cutplane.tracking.lifecycle import open_run
from cutplane.tracking.run import Run

CHECKPOINT_SECONDS = 10.0
# A checkpoint grows with the work done, so large ones are spaced out to take at most this share of the time.
CHECKPOINT_SHARE = 0.02


def _temperature(spec: SearchSpec, subject: Subject) -> float:
    if not spec.calibrate:
        return spec.temperature
    if subject.accuracy is None:
        raise InputError("--calibrate needs labelled data. Give a --dataset with labels.")
    temperature = fit_temperature(subject.log_probs, subject.pool.labels[: len(subject.log_probs)])
    console.note(f"Calibrated temperature: {temperature:g}.")
    return temperature


def prepare(spec: SearchSpec, subject: Subject) -> tuple[Sweep, list[Target]]:
    """Everything that can refuse the input, before a run is opened."""
    names = subject.dataset.class_names
    targets = parse_targets(spec.targets, names, sample_classes(len(names), spec.class_sample, spec.seed))
    if notice := sample_notice(spec, len(names)):
        console.note(notice)
    require_gradient(subject.classifier, subject.pool.pixels(slice(EXAMPLES)))
    classifier = subject.classifier.at_temperature(_temperature(spec, subject))
    sweep = build_sweep(spec, classifier, subject.pool, len(targets))
    for target in targets:
        sweep.cutter.candidates(target)
    return sweep, targets


@contextmanager
def watched(
    tracked: Run, load: Callable[[Path], object], save: Callable[[Path], object]
) -> Iterator[Callable[[int, int], None]]:
    """Loads the run's checkpoint, and gives an `on_progress` that draws the bar and saves new ones."""
    with tempfile.TemporaryDirectory() as folder:
        if checkpoint := tracked.download_checkpoint(Path(folder)):
            load(checkpoint)
    due = time.monotonic() + CHECKPOINT_SECONDS

    def on_progress(done: int, wanted: int) -> None:
        nonlocal due
        is_first, has_news, bar.total = not bar.total, done > bar.n, wanted
        bar.update(done - bar.n)
        if is_first:
            bar.refresh()
        if has_news and (started := time.monotonic()) > due:
            tracked.save_checkpoint(".npz", save)
            due = time.monotonic() + max(CHECKPOINT_SECONDS, (time.monotonic() - started) / CHECKPOINT_SHARE)

    with console.progress_bar("Probing", 0, "plane") as bar:
        try:
            yield on_progress
        except KeyboardInterrupt:
            if bar.n:
                tracked.save_checkpoint(".npz", save)
                console.note("The finished planes are saved. Run the same command again to continue.")
            raise


def run(spec: ProbeSpec) -> Result:
    subject = load_subject(spec)
    sweep, targets = prepare(spec, subject)
    if spec.merge:
        sweep.findings = merged_findings(spec, subject)
    with open_run(spec, subject.digests) as tracked:
        log_subject(tracked, subject)
        findings = sweep.findings
        with watched(tracked, lambda path: findings.add(Findings.load(path)), findings.save) as sweep.on_progress:
            results = sweep.run(share_of(spec, targets))
        if spec.shard:
            return report_shard(tracked, spec, subject, findings)
        summaries = [TargetSummary(found, found.target.name(subject.dataset.class_names)) for found in results]
        return report(tracked, spec, subject, sweep, summaries)
