"""`intrinsic`: the intrinsic dimension of data, and of a model's layers."""

import ctypes
import dataclasses
import os

import numpy as np
import pandas as pd

from cutplane import console
from cutplane.errors import InputError
from cutplane.geometry.dimension.breakdowns import against_k, against_size, by_class
from cutplane.geometry.dimension.measure import Estimate, estimate, sample_for
from cutplane.geometry.dimension.ratios import COPY_RATIO
from cutplane.geometry.dimension.sample import Sample, Settings
from cutplane.geometry.neighbours.screen import ScreenFactory, ShadowScreen
from cutplane.geometry.neighbours.search import Search
from cutplane.result import Result
from cutplane.specs.intrinsic import IntrinsicSpec
from cutplane.steps.intrinsic_data import Cloud, Source, load_cloud, sources
from cutplane.steps.intrinsic_report import Findings, column_name, report
from cutplane.tracking.lifecycle import open_run
from cutplane.training.runtime import REQUIRE_GPU

# Multiplications in a full search: about half a minute on a CPU, against seconds to import Keras and see a GPU.
GPU_WORK = 1e13
LONG_WORK = 1e14
MAX_CLASSES = 2000


def _work(spec: IntrinsicSpec, cloud: Cloud) -> int:
    count = len(cloud.points)
    searched = any(request.neighbours for request in spec.requests)
    return searched * min(spec.anchors or count, count) * count * cloud.points.columns


def _may_have_gpu() -> bool:
    """Asks for NVIDIA's driver, which takes no time, since asking Keras takes seconds."""
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return os.environ.get(REQUIRE_GPU) == "1"
    return True


def _screen(spec: IntrinsicSpec, cloud: Cloud) -> ScreenFactory:
    if spec.device == "cpu" or (spec.device == "auto" and not (_work(spec, cloud) >= GPU_WORK and _may_have_gpu())):
        return ShadowScreen
    from cutplane.probes.device_screen import DeviceScreen
    from cutplane.training.backend import HAS_GPU

    if spec.device == "gpu" and not HAS_GPU:
        raise InputError("Keras sees no GPU. Install cutplane[gpu] on a host that has one, or leave out --device.")
    return DeviceScreen if HAS_GPU else ShadowScreen


def _search(spec: IntrinsicSpec, cloud: Cloud, settings: Settings) -> Sample:
    if spec.anchors is None and _work(spec, cloud) > LONG_WORK:
        console.note("This search is long. --anchors 10000 gives nearly the same estimate much sooner.")
    with console.progress_bar("Neighbours", 100, "%") as bar:
        done = 0.0

        def advance(share: float) -> None:
            nonlocal done
            done += share
            bar.update(round(100 * done) - bar.n)

        watched = dataclasses.replace(settings, search=Search(settings.search.screen, advance))
        sample = sample_for(cloud.points, spec.requests, watched)
    return dataclasses.replace(sample, settings=settings)


def _note_repeats(cloud: Cloud, sample: Sample) -> None:
    if cloud.duplicates:
        console.note(f"Removed {cloud.duplicates:,} repeated row{'s' * (cloud.duplicates > 1)}.")
    if sample.distances.size and (near := (sample.distances[:, 0] * COPY_RATIO < sample.distances[:, -1]).sum()):
        console.note(f"Warning: {near:,} rows equal another but for rounding, which lowers most estimates.")


def _by_point(cloud: Cloud, sample: Sample, estimates: list[Estimate]) -> pd.DataFrame | None:
    local = {column_name(e.request): e.fit.local.round(3) for e in estimates if e.fit and e.fit.local is not None}
    stored = cloud.points.rows[sample.anchors]
    labels = {} if cloud.labels is None else {"class": np.array(cloud.dataset.class_names)[cloud.labels[stored]]}
    return pd.DataFrame({"data": cloud.source.name, "row": cloud.rows[stored], **labels, **local}) if local else None


def _measure(spec: IntrinsicSpec, cloud: Cloud, settings: Settings, found: Findings) -> None:
    sample = _search(spec, cloud, settings)
    _note_repeats(cloud, sample)
    name, classes = cloud.source.name, cloud.dataset.class_names
    found.data.append(
        {
            "data": name,
            "source": cloud.dataset.source,
            "samples": len(cloud.points),
            "duplicates": cloud.duplicates,
            "anchors": len(sample.anchors),
            "columns": cloud.points.columns,
            "true_dimension": cloud.source.true_dimension,
        }
    )
    with console.progress_bar("Estimating", None, " estimates") as bar:

        def record(one: Estimate, **about: object) -> dict[str, object]:
            bar.update()
            return {"data": name, **about, **one.as_record()}

        estimates = []
        for request in spec.requests:
            estimates.append(estimate(sample, request))
            found.estimates.append(record(estimates[-1]))
        if "k" in spec.breakdowns:
            found.by_k += map(record, against_k(sample, estimates))
        if "size" in spec.breakdowns:
            found.by_size += (record(one, samples=size) for size, one in against_size(sample, estimates))
        if "class" in spec.breakdowns and len(classes) > MAX_CLASSES:
            console.note(f"There are over {MAX_CLASSES:,} classes, so none is measured alone.")
        elif "class" in spec.breakdowns and cloud.labels is not None and len(classes) > 1:
            for label, size, one in by_class(sample, estimates, cloud.labels):
                found.by_class.append(record(one, label=label, name=classes[label], samples=size))
    if "point" in spec.breakdowns and (table := _by_point(cloud, sample, estimates)) is not None:
        found.by_point.append(table)


def run(spec: IntrinsicSpec) -> Result:
    network = None
    if spec.model is not None:
        # Keras takes seconds to import, and most runs need none of it.
        from cutplane.steps.inputs import log_subject
        from cutplane.steps.intrinsic_layers import layer_records, load_network

        network = load_network(spec)
    first, *others = sources(spec) if network is None else [Source("data", lambda: network.dataset)]
    cloud, found = load_cloud(spec, first), Findings()
    settings = Settings(spec.anchors, spec.seed, spec.is_pope, spec.twonn_trim, Search(_screen(spec, cloud)))
    with open_run(spec) as tracked:
        for source in (first, *others):
            cloud = cloud if source is first else load_cloud(spec, source)
            with found.timing():
                _measure(spec, cloud, settings, found)
        if network is not None:
            if network.subject is not None:
                log_subject(tracked, network.subject)
            with found.timing():
                found.by_layer += layer_records(spec, network, settings)
        return report(tracked, spec, found)
