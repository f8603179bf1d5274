"""Loading the model and the data that a spec names, checked against each other."""

import dataclasses
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cutplane import console
from cutplane.errors import InputError
from cutplane.probes.classifier import Classifier, wrap
from cutplane.probes.matching import match_classes
from cutplane.probes.models.base import Model
from cutplane.probes.models.opening import as_model, open_named, open_path
from cutplane.probes.pool import Pool, shuffled_rows
from cutplane.specs.common import ClassifierSpec
from cutplane.specs.hub import hub_name
from cutplane.tracking.models import StoredModel, fetch_model
from cutplane.tracking.run import Run
from cutplane.training.data.dataset import Dataset, digest
from cutplane.training.data.loading import IN_MEMORY, load_dataset
from cutplane.training.data.named import BUNDLED_FOLDER
from cutplane.training.data.photos import PHOTOS

BUNDLED_MODEL = BUNDLED_FOLDER / "simple-cnn.keras"
EXAMPLES = 8
SCORED_IMAGES = 2000
SCORED_VALUES = 2**26
# Accuracy within this share of the way from guessing to perfect is near chance.
NEAR_CHANCE = 0.15
# Falling this far below the accuracy its training recorded also points at the wrong input.
SUSPICIOUS_DROP = 0.1
ADVICE = "Unless that is expected, check --mean, --std and --dataset: normalisation must be applied exactly once."


@dataclass(frozen=True, eq=False)
class Subject:
    """A classifier and its data. `log_probs` are its outputs for the first images of `pool`."""

    classifier: Classifier
    dataset: Dataset
    pool: Pool
    log_probs: NDArray[np.float32]
    origins: list[StoredModel]

    @property
    def accuracy(self) -> float | None:
        if self.dataset.held_out.labels is None:
            return None
        return float((self.log_probs.argmax(axis=1) == self.pool.labels[: len(self.log_probs)]).mean())

    @property
    def digests(self) -> list[str]:
        """They identify the model and the data. The outputs tell apart models that share their weights."""
        pool = self.pool
        images = pool.pixels(slice(len(self.log_probs)))
        return [self.classifier.digest, digest(images, pool.labels, self.log_probs.argmax(axis=1))]

    @property
    def data_digest(self) -> str:
        """Free of the model's outputs, which differ in the last bit between hosts."""
        return digest(self.pool.rows, self.pool.pixels(slice(EXAMPLES)))

    @property
    def warning(self) -> str | None:
        if (accuracy := self.accuracy) is None:
            return None
        counts = np.bincount(self.pool.labels, minlength=self.classifier.class_count)
        # A guess may also be a class that the data lacks.
        chance = counts.max() / counts.sum() * np.mean(counts > 0)
        if accuracy <= chance + NEAR_CHANCE * (1 - chance):
            return f"The accuracy of {accuracy:.1%} is near chance ({chance:.0%}). {ADVICE}"
        recorded = min(origin.metrics.get("test_accuracy", 0) for origin in self.origins)
        if accuracy < recorded - SUSPICIOUS_DROP:
            return f"The accuracy of {accuracy:.1%} is well below the {recorded:.1%} of its training run. {ADVICE}"
        return None


def _load_model(source: Any, *, trusted: bool) -> tuple[Model, StoredModel]:
    origin = StoredModel(Path())
    if not isinstance(source, str):
        model = as_model(source)
    elif name := hub_name(source):
        model = open_named(name)
    else:
        with tempfile.TemporaryDirectory() as folder:
            origin = fetch_model(source, Path(folder))
            model = open_path(origin.path, trusted=trusted)
    return model, dataclasses.replace(origin, class_names=origin.class_names or model.description.class_names)


def load_models(sources: tuple[Any, ...] | None, *, trusted: bool) -> tuple[list[Model], list[StoredModel]]:
    """With what is known of where each came from."""
    loaded = [_load_model(source, trusted=trusted) for source in sources or (str(BUNDLED_MODEL),)]
    return [model for model, _ in loaded], [origin for _, origin in loaded]


def _photo_shape(model: Model) -> Any:
    """H×W×C, if the model states it."""
    shape = model.description.input_shape
    if shape is None or None in shape:
        return None
    if len(shape) == 3 and shape[0] in (1, 3) and shape[2] not in (1, 3):
        return (*shape[1:], shape[0])
    return (*shape, 1) if len(shape) == 2 else shape


def load_model_data(spec: ClassifierSpec, model: Model, origin: StoredModel) -> Dataset:
    side, shape = spec.input_size, _photo_shape(model)
    if side and shape and shape[:2] != (side, side):
        raise InputError(f"--input-size is {side}, but the model takes inputs of shape {shape}. Leave it out.")
    dataset = _load_data(spec, model, origin, shape or ((side, side, 3) if side else None))
    if side and dataset.train.shape[:2] != (side, side):
        raise InputError(f"--input-size resizes only image files, and the data's shape is {dataset.train.shape}.")
    return dataset


def _load_data(spec: ClassifierSpec, model: Model, origin: StoredModel, shape: Any) -> Dataset:
    if spec.dataset is None and model.description.takes_photos:
        console.note("Without --dataset, the images are crops of five photographs. Give the model's own if you can.")
        return load_dataset(PHOTOS, shape)
    if spec.dataset is not None or origin.dataset is None:
        return load_dataset(spec.dataset, shape, framing=model.description.framing)
    if origin.dataset == IN_MEMORY:
        raise InputError("The model was trained on arrays held in memory. Give its data as --dataset.")
    try:
        return load_dataset(origin.dataset, shape)
    except InputError as error:
        raise InputError(f"The model's own data cannot be loaded, so give --dataset. {error}") from None


def load_subject(spec: ClassifierSpec) -> Subject:
    """Also measures and prints the clean accuracy, which shows up a wrong normalisation before any long work."""
    models, origins = load_models(spec.model, trusted=spec.trust_model)
    if len({origin.class_names for origin in origins} - {()}) > 1:
        raise InputError("The ensemble's models were trained on different classes.")
    dataset = load_model_data(spec, models[0], origins[0])
    split = dataset.held_out
    rows = shuffled_rows(split)
    classifier = wrap(models, split.pixels(rows[:EXAMPLES]), spec.mean, spec.std)
    scored = rows[: min(SCORED_IMAGES, max(SCORED_VALUES // classifier.input_dim, EXAMPLES))]
    log_probs = classifier.predict(split.pixels(scored))
    if np.isnan(log_probs).any():
        raise InputError("The model's output is NaN for some of the data.")
    dataset = match_classes(dataset, origins[0].class_names, models[0].description.class_ids, log_probs, scored)
    if (labels := dataset.held_out.labels) is None:
        pool = Pool(split, scored, log_probs.argmax(axis=1))
    else:
        pool = Pool(split, rows, labels[rows])
    subject = Subject(classifier, dataset, pool, log_probs, origins)
    if subject.accuracy is None:
        console.note("The data has no labels, so the model's predictions stand in for them.")
    else:
        console.note(f"Clean accuracy: {subject.accuracy:.1%} on {len(scored)} images.")
    if subject.warning:
        console.note(f"Warning: {subject.warning}")
    return subject


def log_subject(run: Run, subject: Subject) -> None:
    """Copy in how the model was trained, so that the MLflow UI can plot this run's results against it."""
    origins = subject.origins
    shared = {k: v for k, v in origins[0].params.items() if all(origin.params.get(k) == v for origin in origins)}
    run.log_params(
        {
            **{f"train.{name}": value for name, value in shared.items()},
            "model_run_id": ",".join(origin.run_id or "none" for origin in origins),
            "model_digest": subject.classifier.digest,
            "ensemble_size": len(origins),
            "dataset_used": subject.dataset.source,
            "input_dim": subject.classifier.input_dim,
        }
    )
    metrics = {"clean_accuracy": subject.accuracy}
    if len(origins) == 1:
        metrics |= {name: origins[0].metrics.get(name) for name in ("train_accuracy", "test_accuracy")}
    run.log_metrics(metrics)
