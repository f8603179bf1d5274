"""Parameters of `theory`."""

from dataclasses import dataclass
from typing import ClassVar

from cutplane.errors import InputError
from cutplane.specs.base import parameter
from cutplane.specs.common import RunSpec
from cutplane.specs.kinds import Integer, Several


@dataclass(frozen=True, kw_only=True)
class TheorySpec(RunSpec):
    """Compare the closest approach of random affine subspaces with its formula."""

    entry_point: ClassVar[str] = "theory"

    input_dim: int = parameter(100, Integer(2, 4096), "Dimension D of the surrounding space.")
    target_dims: tuple[int, ...] | None = parameter(
        None,
        Several(Integer(min=0)),
        "Dimensions n of the target subspace. By default 10, 40, 70 and 90% of D.",
    )
    planes: int = parameter(200, Integer(2, 100_000), "Random planes for each target.")

    def check(self) -> None:
        if self.target_dims and max(self.target_dims) >= self.input_dim:
            raise InputError(
                f"--target-dims must be below --input-dim {self.input_dim}, but one is {max(self.target_dims)}."
            )
