"""`compare`: search two models on the same planes, and report the ratio of their d*."""

import dataclasses

import numpy as np

from cutplane import console
from cutplane.errors import InputError
from cutplane.probes.matching import matched_outputs
from cutplane.probes.pairing import PairedSweep, agreement
from cutplane.probes.pool import Pool
from cutplane.result import Result
from cutplane.specs.compare import CompareSpec
from cutplane.steps.compare_report import report
from cutplane.steps.inputs import Subject, load_subject
from cutplane.steps.probe import prepare, watched
from cutplane.tracking.lifecycle import open_run
from cutplane.training.data.named import BUNDLED_FOLDER

BUNDLED_OTHER = BUNDLED_FOLDER / "simple-cnn-5k.keras"
SURE_AGREEMENT = 0.6


def _load_other(spec: CompareSpec, first: Subject) -> Subject:
    """On the first model's data, so that a start is the same pixels for both."""
    own = dataclasses.replace(
        spec,
        model=spec.other_model or (str(BUNDLED_OTHER),),
        other_model=spec.other_model or (str(BUNDLED_OTHER),),
        # The order of the classes is the first model's, which need not be this one's.
        dataset=dataclasses.replace(first.dataset, ordered_classes=False),
        mean=spec.other_mean or spec.mean,
        std=spec.other_std or spec.std,
    )
    try:
        return load_subject(own)
    except InputError as error:
        raise InputError(f"Model B (--other-model) does not fit model A's data. {error}") from None


def _outputs(first: Subject, second: Subject) -> list[int]:
    """The second model's output for each class of the first: by name, or else by what both predict."""
    names, other_names = first.dataset.class_names, second.dataset.class_names
    both_named = first.origins[0].class_names and second.origins[0].class_names
    if (names != other_names or both_named) and sorted(set(names)) == sorted(other_names):
        return [other_names.index(name) for name in names]
    matched = matched_outputs(first.log_probs.argmax(axis=1), second.log_probs)
    # Two poor models can agree on a wrong order by chance, as when each predicts one class only.
    if matched is not None and agreement(first.log_probs, second.log_probs[:, matched]) >= SURE_AGREEMENT:
        return list(map(int, matched))
    return list(range(len(names)))


def _agreed_pool(first: Subject, second: Subject, outputs: list[int]) -> Pool:
    """Without labels, a start that one model alone puts inside the target would favour that model."""
    pool = first.pool
    agreed = np.flatnonzero(np.take(outputs, first.log_probs.argmax(axis=1)) == second.log_probs.argmax(axis=1))
    console.note(f"Starts are the {len(agreed):,} of {len(second.log_probs):,} images on which the models agree.")
    return Pool(pool.split, pool.rows[agreed], pool.labels[agreed])


def run(spec: CompareSpec) -> Result:
    console.note("Model A:")
    first = load_subject(spec)
    console.note("Model B:")
    second = _load_other(spec, first)
    outputs = _outputs(first, second)
    sweep, targets = prepare(spec, first)
    if first.accuracy is None:
        sweep.cutter = dataclasses.replace(sweep.cutter, pool=_agreed_pool(first, second, outputs))
        for target in targets:
            sweep.cutter.candidates(target)
    if second.accuracy is not None:
        # Its accuracy and its temperature follow from the labels, in its own order.
        pool = Pool(first.pool.split, first.pool.rows, np.take(outputs, first.pool.labels))
        second = dataclasses.replace(second, pool=pool)
    own_targets = tuple("+".join(str(outputs[index]) for index in target.classes) for target in targets)
    other_sweep, _ = prepare(dataclasses.replace(spec, targets=own_targets, class_sample=None), second)
    paired = PairedSweep(sweep, other_sweep, outputs)
    with open_run(spec, [*first.digests, *second.digests]) as tracked:
        with watched(tracked, paired.load, paired.save) as on_progress:
            found = paired.run(targets, on_progress)
        return report(tracked, spec, (first, second), paired, found)
