"""From a probe's parameters to the sweep that carries it out."""

from cutplane.errors import InputError
from cutplane.geometry.planes import PlaneFamily
from cutplane.probes.classifier import Classifier
from cutplane.probes.cuts import Cutter
from cutplane.probes.engine import Engine
from cutplane.probes.layout import Layout
from cutplane.probes.pool import Pool
from cutplane.probes.protocols import Ball, Paper, grid
from cutplane.probes.smoothing import Smoothing
from cutplane.probes.solvers import Adam, BallDescent, Solver
from cutplane.probes.sweep import Sweep
from cutplane.specs.probe import SearchSpec

SENSITIVITY_EXAMPLES = 4


def _protocol(spec: SearchSpec, family: PlaneFamily, pool: Pool) -> Ball | Paper:
    dims = tuple(sorted(set(spec.dims or ())))
    if dims and dims[-1] > family.max_dim:
        raise InputError(f"--dims goes up to {dims[-1]}, but a plane here has at most {family.max_dim} dimensions.")
    if spec.protocol == "paper":
        dims = dims or grid(Paper.GRID, family.max_dim)
        return Paper(dims, spec.planes or Paper.planes, spec.steps or Paper.steps)
    return Ball(
        dims or grid(Ball.GRID, family.max_dim),
        spec.radius or pool.median_distance / 2,
        spec.precision,
        spec.max_planes,
        spec.planes,
        spec.steps or Ball.steps,
        refines_dims=not dims,
    )


def _solver(spec: SearchSpec, classifier: Classifier, pool: Pool) -> Solver:
    if spec.protocol == "paper":
        return Adam(classifier.runtime.ops, spec.learning_rate)
    return BallDescent(classifier.runtime.ops, Smoothing.measure(classifier, pool.pixels(slice(SENSITIVITY_EXAMPLES))))


def build_sweep(spec: SearchSpec, classifier: Classifier, pool: Pool, target_count: int) -> Sweep:
    family = PlaneFamily.create(classifier.input_dim, spec.nonzeros)
    protocol = _protocol(spec, family, pool)
    layout = Layout.for_device(classifier, target_count * protocol.expected_tasks, spec.batch_size)
    engine = Engine(classifier, family, _solver(spec, classifier, pool), layout)
    return Sweep(engine, Cutter(family, pool, spec.seed, from_noise=spec.starts == "noise"), protocol)
