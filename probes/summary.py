"""What a target's planes say: its d* at each threshold, and the fits behind them."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cutplane.geometry.critical import THRESHOLDS, Estimate, Measurement, mean_estimate
from cutplane.geometry.curve import PARAMETER_NAMES, Array, Curves, covariance, fit_curves
from cutplane.probes.findings import TargetResult

Document = dict[str, Any]


def _fit_document(curve: Curves, matrix: Array) -> Document:
    parameters = dict(zip(PARAMETER_NAMES, curve.parameters[0].tolist(), strict=True))
    return {**parameters, "covariance": matrix.tolist() if np.isfinite(matrix).all() else None}


@dataclass(frozen=True, eq=False)
class TargetSummary:
    result: TargetResult
    name: str

    @cached_property
    def scores(self) -> Measurement:
        return self.result.measure()

    @cached_property
    def top_class(self) -> Measurement:
        """The share of planes on which the target's classes are the most probable ones."""
        return self.result.measure("is_top")

    @cached_property
    def losses(self) -> Array:
        return self.result.measure("loss").scores

    def d_star(self, threshold: int) -> Estimate:
        return self.scores.estimate(threshold / 100)

    def _loss_fit(self) -> Document:
        """Of the loss above its floor, which is -log p(d)."""
        dims, excess = self.scores.dims, self.losses - self.result.target.loss_floor
        curve = fit_curves(dims, excess.mean(axis=0), loss=True)
        crossings = {str(t): float(curve.crossing(t / 100)[0]) for t in THRESHOLDS}
        measured = {t: value if dims[0] <= value <= dims[-1] else None for t, value in crossings.items()}
        return _fit_document(curve, covariance(curve, dims, excess, loss=True)) | {"d_star": measured}

    def document(self) -> Document:
        target, scores = self.result.target, self.scores
        d_star = {
            str(t): asdict(self.d_star(t)) | {"covariance_interval": scores.covariance_interval(t / 100)}
            for t in THRESHOLDS
        }
        return {
            "target": target.label,
            "name": self.name,
            "key": target.key,
            "planes": len(scores.scores),
            "d_star": d_star,
            "standard_error": scores.standard_error(0.5),
            # Every point makes "all classes" the most probable ones.
            "d_top": None if target.is_all else asdict(self.top_class.estimate(0.5)),
            "dims": scores.dims.astype(int).tolist(),
            "mean_score": scores.means[0].tolist(),
            "mean_loss": self.losses.mean(axis=0).tolist(),
            "score_fit": _fit_document(scores.curve, scores.covariance),
            "loss_fit": self._loss_fit(),
        }


def mean_document(summaries: list[TargetSummary]) -> Document:
    """Over the single classes, so that asking for a boundary too leaves it alone. Without any, over all targets."""
    chosen = [summary for summary in summaries if len(summary.result.target.classes) == 1] or summaries
    tops = [summary.top_class for summary in chosen if not summary.result.target.is_all]
    return {
        "key": "mean",
        "d_star": {str(t): asdict(mean_estimate([s.scores for s in chosen], t / 100)) for t in THRESHOLDS},
        "d_top": asdict(mean_estimate(tops, 0.5)) if tops else None,
    }
