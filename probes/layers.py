"""The output of every layer of a model."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cutplane.errors import InputError, reading
from cutplane.geometry.parallel import slices
from cutplane.probes.models.base import Layer, Model
from cutplane.training.data.staging import room_for
from cutplane.training.runtime import Function, Tensor

# Layers are gathered a few at a time, each group in a pass of its own over the data.
GROUP_VALUES = 2**28
BATCH_VALUES = 2**21
EXAMPLES = 3


@dataclass(frozen=True)
class Stage:
    """One call of a layer. `depth` counts the calls from 1, and `width` the values it gives for one input."""

    depth: int
    name: str
    kind: str
    width: int


@dataclass(frozen=True, eq=False)
class Representations:
    """`prepare` turns pixels into the model's input. `pixels` gives any slice of the `count` samples."""

    model: Model
    prepare: Function
    pixels: Callable[[slice], NDArray[np.float32]]
    count: int

    def _run(self, rows: slice, listen: Callable[[int, Layer, Tensor], None]) -> None:
        pixels, depth = self.pixels(rows), 0

        def count_calls(layer: Layer, output: Tensor) -> None:
            nonlocal depth
            # Some layers, such as position embeddings, give one value for the whole batch.
            if tuple(output.shape[:1]) == (len(pixels),):
                depth += 1
                listen(depth, layer, output)

        with reading(f"the output of the model for data of shape {pixels.shape[1:]}", "Check --dataset."):
            self.model.run_layers(self.prepare(self.model.runtime.ops.convert_to_tensor(pixels)), count_calls)

    def stages(self, names: Sequence[str] | None = None) -> list[Stage]:
        """In the order they run. A name that recurs gets `#2`, `#3` and so on."""
        found: list[Stage] = []
        seen: Counter[str] = Counter()
        blocks: set[str] = set()

        def note(depth: int, layer: Layer, output: Tensor) -> None:
            seen[layer.name] += 1
            name = layer.name if seen[layer.name] == 1 else f"{layer.name}#{seen[layer.name]}"
            found.append(Stage(depth, name, layer.kind, int(np.prod(output.shape[1:]))))
            if layer.is_block:
                blocks.add(name)

        # A model that is not yet built calls its layers twice on its first run.
        self._run(slice(0, EXAMPLES), lambda *_: None)
        self._run(slice(0, EXAMPLES), note)
        known = [stage.name for stage in found]
        if not found:
            raise InputError("The model has no layers that change its input, so there is nothing to measure.")
        if unknown := [name for name in names or () if name not in known]:
            raise InputError(f"The model has no layer {unknown[0]!r}. Its layers are {', '.join(known)}.")
        return [stage for stage in found if (stage.name in names if names else stage.name not in blocks)]

    def outputs(self, stages: list[Stage]) -> Iterator[tuple[Stage, NDArray[np.float32]]]:
        """Each stage with its outputs, one row a sample."""
        groups: list[list[Stage]] = [[]]
        for stage in stages:
            if groups[-1] and self.count * sum(member.width for member in (*groups[-1], stage)) > GROUP_VALUES:
                groups.append([])
            groups[-1].append(stage)
        batch = BATCH_VALUES // max(stage.width for stage in stages)
        for group in groups:
            gathered = self._gather(group, max(batch, EXAMPLES))
            for stage in group:
                yield stage, gathered.pop(stage.depth)

    def _gather(self, group: list[Stage], batch: int) -> dict[int, NDArray[np.float32]]:
        ops, remedy = self.model.runtime.ops, "Lower --layer-samples, or choose smaller --layers."
        gathered = {stage.depth: room_for((self.count, stage.width), np.dtype(np.float32), remedy) for stage in group}
        for rows in slices(self.count, batch):
            # A last batch of one could not be told from a value for the whole batch.
            rows = slice(min(rows.start, max(self.count - EXAMPLES, 0)), rows.stop)

            def keep(depth: int, layer: Layer, output: Tensor, rows: slice = rows) -> None:
                if depth in gathered:
                    gathered[depth][rows] = ops.convert_to_numpy(ops.cast(output, "float32")).reshape(len(output), -1)

            self._run(rows, keep)
        return gathered
