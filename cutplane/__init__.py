"""Measure the geometry of a classifier."""

from cutplane.api import correlate, intrinsic, probe, robustness, section, study, theory, train
from cutplane.errors import CutplaneError, InputError
from cutplane.result import Result

__all__ = [
    "CutplaneError",
    "InputError",
    "Result",
    "correlate",
    "intrinsic",
    "probe",
    "robustness",
    "section",
    "study",
    "theory",
    "train",
]
