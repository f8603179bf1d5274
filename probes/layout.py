"""How many climbs run at once on a device."""

import dataclasses
from dataclasses import dataclass

import numpy as np
from joblib import cpu_count

from cutplane import console
from cutplane.probes.batching import smaller_batch
from cutplane.probes.classifier import Classifier
from cutplane.specs.process import MAX_BATCHES_SIDE_BY_SIDE

# A process that outgrows the host is killed, so it gets no chance to shrink its batch.
MAX_CPU_VALUES = 2**22
# A model of smaller inputs is so quick that picking its rows costs more than it saves.
ELASTIC_INPUT_DIM = 2048


@dataclass(frozen=True)
class Layout:
    """`lanes` batches of `rows` run side by side. The host looks at one every `burst` steps.

    If it `is_elastic`, the model is spared the empty rows.
    """

    rows: int
    lanes: int
    burst: int
    is_elastic: bool

    @classmethod
    def for_device(cls, classifier: Classifier, searches: float, rows: int | None = None) -> "Layout":
        """Empty rows are never free, so a job of few `searches` gets small batches."""
        if classifier.runtime.has_gpu:
            values, most, lanes, burst, searches_a_row = 2**23, 512, 2, 4, 1
        else:
            # Small batches side by side stay in cache, and beat one large batch split between cores.
            is_serial = classifier.runtime.has_serial_ops
            lanes, searches_a_row = (min(cpu_count(), MAX_BATCHES_SIDE_BY_SIDE), 6) if is_serial else (2, 3)
            values, most, burst = 2**16, 64, 1
            if rows and rows > (limit := max(MAX_CPU_VALUES // classifier.input_dim, 2)):
                console.note(f"On a CPU, batches of this input size are cut to {limit}.")
                rows = limit
        is_elastic = classifier.runtime.is_elastic and classifier.input_dim >= ELASTIC_INPUT_DIM
        # Logits left over from vectors of eight are rounded differently, so a row's place would affect its result.
        fewest = 8 if classifier.class_count % 2 or is_elastic else 4
        wanted = min(values / classifier.input_dim, max(searches / lanes / searches_a_row, fewest), most)
        rows = rows or 2 ** int(np.log2(max(wanted, 2)))
        return cls(rows, lanes, burst, is_elastic and rows > 2)

    def smaller(self) -> "Layout":
        at_once = smaller_batch(self.rows * self.lanes)
        lanes = min(self.lanes, at_once)
        return dataclasses.replace(self, rows=at_once // lanes, lanes=lanes)
