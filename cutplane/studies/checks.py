"""That a study's claims and figures speak of things it measures, so a slip shows before the work and not after."""

import math

from cutplane.errors import InputError
from cutplane.studies.plan import Plan
from cutplane.studies.schema import Claim, Figure, Selection
from cutplane.studies.table import gives_metric


class Vocabulary:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.labels = {
            axis: list(dict.fromkeys(cell.labels[axis] for cell in plan.cells if axis in cell.labels))
            for axis in plan.axes
        } | {"step": list(plan.file.study.steps)}

    def metric(self, name: str) -> None:
        study = self.plan.file.study
        if name not in study.crossings and not any(gives_metric(step.run, name) for step in study.steps.values()):
            raise InputError(f"No step measures `{name}`. Name a metric such as test_accuracy or d_star_50/mean.")

    def axis(self, name: str | None) -> None:
        if name not in (None, "metric", *self.labels):
            raise InputError(f"There is no axis `{name}`. Choose from {', '.join(self.labels)} and metric.")

    def selection(self, selection: Selection) -> None:
        for axis, wanted in selection.items():
            self.axis(axis)
            for label in wanted:
                if axis == "metric":
                    self.metric(label)
                elif label not in self.labels[axis]:
                    raise InputError(f"`{axis}` is never {label}. Choose from {', '.join(self.labels[axis])}.")

    def positive_axis(self, name: str, where: Selection) -> None:
        self.axis(name)
        try:
            is_positive = all(0 < float(label) < math.inf for label in where.get(name) or self.labels.get(name, [""]))
        except ValueError:
            is_positive = False
        if not is_positive:
            raise InputError(f"The values of `{name}` must be positive numbers. Choose among them with `where`.")

    def claim(self, claim: Claim) -> None:
        for metric in filter(None, (claim.y, claim.correlation)):
            self.metric(metric)
        for selection in (claim.where, *(claim.ratio or ())):
            self.selection(selection)
        self.axis(claim.by)
        if claim.trend:
            self.positive_axis(claim.trend, claim.where)

    def figure(self, figure: Figure) -> None:
        for metric in (*figure.y, *([figure.x] if figure.x and figure.x not in ("metric", *self.labels) else [])):
            self.metric(metric)
        self.selection(figure.where)
        self.axis(figure.series)
        self.axis(figure.panels)
        if figure.overlay:
            self.positive_axis(str(figure.x), figure.where)


def check_analysis(plan: Plan) -> None:
    study, words, place = plan.file.study, Vocabulary(plan), ""
    try:
        for name, crossing in study.crossings.items():
            place = f"the crossing `{name}`"
            words.metric(crossing.of)
            words.positive_axis(crossing.along, {})
        for number, claim in enumerate(study.claims, 1):
            place = f"claim {number}"
            words.claim(claim)
        for number, figure in enumerate(study.figures, 1):
            place = f"figure {number}"
            words.figure(figure)
    except InputError as error:
        raise InputError(f"In {place} of {plan.file.name}: {error}") from None
