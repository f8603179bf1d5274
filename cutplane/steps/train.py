"""`train`: fit a classifier, keeping a checkpoint and the curves in MLflow."""

import dataclasses
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cutplane import console
from cutplane.plots.training import learning_curves
from cutplane.result import Result
from cutplane.specs.train import TrainSpec
from cutplane.tracking.curves import Curves
from cutplane.tracking.datasets import log_dataset
from cutplane.tracking.lifecycle import open_run
from cutplane.tracking.models import ModelCard, log_model, logged_models
from cutplane.tracking.run import Run
from cutplane.training.data.dataset import Dataset
from cutplane.training.data.fingerprint import fingerprint
from cutplane.training.examples import Examples
from cutplane.training.preparation import load_images, prepare, uses_mixed_precision
from cutplane.training.recipes import choose_recipe, resolved
from cutplane.training.trainer import DivergedError, Trainer

RESULT_VERSION = 1
# The test curve gets a fraction of an epoch's images, or a small training set would spend its time being tested.
CURVE_SHARE = 0.25
MIN_CURVE_IMAGES = 256
NEAR_CHANCE = 0.02


@dataclass
class Training:
    """A trainer at work in a run. `digest` is the training split's. `models` are the URIs logged so far, by epoch."""

    spec: TrainSpec
    dataset: Dataset
    digest: str
    trainer: Trainer
    test: Examples
    run: Run
    curves: Curves
    models: dict[int, str]

    def resume(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            if checkpoint := self.run.download_checkpoint(Path(folder)):
                self.trainer.restore(checkpoint)
                console.note(f"Continuing after epoch {self.trainer.epoch}.")
        self.curves.extend(self.trainer.history)

    def train(self) -> None:
        trainer, epochs = self.trainer, choose_recipe(self.spec).epochs
        steps = trainer.feed.steps
        watched = self.test.sample(max(MIN_CURVE_IMAGES, int(CURVE_SHARE * len(trainer.feed.examples))))
        with console.progress_bar("Training", epochs * steps, "step", trainer.epoch * steps) as bar:
            while trainer.epoch < epochs and not (self.spec.until_fitted and trainer.is_fitted()):
                if trainer.epoch in (self.spec.snapshots or ()) and trainer.epoch not in self.models:
                    self.publish(f"epoch-{trainer.epoch}")
                started = time.perf_counter()
                record = trainer.train_epoch(bar.update)
                record["test_loss"], record["test_accuracy"] = trainer.score(watched)
                record["seconds"] = time.perf_counter() - started
                # The checkpoint goes first: whatever else a kill cuts off can be logged from it.
                self.run.save_checkpoint(".npz", trainer.save)
                self.curves.extend(trainer.history)
                bar.set_postfix_str(f"epoch {trainer.epoch}, test {record['test_accuracy']:.1%}", refresh=False)

    def publish(self, name: str) -> dict[str, float]:
        """Score the present weights on all the data, and log them unless an earlier attempt did."""
        trainer, metrics = self.trainer, {}
        for split, examples in (("train", trainer.feed.examples), ("test", self.test)):
            metrics[f"{split}_loss"], metrics[f"{split}_accuracy"] = trainer.score(examples)
        if trainer.epoch not in self.models:
            settings = {key: text for key, text in self.spec.as_text().items() if key not in ("experiment", "run_name")}
            data = self.dataset
            card = ModelCard(data.class_names, data.source, self.digest, settings, trainer.epoch, metrics)
            self.models[trainer.epoch] = log_model(self.run, trainer.model, name, card)
        return metrics

    def warnings(self, train_accuracy: float) -> list[str]:
        epoch, labels, found = self.trainer.epoch, self.trainer.feed.examples.labels, []
        if self.spec.until_fitted and train_accuracy < 1:
            found.append(f"Training accuracy is still {train_accuracy:.2%} after {epoch} epochs. Raise --epochs.")
        elif epoch > 0 and train_accuracy < np.bincount(labels).max() / len(labels) + NEAR_CHANCE:
            found.append("The model does no better than guessing. Lower --learning-rate, or raise --epochs.")
        if missed := sorted(set(self.spec.snapshots or ()) - set(self.models)):
            found.append(f"Training was fitted at epoch {epoch}, so there are no snapshots of epochs {missed}.")
        return found

    def finish(self) -> Result:
        trainer = self.trainer
        metrics = self.publish("model") | {
            "epochs_trained": trainer.epoch,
            "parameters": sum(int(np.prod(weight.shape)) for weight in trainer.model.trainable_weights),
            "train_images": len(trainer.feed.examples),
            "compute_seconds": sum(record["seconds"] for record in trainer.history),
        }
        self.run.log_metrics(metrics)
        if trainer.history:
            self.run.log_figure("curves.png", learning_curves(trainer.history))
        warnings = self.warnings(metrics["train_accuracy"])
        document = {
            "model_uri": self.models[trainer.epoch],
            **metrics,
            "fitted": metrics["train_accuracy"] == 1,
            "snapshots": {str(e): self.models[e] for e in sorted(self.spec.snapshots or ()) if e in self.models},
            "recipe": dataclasses.asdict(choose_recipe(self.spec)),
            "mixed_precision": uses_mixed_precision(self.spec),
            "warnings": warnings,
        }
        row = [self.spec.architecture, f"{metrics['parameters']:,}", trainer.epoch]
        row += [f"{metrics[name]:.2%}" for name in ("train_accuracy", "test_accuracy")]
        lines = [
            console.table(("architecture", "parameters", "epochs", "train accuracy", "test accuracy"), [row]),
            *(f"Warning: {warning}" for warning in warnings),
            f"\nMeasure it with `cutplane probe --model {self.run.id}`.",
        ]
        return self.run.result(document, "\n".join(lines), version=RESULT_VERSION)


def run(spec: TrainSpec) -> Result:
    spec = resolved(spec)
    dataset = load_images(spec)
    trainer, test = prepare(spec, dataset)
    splits = {"training": dataset.train} | ({} if test.split is dataset.train else {"testing": test.split})
    digests = {context: fingerprint(split) for context, split in splits.items()}
    with open_run(spec, list(digests.values())) as tracked:
        for context, split in splits.items():
            log_dataset(tracked, dataset.source, digests[context], context, split.samples.shape)
        curves, models = Curves(tracked), logged_models(tracked)
        training = Training(spec, dataset, digests["training"], trainer, test, tracked, curves, models)
        training.resume()
        try:
            training.train()
            return training.finish()
        except DivergedError:
            tracked.discard_checkpoints()
            raise
