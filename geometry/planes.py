"""Random planes, held as a short recipe for an orthogonal map instead of a d×D matrix.

Coordinates are laid out as (rows, groups, columns). Each round rotates the rows and the columns by
random orthogonal matrices, then flips signs at random. The first d coordinates span the plane of dimension d,
so planes nest, and any d costs the same. Groups never mix: each moves its own pixels, which makes a basis sparse.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cutplane.errors import InputError

# Up to this size one exactly uniform rotation is as cheap as two factors.
SINGLE_FACTOR_SIZE = 64
MAX_FACTOR_SIZE = 2048
# Two rounds leave heavier tails than a uniform rotation has. Three pass the tests against it.
MIXING_ROUNDS = 3

Plane = dict[str, NDArray[Any]]


def random_orthonormal_rows(rng: np.random.Generator, rows: int, columns: int) -> NDArray[np.float64]:
    """Uniformly distributed."""
    q, r = np.linalg.qr(rng.standard_normal((columns, rows)))
    return (q * np.sign(np.diag(r))).T


@dataclass(frozen=True)
class PlaneFamily:
    """Planes in `input_dim` dimensions whose basis vectors have `rows * columns` non-zero entries."""

    input_dim: int
    rows: int
    columns: int

    @classmethod
    def create(cls, input_dim: int, nonzeros: int | None = None) -> "PlaneFamily":
        size = nonzeros or input_dim
        if size > input_dim:
            raise InputError(f"--nonzeros is {size}, but the input has only {input_dim} values.")
        divisors = [n for n in range(1, math.isqrt(size) + 1) if size % n == 0]
        rows = 1 if size <= SINGLE_FACTOR_SIZE else divisors[-1]
        if size // rows > MAX_FACTOR_SIZE:
            raise InputError(
                f"Basis vectors of {size} entries are refused: it has no two factors up to {MAX_FACTOR_SIZE}. "
                "Give --nonzeros a rounder number."
            )
        return cls(input_dim, rows, size // rows)

    @property
    def groups(self) -> int:
        return self.input_dim // (self.rows * self.columns)

    @property
    def max_dim(self) -> int:
        return self.groups * self.rows * self.columns

    @property
    def is_dense(self) -> bool:
        return self.rows * self.columns == self.input_dim

    @property
    def rounds(self) -> int:
        return 1 if self.rows == 1 else MIXING_ROUNDS

    @cached_property
    def ranks(self) -> NDArray[np.int32]:
        """Coordinate i belongs to every plane whose dimension exceeds ranks[i]. Groups take turns."""
        in_order = np.arange(self.max_dim, dtype=np.int32).reshape(self.rows, self.columns, self.groups)
        return in_order.transpose(0, 2, 1).reshape(-1)

    def draw(self, rng: np.random.Generator) -> Plane:
        plane: Plane = {
            "signs": rng.choice(np.array([-1, 1], np.float32), (self.rounds, self.max_dim)),
            "left": random_orthonormal_rows(rng, self.rows, self.rows).astype(np.float32),
            "right": random_orthonormal_rows(rng, self.columns, self.columns).astype(np.float32),
        }
        if not self.is_dense:
            plane["pixels"] = rng.permutation(self.input_dim).astype(np.int32)
        return plane

    def embed(self, planes: dict[str, Any], coordinates: Any, xp: Any = np) -> Any:
        """θM for a batch, one plane a row. `xp` is NumPy, or keras.ops for tensors."""
        values = coordinates
        for turn in range(self.rounds):
            if self.rows > 1:
                values = xp.matmul(planes["left"], xp.reshape(values, (-1, self.rows, self.groups * self.columns)))
            values = xp.matmul(xp.reshape(values, (-1, self.rows * self.groups, self.columns)), planes["right"])
            values = xp.reshape(values, (-1, self.max_dim)) * planes["signs"][:, turn]
        if self.is_dense:
            return values
        values = xp.pad(values, ((0, 0), (0, self.input_dim - self.max_dim)))
        return xp.take_along_axis(values, planes["pixels"], axis=1)

    def basis(self, plane: Plane, dim: int) -> NDArray[np.float32]:
        """The d×D matrix M, written out."""
        unit_vectors = (self.ranks == np.arange(dim)[:, None]).astype(np.float32)
        return self.embed({name: part[None] for name, part in plane.items()}, unit_vectors)
