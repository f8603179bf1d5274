"""300 points of dimension 5 in 40 columns, and the way `intrinsic` reads any data."""

import numpy as np

from cutplane.geometry.dimension.measure import measure
from cutplane.geometry.dimension.sample import Settings
from cutplane.specs.intrinsic import IntrinsicSpec
from cutplane.steps.intrinsic_data import load_cloud, sources

_rng = np.random.default_rng(0)
BASE = _rng.standard_normal((300, 5)) @ np.linalg.qr(_rng.standard_normal((40, 5)))[0].T
LABELS = np.arange(300) % 3


def cloud_of(dataset, **parameters):
    spec = IntrinsicSpec(dataset=dataset, **parameters)
    return load_cloud(spec, sources(spec)[0])


def values_of(dataset, **parameters):
    """Each estimator's value, or its status if it has none."""
    estimates = measure(cloud_of(dataset, **parameters).points, IntrinsicSpec(**parameters).requests, Settings())
    return {one.request.estimator: one.fit.value if one.fit else one.status for one in estimates}
