"""Parameters of `intrinsic`."""

from dataclasses import dataclass
from typing import Any, ClassVar

import click

from cutplane.errors import InputError
from cutplane.specs.base import flag, parameter
from cutplane.specs.common import ClassifierSpec
from cutplane.specs.intrinsic_estimators import USAGE, Request, checked_request
from cutplane.specs.kinds import Integer, Number, Several, Source

BREAKDOWNS = ("k", "size", "class", "point")
POPE_K = (3, 5, 10, 20)
POPE_SIDE = 32


@dataclass(frozen=True, kw_only=True)
class IntrinsicSpec(ClassifierSpec):
    """Estimate the intrinsic dimension of images, embeddings or a model's layers."""

    entry_point: ClassVar[str] = "intrinsic"

    model: Any = parameter(
        None,
        Several(Source()),
        "Also measure every layer of this model: `bundled`, a .keras or .h5 file, an MLflow URI or a run id.",
        unset="none",
    )
    dataset: Any = parameter(
        None,
        Source(),
        "A known name, an .npz, .npy, .csv, .tsv, .jsonl or .parquet file, or an IDX, CIFAR or image folder. "
        "By default, what the model was trained on, or the bundled sample.",
    )
    estimators: tuple[str, ...] = parameter(("mle",), Several(click.STRING), f"`all`, or some of {', '.join(USAGE)}.")
    k: tuple[int, ...] | None = parameter(
        None, Several(Integer(2, 1000)), "Numbers of neighbours. By default each estimator's own: 20 for `mle`."
    )
    convention: str = parameter(
        "standard",
        click.Choice(["standard", "pope"]),
        "`pope` follows Pope et al.: images become 32×32, and `mle` divides by k - 2, at k = 3, 5, 10 and 20.",
    )
    anchors: int | None = parameter(
        None, Integer(min=10), "Estimate at this many random points, with neighbours from all the data.", unset="all"
    )
    breakdowns: tuple[str, ...] = parameter(
        BREAKDOWNS,
        Several(click.Choice([*BREAKDOWNS, "none"])),
        "Further results and plots: against k, against sample size, by class and by point. Or `none`.",
    )
    twonn_trim: float = parameter(0.1, Number(0, 0.9), "The share of largest ratios that `twonn` leaves out.")
    split: str = parameter("train", click.Choice(["train", "test"]), "Which part of the data to measure.")
    samples: int | None = parameter(
        None,
        Integer(2, 10**8),
        "Use this many random rows. By default all, or 2,500 from a manifold and 10,000 from a generator.",
    )
    columns: tuple[str, ...] | None = parameter(
        None,
        Several(click.STRING),
        "A table's coordinates: names, places from 1, or patterns such as emb_*.",
        late=True,
    )
    label_column: str | None = parameter(None, click.STRING, "A table's labels: a name, a place from 1, or `none`.")
    ignore_columns: tuple[str, ...] | None = parameter(
        None, Several(click.STRING), "A table's columns to leave out, given as for --columns.", unset="none"
    )
    manifold: tuple[str, ...] | None = parameter(
        None,
        Several(click.STRING),
        "In place of a data set: ball-D, cube-D, gaussian-D, sphere-D, a benchmark manifold such as m7, or `all`.",
        unset="none",
    )
    generator: Any = parameter(
        None, Source(), "In place of a data set: images from `bundled` or any Keras generator.", unset="none"
    )
    latent_dims: tuple[int, ...] = parameter(
        (4, 8, 16, 32), Several(Integer(min=1)), "How many of the generator's latent inputs are free."
    )
    resize: int | None = parameter(None, Integer(1, 4096), "Resize images to this side, by nearest neighbour.")
    noise_dim: int | None = parameter(None, Integer(min=1), "Give each sample this many random values.", unset="none")
    noise_kind: str = parameter(
        "pixels",
        click.Choice(["pixels", "hypercube"]),
        "`pixels` replaces random pixels. `hypercube` adds a point of one randomly turned unit cube.",
    )
    layers: tuple[str, ...] | None = parameter(None, Several(click.STRING), "Names of the layers.", unset="all")
    layer_samples: int = parameter(2000, Integer(min=10), "The most samples to pass through the model.")
    device: str = parameter(
        "auto",
        click.Choice(["auto", "cpu", "gpu"]),
        "`auto` uses a GPU if the search is long enough to repay its start.",
    )

    @property
    def is_pope(self) -> bool:
        return self.convention == "pope"

    @property
    def requests(self) -> list[Request]:
        names = tuple(USAGE) if self.estimators == ("all",) else self.estimators
        requests = [
            checked_request(name, k, pope=self.is_pope)
            for name in names
            for k in self.k or (POPE_K if self.is_pope and name == "mle" else (None,))
        ]
        return list(dict.fromkeys(requests))

    def check(self) -> None:
        sources = [flag(name) for name in ("dataset", "manifold", "generator") if getattr(self, name) is not None]
        if len(sources) > 1:
            raise InputError(f"{sources[0]} and {sources[1]} both say what to measure. Give one.")
        if "none" in self.breakdowns and len(self.breakdowns) > 1:
            raise InputError("--breakdowns cannot be both `none` and something. Give one or the other.")
        names = {request.estimator for request in self.requests}
        if not any(request.k for request in self.requests):
            self.refuse_unused(("k",), f"on {', '.join(sorted(names))}")
        if "twonn" not in names:
            self.refuse_unused(("twonn_trim",), "without --estimators twonn")
        if self.manifold or self.generator is not None:
            self.refuse_unused(("split", "columns", "label_column", "ignore_columns", "model"), f"with {sources[0]}")
        if self.generator is None:
            self.refuse_unused(("latent_dims",), "without --generator")
        if self.noise_dim is None:
            self.refuse_unused(("noise_kind",), "without --noise-dim")
        if self.model is None:
            self.refuse_unused(("mean", "std", "input_size", "layers", "layer_samples"), "without --model")
            if self.generator is None:
                self.refuse_unused(("trust_model",), "without --model or --generator")
        elif len(self.model) > 1:
            raise InputError("Layers are measured for one model at a time. Give one --model.")
