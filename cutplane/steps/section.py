"""`section`: a slice of input space, coloured by class."""

import numpy as np

from cutplane import console
from cutplane.geometry.targets import find_class
from cutplane.plots.section import section_figure
from cutplane.probes.section import Slice, choose_images, classify
from cutplane.result import Result
from cutplane.specs.section import SectionSpec
from cutplane.steps.inputs import load_subject, log_subject
from cutplane.tracking.lifecycle import open_run

RESULT_VERSION = 1


def run(spec: SectionSpec) -> Result:
    subject = load_subject(spec)
    names, pool, rng = subject.dataset.class_names, subject.pool, np.random.default_rng(spec.seed)
    wanted = None if spec.classes is None else [find_class(text, names) for text in spec.classes]
    chosen = np.array(choose_images(pool, wanted, spec.image_count, rng))
    plane = Slice.through(pool.pixels(chosen), rng)
    axis = np.linspace(-1, 1, spec.resolution) * spec.extent * pool.median_distance
    with open_run(spec) as tracked:
        log_subject(tracked, subject)
        classes, confidence = classify(subject.classifier, plane, axis)
        counts = np.bincount(classes[confidence > 0.5], minlength=len(names))
        shares = {int(i): counts[i] / classes.size for i in np.argsort(-counts, kind="stable") if counts[i]}
        undecided = float((confidence <= 0.5).mean())
        tracked.log_metrics({f"share/class_{i}": share for i, share in shares.items()} | {"share/none": undecided})
        anchors = [(names[pool.labels[position]], at) for position, at in zip(chosen, plane.anchors, strict=True)]
        figure = section_figure(axis, classes, confidence, {i: names[i] for i in shares}, anchors)
        tracked.log_figure("section.png", figure)
        tracked.log_file(
            "section.npz", lambda path: np.savez_compressed(path, axis=axis, classes=classes, confidence=confidence)
        )
        document = {
            "image_rows": pool.rows[chosen].tolist(),
            "half_width": axis[-1],
            "shares": [{"class": i, "name": names[i], "share": share} for i, share in shares.items()],
            "undecided": undecided,
            "warnings": [subject.warning] if subject.warning else [],
        }
        rows = [*((names[i], share) for i, share in shares.items()), ("no class above 50%", undecided)]
        table = console.table(("class", "share of the slice"), [(name, f"{share:.1%}") for name, share in rows])
        return tracked.result(document, table, version=RESULT_VERSION)
