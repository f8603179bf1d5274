"""The same estimates again: at smaller k, on fewer points, and within each class."""

import dataclasses
from collections.abc import Iterator, Sequence

import numpy as np

from cutplane.geometry.dimension.measure import Estimate, estimate, measure, sample_for
from cutplane.geometry.dimension.sample import Sample
from cutplane.geometry.points import Indices
from cutplane.specs.intrinsic_estimators import USAGE, Request, least_k

K_LADDER = (2, 3, 5, 7, 10, 15, 20, 30, 50, 100, 200, 500)
SMALLEST_SIZE = 100
# A curve needs less precision than the headline, and this many anchors give MLE about 1%.
SIZE_ANCHORS = 2000


def against_k(sample: Sample, known: Sequence[Estimate]) -> Iterator[Estimate]:
    """Up to the largest k asked for, so the neighbours already found suffice."""
    for name in dict.fromkeys(done.request.estimator for done in known if done.request.k):
        own = {done.request.k: done for done in known if done.request.estimator == name}
        smaller = (k for k in K_LADDER if least_k(name, pope=sample.settings.pope) <= k < max(own))
        for k in sorted({*smaller, *own}):
            yield own.get(k) or estimate(sample, Request(name, k))


def against_size(sample: Sample, known: Sequence[Estimate]) -> Iterator[tuple[int, Estimate]]:
    """On nested random subsets, each half the size of the one before."""
    points, settings = sample.points, sample.settings
    fewer = dataclasses.replace(settings, anchors=min(len(sample.anchors), SIZE_ANCHORS))
    for anchors_only in (False, True):
        done = [one for one in known if USAGE[one.request.estimator].anchors_only == anchors_only]
        size = len(sample.anchors if anchors_only else points)
        yield from ((size, one) for one in done)
        while done and (size := size // 2) >= SMALLEST_SIZE:
            subset = points.subset(points.sample(size, settings.seed))
            possible = [one.request for one in done if one.request.points_needed <= size]
            yield from ((size, one) for one in measure(subset, possible, settings if anchors_only else fewer))


def _within(sample: Sample, members: Indices, requests: Sequence[Request]) -> Sample:
    """A member whose neighbours are all members keeps them, so only the others are searched again."""
    points, k = sample.points.subset(members), sample.indices.shape[1]
    if not sample.is_whole or not 0 < k < len(members):
        return sample_for(points, requests, sample.settings)
    distances, neighbours = sample.distances[members], sample.indices[members]
    indices = np.searchsorted(members, neighbours)
    if len(again := np.flatnonzero((members.take(indices, mode="clip") != neighbours).any(axis=1))):
        distances[again], indices[again] = sample.settings.search.nearest(points, again, k)
    return Sample(points, np.arange(len(members)), distances, indices, sample.settings)


def by_class(sample: Sample, known: Sequence[Estimate], labels: Indices) -> Iterator[tuple[int, int, Estimate]]:
    """Each class with its size. `labels` has one for each stored row. Neighbours come from the class alone."""
    own, requests = labels[sample.points.rows], [done.request for done in known]
    for label in np.unique(own):
        members = _within(sample, np.flatnonzero(own == label), requests)
        for request in requests:
            yield int(label), len(members.points), estimate(members, request)
