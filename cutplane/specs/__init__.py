"""The parameters of every entry point. Importing this loads neither NumPy, Keras nor MLflow."""

from cutplane.specs.common import RunSpec
from cutplane.specs.compare import CompareSpec
from cutplane.specs.correlate import CorrelateSpec
from cutplane.specs.intrinsic import IntrinsicSpec
from cutplane.specs.probe import ProbeSpec
from cutplane.specs.robustness import RobustnessSpec
from cutplane.specs.section import SectionSpec
from cutplane.specs.study import StudySpec
from cutplane.specs.theory import TheorySpec
from cutplane.specs.train import TrainSpec

SPECS: tuple[type[RunSpec], ...] = (
    TrainSpec,
    ProbeSpec,
    CompareSpec,
    SectionSpec,
    IntrinsicSpec,
    RobustnessSpec,
    CorrelateSpec,
    StudySpec,
    TheorySpec,
)
