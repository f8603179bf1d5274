"""`intrinsic --model`: the dimension of each layer's output."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from cutplane import console
from cutplane.errors import InputError
from cutplane.geometry.dimension.measure import Estimate, measure
from cutplane.geometry.dimension.sample import Settings
from cutplane.geometry.points import distinct_points, random_rows
from cutplane.probes.layers import Representations, Stage
from cutplane.probes.models.adapter import input_adapter
from cutplane.specs.intrinsic import IntrinsicSpec
from cutplane.steps.inputs import BUNDLED_MODEL, Subject, load_model_data, load_models, load_subject
from cutplane.steps.intrinsic_data import chosen_split, require_enough, stated_columns, varied
from cutplane.training.data.dataset import Dataset
from cutplane.training.data.loading import load_dataset
from cutplane.training.data.tables import UNSTATED


@dataclass(frozen=True, eq=False)
class Network:
    """`subject` is set if the model classifies the data, and then holds its accuracy."""

    dataset: Dataset
    representations: Representations
    stages: list[Stage]
    subject: Subject | None


def load_network(spec: IntrinsicSpec) -> Network:
    if isinstance(spec.model[0], str) and spec.model[0] == "bundled":
        spec = dataclasses.replace(spec, model=(str(BUNDLED_MODEL),))
    (model,), (origin,) = load_models(spec.model, trusted=spec.trust_model)
    columns = stated_columns(spec)
    dataset = load_model_data(spec, model, origin) if columns == UNSTATED else load_dataset(spec.dataset, None, columns)
    # Pope's 32×32 is for the pixels' own estimate. The model takes the size it was built for.
    seen = varied(spec, dataset, spec.resize)
    split = chosen_split(spec, seen)
    rows = random_rows(len(split), min(spec.layer_samples, spec.samples or len(split)), spec.seed)
    require_enough(spec, len(rows), "the layers get")
    prepare = input_adapter(model, split.shape, spec.mean, spec.std)
    representations = Representations(model, prepare, lambda chunk: split.pixels(rows[chunk]), len(rows))
    classifies = representations.stages()[-1].width == len(dataset.class_names) > 1
    subject = load_subject(dataclasses.replace(spec, dataset=seen)) if classifies else None
    return Network(dataset, representations, representations.stages(spec.layers), subject)


def layer_records(spec: IntrinsicSpec, network: Network, settings: Settings) -> Iterator[dict[str, Any]]:
    """Depth 0 is the input, on the same samples."""

    def records(stage: Stage, values: np.ndarray) -> Iterator[dict[str, Any]]:
        try:
            points = distinct_points(values)
            count, estimates = len(points), measure(points, spec.requests, settings)
        except InputError as error:
            count, estimates = 0, [Estimate(request, None, "not_finite", str(error)) for request in spec.requests]
        about = {"depth": stage.depth, "layer": stage.name, "type": stage.kind, "width": stage.width, "samples": count}
        return (about | one.as_record() for one in estimates)

    representations = network.representations
    with console.progress_bar("Layers", len(network.stages), "layer") as bar:
        pixels = representations.pixels(slice(None))
        yield from records(Stage(0, "input", "Input", pixels[0].size), pixels)
        del pixels
        for stage, values in representations.outputs(network.stages):
            yield from records(stage, values)
            bar.update()
