"""A model in training: one epoch at a time, with all its state in one file between them."""

import json
import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cutplane.errors import InputError, reading
from cutplane.training.architectures.blueprint import Blueprint
from cutplane.training.backend import HAS_GPU, Tensor, descent, ops
from cutplane.training.batches import Batch, Feed, prefetched
from cutplane.training.data.memory import require_room
from cutplane.training.examples import Examples
from cutplane.training.recipes import Recipe, is_decayed, make_optimizer, schedule

CHECKPOINT_VERSION = 1
# Guessing costs the logarithm of the class count, so no sound training averages this over an epoch.
DIVERGED_LOSS = 1000.0
# The gradient, the momentum, the portable model, and the copy on its way there.
WEIGHT_COPIES = 4


class DivergedError(InputError):
    """The same settings would diverge again."""


def _diverged(epoch: int, cause: str) -> DivergedError:
    return DivergedError(f"Training diverged in epoch {epoch}: {cause}. Lower --learning-rate.")


@contextmanager
def _seeded_initialisers(seed: int) -> Iterator[None]:
    """Keras seeds them from Python's global generator. Left seeded, that would repeat MLflow's run names."""
    state = random.getstate()
    random.seed(seed)
    try:
        yield
    finally:
        random.setstate(state)


def _objective(logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    loss = ops.mean(ops.sparse_categorical_crossentropy(labels, logits, from_logits=True))
    accuracy = ops.mean(ops.cast(ops.argmax(logits, axis=1) == labels, "float32"))
    return loss, ops.stack([loss, accuracy])


def _require_memory(model: Any, batch_size: int) -> None:
    """Backpropagation keeps each layer's output. A process that outgrows the host is killed without a message."""
    outputs = batch_size * sum(int(np.prod(layer.output.shape[1:])) for layer in model.layers)
    if not HAS_GPU:
        batch = f"A batch of {batch_size} images of shape {model.input_shape[1:]}"
        needed = 4 * (outputs + WEIGHT_COPIES * model.count_params())
        require_room(needed, batch, "Lower --batch-size, --image-size or --width.")


class Trainer:
    """`model` is the portable form, with the weights of the last epoch. `history` has one record an epoch."""

    def __init__(self, blueprint: Blueprint, recipe: Recipe, feed: Feed, *, mixed_precision: bool) -> None:
        self.feed = feed
        self.history: list[dict[str, float]] = []
        with _seeded_initialisers(feed.seed):
            self._working = blueprint.trainable(mixed_precision)
        _require_memory(self._working, min(feed.batch_size, len(feed.examples)))
        self.model = blueprint.portable()
        self.model.set_weights(self._working.get_weights())
        self._rate = schedule(recipe, feed.steps)
        weights = self._working.trainable_variables
        optimizer = make_optimizer(recipe, self._rate, weights)
        self._state = [*self._working.weights, *optimizer.variables]
        decays = [recipe.coupled_decay * is_decayed(weight) for weight in weights]
        self._descend = descent(self._working, optimizer, _objective, decays)

    @property
    def epoch(self) -> int:
        """How many are done."""
        return len(self.history)

    def train_epoch(self, on_step: Callable[[], object] = lambda: None) -> dict[str, float]:
        """Gives the epoch's record, which the caller may add to."""

        def batches() -> Iterator[Batch]:
            for batch in self.feed.epoch(self.epoch):
                yield batch
                on_step()

        loss, accuracy = np.mean([ops.convert_to_numpy(step) for step in self._descend(batches())], axis=0).tolist()
        rate = float(self._rate(self.epoch * self.feed.steps))
        weights = self._working.get_weights()
        if not (loss < DIVERGED_LOSS and all(np.isfinite(weight).all() for weight in weights)):
            cause = "its weights are no longer finite" if loss < DIVERGED_LOSS else f"its loss is {loss:.3g}"
            raise _diverged(self.epoch + 1, cause)
        self.model.set_weights(weights)
        self.history.append({"train_loss": loss, "train_accuracy": accuracy, "learning_rate": rate})
        return self.history[-1]

    def _predictions(self, examples: Examples) -> Iterator[tuple[NDArray[np.float64], NDArray[np.int64]]]:
        for pixels, labels in prefetched(lambda b: (b.pixels(), b.labels), examples.batches(self.feed.batch_size)):
            logits = self.model.predict_on_batch(pixels)
            if not np.isfinite(logits).all():
                raise _diverged(self.epoch, "its outputs are no longer finite")
            yield logits.astype(np.float64), labels

    def score(self, examples: Examples) -> tuple[float, float]:
        """The loss and accuracy in inference mode, without augmentation."""
        loss = correct = 0.0
        for logits, labels in self._predictions(examples):
            loss += float((np.logaddexp.reduce(logits, axis=1) - logits[np.arange(len(labels)), labels]).sum())
            correct += int((logits.argmax(axis=1) == labels).sum())
        return loss / len(examples), correct / len(examples)

    def is_fitted(self) -> bool:
        """Whether every training image is classified as labelled. It stops at the first mistake."""
        return all((logits.argmax(axis=1) == labels).all() for logits, labels in self._predictions(self.feed.examples))

    def save(self, path: Path) -> None:
        values = [ops.convert_to_numpy(variable) for variable in self._state]
        np.savez(path, *values, format_version=CHECKPOINT_VERSION, history=json.dumps(self.history))

    def restore(self, path: Path) -> None:
        with reading("the checkpoint", "Delete the interrupted run to start afresh."), np.load(path) as stored:
            if stored["format_version"] != CHECKPOINT_VERSION:
                raise ValueError("another version of cutplane wrote it")
            for index, variable in enumerate(self._state):
                variable.assign(stored[f"arr_{index}"])
            self.history = json.loads(str(stored["history"]))
        self.model.set_weights(self._working.get_weights())
