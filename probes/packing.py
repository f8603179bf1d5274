"""Many named values a row, held in one matrix: handing a tensor to the backend costs more than copying it."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cutplane.training.runtime import Tensor


class Packing:
    """Everything is stored as float32, which holds whole numbers up to 2^24."""

    def __init__(self, example: Mapping[str, Any]) -> None:
        self._shapes = {name: np.shape(value) for name, value in example.items()}
        self._whole = {name for name, value in example.items() if getattr(value, "dtype", None) == np.int32}
        ends = np.cumsum([math.prod(shape) for shape in self._shapes.values()]).tolist()
        self._columns = dict(zip(example, map(slice, [0, *ends], ends), strict=False))
        self.width: int = ends[-1]

    def views(self, matrix: NDArray[np.float32]) -> dict[str, NDArray[np.float32]]:
        return {name: matrix[:, self._columns[name]].reshape(-1, *shape) for name, shape in self._shapes.items()}

    def unpack(self, matrix: Tensor, ops: Any) -> dict[str, Tensor]:
        parts = {
            name: ops.reshape(matrix[:, self._columns[name]], (-1, *shape)) for name, shape in self._shapes.items()
        }
        return parts | {name: ops.cast(parts[name], "int32") for name in self._whole}

    def pack(self, parts: Mapping[str, Tensor], ops: Any) -> Tensor:
        columns = [ops.reshape(parts[name], (-1, math.prod(shape))) for name, shape in self._shapes.items()]
        return ops.concatenate([ops.cast(column, "float32") for column in columns], axis=1)
