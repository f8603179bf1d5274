"""d* on cutplane's implicit planes, beside d* on dense bases drawn uniformly, through the same starts.

python benchmarks/probe_bases.py [--model timm/resnet18.a1_in1k --targets zebra --dims 16,32,64,128 --planes 8]
"""

import os

import click

from cutplane.specs.process import process_environment

os.environ.update(process_environment("probe"))

import dataclasses
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cutplane import console
from cutplane.geometry.critical import mean_estimate
from cutplane.geometry.paired import Pair, ratio
from cutplane.geometry.planes import Plane, random_orthonormal_rows
from cutplane.probes.cuts import Cut, Cutter
from cutplane.probes.engine import Engine
from cutplane.probes.sweep import Sweep
from cutplane.specs import ProbeSpec
from cutplane.steps.inputs import load_subject
from cutplane.steps.probe import prepare


@dataclasses.dataclass(frozen=True)
class DenseFamily:
    """Stands in for a PlaneFamily, with each basis written out."""

    input_dim: int
    max_dim: int

    @property
    def ranks(self) -> NDArray[np.int32]:
        return np.arange(self.max_dim, dtype=np.int32)

    def draw(self, rng: np.random.Generator) -> Plane:
        return {"basis": random_orthonormal_rows(rng, self.max_dim, self.input_dim).astype(np.float32)}

    def embed(self, planes: dict[str, Any], coordinates: Any, xp: Any = np) -> Any:
        return xp.matmul(coordinates[:, None], planes["basis"])[:, 0]


@dataclasses.dataclass(frozen=True)
class DenseCutter:
    cutter: Cutter
    family: Any

    def cut(self, *place: Any) -> Cut:
        cut = self.cutter.cut(*place)
        return dataclasses.replace(cut, family=self.family, plane=self.family.draw(cut.rng))


@click.command(help=__doc__)
@click.option("--model")
@click.option("--targets", default="each")
@click.option("--dims", default="1,2,4,8,16,32,64,128")
@click.option("--planes", default=100)
def main(**parameters: Any) -> None:
    spec = ProbeSpec(**parameters)
    implicit, targets = prepare(spec, load_subject(spec))
    engine = implicit.engine
    family: Any = DenseFamily(engine.classifier.input_dim, max(implicit.protocol.dims))
    dense_engine = Engine(engine.classifier, family, engine.solver, engine.layout)
    cutter: Any = DenseCutter(implicit.cutter, family)
    dense = Sweep(dense_engine, cutter, implicit.protocol)
    rows, measured = [], []
    for name, sweep in (("implicit", implicit), ("dense", dense)):
        measured.append([found.measure() for found in sweep.run(targets)])
        mean = mean_estimate(measured[-1], 0.5)
        size = sum(part.nbytes for part in sweep.cutter.cut(targets[0], 0).plane.values())
        interval = f"{mean.value:.1f} ({mean.low:.1f} to {mean.high:.1f})" if mean.value else mean.status
        rows.append((name, interval, f"{size / 1e6:.2f}"))
    print(console.table(("planes", "mean d*50 (95% interval)", "MB a plane"), rows))
    print("Dense over implicit:", ratio(list(map(Pair, *measured)), 0.5))


if __name__ == "__main__":
    main()
