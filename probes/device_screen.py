"""The neighbour search's screen on Keras's device, which is the GPU if there is one."""

import threading
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import numpy as np

from cutplane.geometry.neighbours.screen import UNDERFLOW
from cutplane.geometry.neighbours.sketch import Sketch
from cutplane.geometry.points import Floats, Indices, Points, squared_lengths
from cutplane.training.backend import Tensor, compiled, ops

# A GPU may multiply float32 with 10 bits of mantissa. This is twice the most that moves a squared distance.
SLACK = 2.0**-9

# The distances of one tile to a whole panel are large, so tiles take turns on the device.
_device = threading.Lock()


@cache
def _wanted(count: int) -> Callable[..., Any]:
    def wanted(queries: Tensor, reach: Tensor, table: Tensor, lengths: Tensor) -> Tensor:
        both = ops.sum(queries * queries, axis=1, keepdims=True) + lengths
        squares, error = both - 2 * ops.matmul(queries, ops.transpose(table)), SLACK * both + UNDERFLOW
        surely_enough = -ops.top_k(-(squares + error), count)[0][:, -1]
        return ops.any(squares - error <= ops.minimum(reach, surely_enough)[:, None], axis=0)

    return compiled(wanted)


class DeviceScreen:
    """Compares every query with every point, roughly. The few that may be nearest are then measured exactly."""

    def __init__(self, panel: Points, sketch: Sketch) -> None:
        self.origin, self.size = sketch.origin, len(panel)
        offsets = panel.offsets(slice(None), self.origin)
        self.table, self.lengths = ops.convert_to_tensor(offsets), ops.convert_to_tensor(squared_lengths(offsets))

    def batches(self, queries: Points, reach: Floats, count: int) -> Iterator[Indices]:
        # Repeating queries up to a power of two means that few shapes are compiled.
        filled = np.arange(1 << (len(queries) - 1).bit_length()) % len(queries)
        arguments = (queries.offsets(filled, self.origin), (reach[filled] * (1 + SLACK)).astype(np.float32))
        with _device:
            wanted = np.asarray(_wanted(min(count, self.size))(*arguments, self.table, self.lengths))
        yield np.flatnonzero(wanted)
