"""Random planes, held as a short recipe for an orthogonal map instead of a d×D matrix.

Coordinates are laid out as (sheets, rows, groups, columns). Each round rotates the sheets, the rows and the columns
by random orthogonal matrices, then flips signs at random. The first d coordinates span the plane of dimension d,
so planes nest, and any d costs the same. Groups never mix: each moves its own pixels, which makes a basis sparse.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cutplane.errors import InputError

# Up to this size one exactly uniform rotation is as cheap as two factors.
SINGLE_FACTOR_SIZE = 64
# Beyond this size a third factor saves most of the arithmetic.
TWO_FACTOR_SIZE = 2**15
MAX_FACTOR_SIZE = 2048
# Two rounds leave heavier tails than a uniform rotation has. Three pass the tests against it.
MIXING_ROUNDS = 3

Plane = dict[str, NDArray[Any]]


def random_orthonormal_rows(rng: np.random.Generator, rows: int, columns: int) -> NDArray[np.float64]:
    """Uniformly distributed."""
    q, r = np.linalg.qr(rng.standard_normal((columns, rows)))
    return (q * np.sign(np.diag(r))).T


def _divisor_near(size: int, root: int) -> int:
    """The largest that is at most that root of `size`."""
    return max(n for n in range(1, int(size ** (1 / root) + 1e-9) + 1) if size % n == 0)


@dataclass(frozen=True)
class PlaneFamily:
    """Planes in `input_dim` dimensions whose basis vectors have `sheets * rows * columns` non-zero entries."""

    input_dim: int
    rows: int
    columns: int
    sheets: int = 1

    @classmethod
    def create(cls, input_dim: int, nonzeros: int | None = None) -> "PlaneFamily":
        size = nonzeros or input_dim
        if size > input_dim:
            raise InputError(f"--nonzeros is {size}, but the input has only {input_dim} values.")
        sheets = 1 if size <= TWO_FACTOR_SIZE else _divisor_near(size, 3)
        rows = 1 if size <= SINGLE_FACTOR_SIZE else _divisor_near(size // sheets, 2)
        if size // sheets // rows > MAX_FACTOR_SIZE:
            raise InputError(
                f"Basis vectors of {size} entries are refused: it is no product of factors up to {MAX_FACTOR_SIZE}. "
                "Give --nonzeros a rounder number."
            )
        return cls(input_dim, rows, size // sheets // rows, sheets)

    @property
    def nonzeros(self) -> int:
        return self.sheets * self.rows * self.columns

    @property
    def groups(self) -> int:
        return self.input_dim // self.nonzeros

    @property
    def max_dim(self) -> int:
        return self.groups * self.nonzeros

    @property
    def is_dense(self) -> bool:
        return self.nonzeros == self.input_dim

    @property
    def rounds(self) -> int:
        return 1 if self.columns == self.nonzeros else MIXING_ROUNDS

    @cached_property
    def ranks(self) -> NDArray[np.int32]:
        """Coordinate i belongs to every plane whose dimension exceeds ranks[i]. Groups take turns."""
        in_order = np.arange(self.max_dim, dtype=np.int32).reshape(-1, self.columns, self.groups)
        return in_order.transpose(0, 2, 1).reshape(-1)

    def draw(self, rng: np.random.Generator) -> Plane:
        plane: Plane = {
            "signs": rng.choice(np.array([-1, 1], np.float32), (self.rounds, self.max_dim)),
            "left": random_orthonormal_rows(rng, self.rows, self.rows).astype(np.float32),
            "right": random_orthonormal_rows(rng, self.columns, self.columns).astype(np.float32),
        }
        if self.sheets > 1:
            plane["outer"] = random_orthonormal_rows(rng, self.sheets, self.sheets).astype(np.float32)
        if not self.is_dense:
            plane["pixels"] = rng.permutation(self.input_dim).astype(np.int32)
        return plane

    def embed(self, planes: dict[str, Any], coordinates: Any, xp: Any = np) -> Any:
        """θM for a batch, one plane a row. `xp` is NumPy, or a runtime's ops for tensors."""
        values, width = coordinates, self.groups * self.columns
        for turn in range(self.rounds):
            if self.sheets > 1:
                values = xp.matmul(planes["outer"], xp.reshape(values, (-1, self.sheets, self.rows * width)))
                values = xp.matmul(planes["left"][:, None], xp.reshape(values, (-1, self.sheets, self.rows, width)))
            elif self.rows > 1:
                values = xp.matmul(planes["left"], xp.reshape(values, (-1, self.rows, width)))
            values = xp.matmul(xp.reshape(values, (-1, self.max_dim // self.columns, self.columns)), planes["right"])
            values = xp.reshape(values, (-1, self.max_dim)) * planes["signs"][:, turn]
        if self.is_dense:
            return values
        values = xp.pad(values, ((0, 0), (0, self.input_dim - self.max_dim)))
        return xp.take_along_axis(values, planes["pixels"], axis=1)

    def basis(self, plane: Plane, dim: int) -> NDArray[np.float32]:
        """The d×D matrix M, written out."""
        unit_vectors = (self.ranks == np.arange(dim)[:, None]).astype(np.float32)
        return self.embed({name: part[None] for name, part in plane.items()}, unit_vectors)
