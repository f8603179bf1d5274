"""The point sets that an `intrinsic` run measures, checked before any long work."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from cutplane.errors import InputError
from cutplane.geometry.manifolds import BENCHMARK, Manifold, manifold
from cutplane.geometry.points import Indices, Points, distinct_points, random_rows
from cutplane.specs.intrinsic import POPE_SIDE, IntrinsicSpec
from cutplane.training.data.arrays import assemble
from cutplane.training.data.dataset import Dataset, EmptyDataError, Split
from cutplane.training.data.loading import load_dataset
from cutplane.training.data.memory import require_room
from cutplane.training.data.staging import staged
from cutplane.training.data.tables import Columns
from cutplane.training.data.variants import resized, with_noise

MANIFOLD_SAMPLES = 2500
GENERATED_SAMPLES = 10_000
# Bytes held for each neighbour of each anchor, with the copies that sorting makes.
NEIGHBOUR_BYTES = 56
MAX_SPECTRUM = 12_000


@dataclass(frozen=True, eq=False)
class Source:
    """Data that is made only when its turn comes. `name` tells it from the others of a run."""

    name: str
    load: Callable[[], Dataset]
    true_dimension: int | None = None


@dataclass(frozen=True, eq=False)
class Cloud:
    """`rows` are the places in the split of the stored rows of `points`, and `labels` their classes."""

    source: Source
    dataset: Dataset
    points: Points
    rows: Indices
    labels: Indices | None

    @property
    def duplicates(self) -> int:
        return len(self.rows) - len(self.points)


def _manifold_data(spec: IntrinsicSpec, name: str, known: Manifold) -> Dataset:
    count = spec.samples or MANIFOLD_SAMPLES
    require_room(3 * 8 * count * max(known.dim, known.sample(1).size), "The sample", "Ask for fewer --samples.")
    return assemble(name, (known.sample(count, spec.seed), None))


def _generated(spec: IntrinsicSpec) -> Iterator[Source]:
    # Keras takes seconds to import, and most runs need none of it.
    from cutplane.steps.inputs import load_models
    from cutplane.training.generator import BUNDLED_GENERATOR, Generator

    is_bundled = isinstance(spec.generator, str) and spec.generator == "bundled"
    models, _ = load_models((str(BUNDLED_GENERATOR) if is_bundled else spec.generator,), trusted=spec.trust_model)
    generator = Generator(getattr(models[0], "model", None))
    generator.check(max(spec.latent_dims))
    for dim in dict.fromkeys(spec.latent_dims):
        yield Source(f"d_{dim}", partial(generator.dataset, dim, spec.samples or GENERATED_SAMPLES, spec.seed), dim)


def stated_columns(spec: IntrinsicSpec) -> Columns:
    return Columns(spec.label_column, spec.ignore_columns or (), spec.columns or ())


def sources(spec: IntrinsicSpec) -> list[Source]:
    if spec.generator is not None:
        return list(_generated(spec))
    if spec.manifold:
        known = {name.lower(): manifold(name) for name in (BENCHMARK if spec.manifold == ("all",) else spec.manifold)}
        return [Source(name, partial(_manifold_data, spec, name, one), one.dim) for name, one in known.items()]
    return [Source("data", partial(load_dataset, spec.dataset, None, stated_columns(spec)))]


def chosen_split(spec: IntrinsicSpec, dataset: Dataset) -> Split:
    split = dataset.train if spec.split == "train" else dataset.test
    if split is None:
        raise InputError(f"{dataset.source} has no test part. Leave out --split.")
    return split


def varied(spec: IntrinsicSpec, dataset: Dataset, side: int | None) -> Dataset:
    dataset = resized(dataset, side) if side else dataset
    return with_noise(dataset, spec.noise_dim, spec.noise_kind, spec.seed) if spec.noise_dim else dataset


def _stored(split: Split, rows: Indices) -> NDArray[np.generic]:
    """The rows as one contiguous array: the data itself where it is one, which a memory map stays."""
    samples = split.samples
    if isinstance(samples, np.ndarray) and len(rows) == len(samples):
        # The order of a point's coordinates changes no distance.
        for arranged in (samples, np.moveaxis(samples, -1, 1)):
            if arranged.flags.c_contiguous:
                return arranged
    return staged(lambda chunk: np.asarray(samples[rows[chunk]]), len(rows), "Use --resize 32, or fewer --samples.")


def _require_feasible(spec: IntrinsicSpec, count: int, columns: int) -> None:
    anchors = min(spec.anchors or count, count)
    neighbours = max(request.neighbours for request in spec.requests)
    require_room(NEIGHBOUR_BYTES * anchors * neighbours, "The table of neighbours", "Give fewer --anchors.")
    linear = [r.estimator for r in spec.requests if r.estimator in ("pca", "participation-ratio", "fisher-s")]
    if linear and min(anchors, columns) > MAX_SPECTRUM:
        raise InputError(
            f"{linear[0]} takes at most {MAX_SPECTRUM:,} anchors or at most that many columns, and the data has "
            f"{anchors:,} and {columns:,}. Give fewer --anchors, or --resize."
        )


def _too_few(spec: IntrinsicSpec, found: str) -> InputError:
    request = max(spec.requests, key=lambda request: request.points_needed)
    named = f"{request.estimator} at k = {request.k}" if request.k else request.estimator
    remedy = "Give more, or a smaller --k." if request.k else "Give more."
    return InputError(f"{named} needs at least {request.points_needed} distinct rows, but {found}. {remedy}")


def require_enough(spec: IntrinsicSpec, count: int, what: str) -> None:
    if any(count < request.points_needed for request in spec.requests):
        raise _too_few(spec, f"{what} {count}")


def load_cloud(spec: IntrinsicSpec, source: Source) -> Cloud:
    try:
        dataset = source.load()
    except EmptyDataError as error:
        raise _too_few(spec, f"{error.source} has no rows of numbers") from None
    is_images = len(dataset.train.shape) == 3
    dataset = varied(spec, dataset, spec.resize or (POPE_SIDE if spec.is_pope and is_images else None))
    split = chosen_split(spec, dataset)
    rows = random_rows(len(split), spec.samples or len(split), spec.seed)
    _require_feasible(spec, len(rows), math.prod(split.shape))
    points = distinct_points(_stored(split, rows), row_numbers=rows)
    require_enough(spec, len(points), f"{dataset.source} has")
    return Cloud(source, dataset, points, rows, None if split.labels is None else split.labels[rows])
