"""`robustness`: a classifier's accuracy under noise, corruptions and attack."""

import dataclasses
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cutplane import console
from cutplane.errors import InputError
from cutplane.plots.robustness import corruption_heat_map, noise_curve
from cutplane.probes.classifier import Classifier, require_gradient
from cutplane.probes.pool import Pool, shuffled_rows
from cutplane.probes.robustness import scores
from cutplane.probes.robustness.corrupted import Corrupted, official_for, read_corrupted
from cutplane.probes.robustness.generated import GENERATED, can_corrupt, generate
from cutplane.probes.robustness.pgd import Attack
from cutplane.result import Result
from cutplane.specs.robustness import COSTLY_IMAGES, SEVERITIES, RobustnessSpec
from cutplane.steps.inputs import EXAMPLES, Subject, load_subject, log_subject
from cutplane.tracking.datasets import log_dataset
from cutplane.tracking.lifecycle import open_run
from cutplane.tracking.run import Run
from cutplane.training.data.dataset import Dataset
from cutplane.training.data.fingerprint import fingerprint
from cutplane.training.examples import Examples, train_and_test

RESULT_VERSION = 1
NOT_COMPARABLE = "not comparable with published CIFAR-10-C figures"

Document = dict[str, Any]


def _test_examples(subject: Subject, limit: int | None) -> Examples:
    """Shuffled, so that the first few are a fair sample."""
    dataset = subject.dataset
    if dataset.test is not None and dataset.test.labels is not None:
        test = Examples.of(dataset.test)
    elif dataset.train.labels is None:
        raise InputError(f"{dataset.source} has no labels to measure accuracy against. Give a labelled --dataset.")
    elif fingerprint(dataset.train) in {origin.training_digest for origin in subject.origins}:
        test = train_and_test(dataset)[1]
    else:
        console.note("The data has no labelled test split, so all of it is scored. It should be new to the model.")
        test = Examples.of(dataset.train)
    rows = shuffled_rows(test.split, len(test.split))
    return Examples.of(test.split)[rows[np.isin(rows, test.rows)][:limit]]


def _corrupted(spec: RobustnessSpec, dataset: Dataset, examples: Examples) -> Corrupted | None:
    names, source, official = spec.corruption_names, spec.corruption_source, official_for(dataset)
    if not names:
        return None
    if source == "official" or (source is None and official and official.on_this_host()):
        if official is None:
            raise InputError("Official corruptions exist only for CIFAR-10 and CIFAR-100. Use `generated`.")
        return read_corrupted(official.folder, official.fetch(), names, dataset, spec.images)
    if source not in (None, GENERATED):
        folder = Path(str(source)).expanduser().absolute()
        if not folder.is_dir():
            raise InputError(f"There is no folder {folder}. Give `official`, `generated` or a folder of corruptions.")
        return read_corrupted(str(folder), folder, names, dataset, spec.images)
    if can_corrupt(examples.split.shape):
        return generate(examples, names)
    problem = f"Corruptions need grey or RGB images, and the data's shape is {examples.split.shape}"
    if spec.corruptions or source:
        raise InputError(f"{problem}. Give --corruptions none.")
    console.note(f"{problem}, so they are left out.")
    return None


def _score_noise(tracked: Run, spec: RobustnessSpec, classifier: Classifier, test: Examples, clean: float) -> Document:
    console.note(f"Adding noise to {len(test)} images.")
    sweep = scores.noise_accuracies(classifier, test, {spec.noise_std, *spec.noise_sweep}, spec.seed)
    metrics = {"noise_accuracy": sweep[spec.noise_std], "noise_drop": clean - sweep[spec.noise_std]}
    tracked.log_metrics(metrics | {f"noise/{std:g}".replace("+", ""): value for std, value in sweep.items()})
    tracked.log_figure("noise.png", noise_curve(clean, sweep))
    return metrics | {"noise": [{"std": std, "accuracy": value} for std, value in sweep.items()]}


def _caption(source: str) -> str:
    return f"generated, {NOT_COMPARABLE}" if source == GENERATED else Path(source).name


def _score_corruptions(tracked: Run, classifier: Classifier, corrupted: Corrupted | None) -> Document:
    if corrupted is None:
        return {"corruption_accuracy": None}
    grid = {}
    with console.progress_bar("Scoring", len(corrupted.severities), "corruption") as bar:
        for name, sets in corrupted.severities.items():
            grid[name] = [scores.accuracy(classifier, examples) for examples in sets]
            bar.update()
    table = pd.DataFrame(grid, index=pd.Index(SEVERITIES, name="severity"))
    mean, by_severity = float(table.mean(axis=None)), table.mean(axis=1)
    tracked.log_params({"corruptions_used": corrupted.source, "corruption_images": corrupted.images})
    tracked.log_metrics(
        {"corruption_accuracy": mean}
        | {f"corruption/{name}": value for name, value in table.mean().items()}
        | {f"corruption/severity_{severity}": value for severity, value in by_severity.items()}
    )
    tracked.log_table("corruptions", table.reset_index().melt("severity", var_name="corruption", value_name="accuracy"))
    title = f"{corrupted.images} images a cell: {_caption(corrupted.source)}"
    tracked.log_figure("corruptions.png", corruption_heat_map(grid, title.replace("$", r"\$")))
    return {
        "corruption_accuracy": mean,
        "corruption_source": corrupted.source,
        "corruption_note": _caption(corrupted.source),
        "corruption_images": corrupted.images,
        "severity_accuracy": by_severity.tolist(),
        "corruptions": grid,
    }


def _score_attack(tracked: Run, spec: RobustnessSpec, classifier: Classifier, examples: Examples) -> Document:
    if spec.pgd_steps == 0:
        return {"pgd_accuracy": None}
    console.note(f"Attacking {len(examples)} images.")
    accuracy = Attack(classifier, spec.pgd_norm, spec.epsilon, spec.pgd_steps).accuracy(examples, spec.seed)
    tracked.log_metrics({"pgd_accuracy": accuracy})
    return {"pgd_accuracy": accuracy, "pgd_epsilon": spec.epsilon, "pgd_images": len(examples)}


def _summary(spec: RobustnessSpec, found: Document) -> str:
    rows = [("clean", found["clean_accuracy"], found["images"])]
    rows += [(f"noise {level['std']:g}", level["accuracy"], found["images"]) for level in found["noise"]]
    notes = [f"Calibration error: {found['calibration_error']:.3f}."]
    if found["corruption_accuracy"] is not None:
        count = found["corruption_images"]
        rows += [(f"severity {s}", value, count) for s, value in enumerate(found["severity_accuracy"], 1)]
        rows.append(("corruptions, mean", found["corruption_accuracy"], count))
        notes.append(f"Corruptions: {found['corruption_note']}.")
    if found["pgd_accuracy"] is not None:
        rows.append((f"PGD {spec.pgd_norm} {spec.epsilon:.3g}", found["pgd_accuracy"], found["pgd_images"]))
    notes += [f"Warning: {warning}" for warning in found["warnings"]]
    table = console.table(("test", "accuracy", "images"), [(name, f"{value:.1%}", n) for name, value, n in rows])
    return "\n".join([table, "", *notes])


def run(spec: RobustnessSpec) -> Result:
    subject = load_subject(spec)
    started = time.perf_counter()
    classifier, test = subject.classifier, _test_examples(subject, spec.images)
    few = test[: spec.images or COSTLY_IMAGES]
    if spec.pgd_steps:
        require_gradient(classifier, test[:EXAMPLES].pixels())
    corrupted = _corrupted(spec, subject.dataset, few)
    log_probs = scores.predict(classifier, test)
    if np.isnan(log_probs).any():
        raise InputError("The model's output is NaN for some of the data. Check --mean and --std.")
    clean = float(scores.is_correct(log_probs, test.labels).mean())
    with open_run(spec, [*subject.digests, corrupted.source if corrupted else ""]) as tracked:
        dataset = dataclasses.replace(subject.dataset, test=test.split)
        scored = Subject(classifier, dataset, Pool(test.split, test.rows, test.labels), log_probs, subject.origins)
        log_subject(tracked, scored)
        log_dataset(tracked, dataset.source, fingerprint(test.split), "testing", test.split.samples.shape)
        calibration = {"calibration_error": scores.calibration_error(log_probs, test.labels)}
        tracked.log_metrics(calibration)
        document = {
            "clean_accuracy": clean,
            "images": len(test),
            **calibration,
            **_score_noise(tracked, spec, classifier, test, clean),
            **_score_corruptions(tracked, classifier, corrupted),
            **_score_attack(tracked, spec, classifier, few),
            "warnings": [subject.warning] if subject.warning else [],
            "compute_seconds": time.perf_counter() - started,
        }
        return tracked.result(document, _summary(spec, document), version=RESULT_VERSION)
