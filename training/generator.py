"""Images of known dimension: a generator with all but d of its latent inputs held at 0 (Pope et al. 2021)."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from cutplane.errors import InputError, reading
from cutplane.training.backend import compiled, keras, ops
from cutplane.training.data.arrays import assemble
from cutplane.training.data.dataset import Dataset
from cutplane.training.data.named import BUNDLED_FOLDER
from cutplane.training.data.staging import staged

BUNDLED_GENERATOR = BUNDLED_FOLDER / "generator.keras"
# Latent values are standard normal within this bound, where a generator has been trained well.
TRUNCATION = 2.0
BATCH_VALUES = 2**18
CLASSES = 2
FORM = "A generator takes a latent array, and optionally a class as one integer or one-hot."


@dataclass(frozen=True, eq=False)
class Generator:
    """A Keras model from latent values to images. One that also takes a class is asked for its first two."""

    model: Any

    def __post_init__(self) -> None:
        inputs = getattr(self.model, "inputs", None) or []
        if len(inputs) not in (1, 2) or any(None in given.shape[1:] for given in inputs):
            raise InputError(f"The generator is no Keras model with one or two inputs of fixed shape. {FORM}")

    @cached_property
    def _latent_place(self) -> int:
        """The first input, unless that is plainly the class."""
        first, *others = self.model.inputs
        named = any(word in first.name.lower() for word in ("class", "label"))
        return int(bool(others) and (named or "int" in str(first.dtype) or math.prod(first.shape[1:]) == 1))

    @property
    def latent_size(self) -> int:
        return math.prod(self.model.inputs[self._latent_place].shape[1:])

    @property
    def takes_class(self) -> bool:
        return len(self.model.inputs) == 2

    def __call__(self, latents: NDArray[np.float32], classes: NDArray[np.int64]) -> NDArray[np.float32]:
        arrays = []
        for place, wanted in enumerate(self.model.inputs):
            width = math.prod(wanted.shape[1:])
            coded = classes if width == 1 else classes[:, None] == np.arange(width)
            values = latents if place == self._latent_place else coded
            arrays.append(values.reshape(-1, *wanted.shape[1:]).astype(wanted.dtype))
        with reading("the generator's output", FORM):
            return np.asarray(self._forward(arrays), np.float32)

    @cached_property
    def _forward(self) -> Any:
        def forward(arrays: list[Any]) -> Any:
            inputs = keras.tree.pack_sequence_as(self.model.input, arrays) if self.takes_class else arrays[0]
            return ops.cast(keras.tree.flatten(self.model(inputs, training=False))[0], "float32")

        return compiled(forward)

    def check(self, dim: int) -> None:
        if dim > self.latent_size:
            raise InputError(f"The generator has {self.latent_size} latent inputs, so {dim} cannot be free.")
        first, second = [self(np.ones((2, self.latent_size), np.float32), np.zeros(2, np.int64)) for _ in range(2)]
        # Noise varies from call to call, or under JAX only within a batch.
        if not np.allclose(first, second[::-1], atol=1e-4 * np.abs(first).max(), equal_nan=True):
            raise InputError("The generator adds noise of its own, so its images have no known dimension. Remove it.")

    def dataset(self, dim: int, count: int, seed: int = 0) -> Dataset:
        """`count` images that depend on the first `dim` latent inputs alone, with the classes taking turns."""
        self.check(dim)
        quantiles = np.random.default_rng(seed).uniform(ndtr(-TRUNCATION), ndtr(TRUNCATION), (count, dim))
        free, classes = ndtri(quantiles).astype(np.float32), np.arange(count) % CLASSES

        def images(rows: slice) -> NDArray[np.float32]:
            return self(np.pad(free[rows], ((0, 0), (0, self.latent_size - dim))), classes[rows])

        samples = staged(images, count, "Ask for fewer --samples.", BATCH_VALUES)
        return assemble(f"generated, d = {dim}", (samples, classes if self.takes_class else None))
