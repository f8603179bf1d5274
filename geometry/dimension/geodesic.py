"""Graph distances (Granata and Carnevale 2016): just below its peak, their law is that of a sphere of dimension d."""

import math

import numpy as np
from numpy.polynomial.polynomial import polyfit
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, dijkstra

from cutplane.geometry.dimension.fit import Fit, UndefinedError, with_error
from cutplane.geometry.dimension.sample import Sample, Settings, take_sample
from cutplane.geometry.points import Floats

GROUPS = 16
SOURCES = (64, 512)
PATHS = 2**21
BINS = 200
# The histogram spans this many standard deviations on either side of the mean.
SPAN = 5
LEAST_BINS = 4
# In high dimension all edges are alike, and the histogram has a peak for each number of edges in a path.
MAX_DIP = 0.1
NO_PEAK = "The graph distances have no single smooth peak. Try a smaller k, or more points."


def _largest_component(sample: Sample, k: int) -> csr_array:
    if not sample.is_whole:
        # A path needs the neighbours of every point on it, so the anchors form a graph of their own.
        sample = take_sample(sample.points.subset(sample.anchors), k, Settings(search=sample.settings.search.quietly()))
    count = len(sample.anchors)
    edges = (sample.distances[:, :k].ravel(), sample.indices[:, :k].ravel(), np.arange(count + 1) * k)
    graph = csr_array(edges, shape=(count, count))
    graph = graph.maximum(graph.T)
    component = connected_components(graph, directed=False)[1]
    kept = np.flatnonzero(component == np.bincount(component).argmax())
    if 2 * len(kept) <= count:
        raise UndefinedError("disconnected", "No part of the neighbour graph joins most points. Try a larger k.")
    return graph[kept][:, kept]


def _peak(lengths: Floats, counts: Floats) -> tuple[float, float]:
    """The place and width of a Gaussian fitted round the highest point."""
    mean = np.average(lengths, weights=counts)
    width = math.sqrt(np.average((lengths - mean) ** 2, weights=counts))
    place = lengths[np.convolve(counts, np.hanning(BINS // 10 + 1), "same").argmax()]
    for _ in range(2):
        near = (lengths > place - width) & (lengths < place + width / 2) & (counts > 0)
        if near.sum() < LEAST_BINS:
            raise UndefinedError("fit_failed", NO_PEAK)
        _, slope, bend = polyfit((lengths[near] - place) / width, np.log(counts[near]), 2)
        if bend >= 0 or abs(slope) > -2 * bend:
            break
        place, width = place - width * slope / (2 * bend), width / math.sqrt(-2 * bend)
    return place, width


def _deepest_dip(counts: Floats) -> float:
    """How far the histogram sinks between two high peaks, as a share of their height, beyond counting noise."""
    roof = np.minimum(np.maximum.accumulate(counts), np.maximum.accumulate(counts[::-1])[::-1])
    return float(((roof - counts - 5 * np.sqrt(roof)) / roof)[roof > counts.max() / 4].max())


def _dimension(lengths: Floats, counts: Floats) -> float:
    """Fits the density sin(πr / 2r_peak)^(d - 1) over two widths below the peak."""
    place, width = _peak(lengths, counts)
    used = (lengths > max(place - 2 * width, 0)) & (lengths <= place) & (counts > 0)
    if used.sum() < LEAST_BINS:
        raise UndefinedError("fit_failed", NO_PEAK)
    sines = np.log(np.sin(np.pi * lengths[used] / (2 * place)))
    return 1 + polyfit(sines, np.log(counts[used]), 1, w=np.sqrt(counts[used]))[1]


def geodesic(sample: Sample, k: int) -> Fit:
    if len(sample.anchors) <= max(k, GROUPS):
        raise UndefinedError("too_few_points", f"It needs at least {max(k, GROUPS) + 1} anchors.")
    graph = _largest_component(sample, k)
    count = graph.shape[0]
    sources = np.random.default_rng(sample.settings.seed).permutation(count)[: np.clip(PATHS // count, *SOURCES)]
    pilot = dijkstra(graph, indices=sources[:GROUPS])
    span = (max(pilot.mean() - SPAN * pilot.std(), 0), pilot.mean() + SPAN * pilot.std())
    histograms = []
    for group in np.array_split(sources, min(GROUPS, len(sources))):
        paths = dijkstra(graph, indices=group)
        histograms.append(np.histogram(paths[paths > 0], BINS, span)[0])
    lengths = span[0] + (np.arange(BINS) + 0.5) * (span[1] - span[0]) / BINS
    total = np.array(histograms, np.float64).sum(axis=0)
    if _deepest_dip(total) > MAX_DIP:
        raise UndefinedError("fit_failed", NO_PEAK)
    jackknife = [_dimension(lengths, total - histogram) for histogram in histograms]
    # A path has two ends. Leaving out sources varies only one, and the other varies with the sample of points.
    variance = (len(jackknife) - 1) * np.var(jackknife) * (1 + 3 * len(sources) / count)
    return with_error(_dimension(lengths, total), math.sqrt(variance))
