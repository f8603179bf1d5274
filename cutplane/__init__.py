"""Measure the geometry of a classifier."""

from cutplane.api import compare, correlate, intrinsic, probe, robustness, section, study, theory, train
from cutplane.errors import CutplaneError, InputError
from cutplane.result import Result
from cutplane.specs.differentiable import Differentiable

__all__ = [
    "CutplaneError",
    "Differentiable",
    "InputError",
    "Result",
    "compare",
    "correlate",
    "intrinsic",
    "probe",
    "robustness",
    "section",
    "study",
    "theory",
    "train",
]
