"""Running any number of estimators, at any number of k, on one neighbour search."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cutplane.geometry.dimension import (
    correlation,
    danco,
    ess,
    fisher,
    geodesic,
    geomle,
    mle,
    moments,
    pca,
    ratios,
    tle,
    twonn,
)
from cutplane.geometry.dimension.fit import Fit, UndefinedError
from cutplane.geometry.dimension.sample import Sample, Settings, take_sample
from cutplane.geometry.points import Points, distinct_points
from cutplane.specs.intrinsic_estimators import Request, checked_request

ESTIMATORS: dict[str, Callable[[Sample, int], Fit]] = {
    "mle": mle.mle,
    "twonn": twonn.twonn,
    "geomle": geomle.geomle,
    "geodesic": geodesic.geodesic,
    "gride": ratios.gride,
    "mind-ml": ratios.mind_ml,
    "mom": moments.mom,
    "tle": tle.tle,
    "mada": moments.mada,
    "correlation": correlation.correlation,
    "pca": pca.pca,
    "participation-ratio": pca.participation_ratio,
    "local-pca": pca.local_pca,
    "ess": ess.ess,
    "fisher-s": fisher.fisher_s,
    "danco": danco.danco,
}


@dataclass(frozen=True, eq=False)
class Estimate:
    """`fit` is None unless `status` is `ok`, and then `reason` says why."""

    request: Request
    fit: Fit | None
    status: str = "ok"
    reason: str | None = None

    def as_record(self) -> dict[str, Any]:
        numbers = {name: getattr(self.fit, name, None) for name in ("value", "low", "high")}
        request = {"estimator": self.request.estimator, "k": self.request.k or None}
        return {**request, **numbers, "status": self.status, "reason": self.reason}


def sample_for(points: Points, requests: Sequence[Request], settings: Settings) -> Sample:
    """With enough neighbours for every request that the points suffice for."""
    possible = [request.neighbours for request in requests if request.points_needed <= len(points)]
    return take_sample(points, max(possible, default=0), settings)


def estimate(sample: Sample, request: Request) -> Estimate:
    if len(sample.points) < request.points_needed:
        reason = f"It needs {request.points_needed} distinct points, and there are {len(sample.points)}."
        return Estimate(request, None, "too_few_points", reason)
    try:
        # Tied distances divide by zero on the way. Each estimator deals with what comes of that.
        with np.errstate(all="ignore"):
            return Estimate(request, ESTIMATORS[request.estimator](sample, request.k))
    except UndefinedError as error:
        return Estimate(request, None, error.status, str(error))


def measure(points: Points, requests: Sequence[Request], settings: Settings) -> list[Estimate]:
    sample = sample_for(points, requests, settings)
    return [estimate(sample, request) for request in requests]


def dimension(values: Any, estimator: str = "mle", k: int | None = None, **settings: Any) -> Estimate:
    """One estimate for the rows of an array, without MLflow. `settings` are the fields of `Settings`."""
    chosen = Settings(**settings)
    request = checked_request(estimator, k, pope=chosen.pope)
    return measure(distinct_points(values), [request], chosen)[0]
