"""Measure the geometry of a classifier."""

from cutplane.api import intrinsic, probe, robustness, section, study, theory, train
from cutplane.errors import CutplaneError, InputError
from cutplane.result import Result

__all__ = [
    "CutplaneError",
    "InputError",
    "Result",
    "intrinsic",
    "probe",
    "robustness",
    "section",
    "study",
    "theory",
    "train",
]
