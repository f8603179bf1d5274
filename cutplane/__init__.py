"""Measure the geometry of a classifier."""

from cutplane.api import probe, robustness, section, theory, train
from cutplane.errors import CutplaneError, InputError
from cutplane.result import Result

__all__ = ["CutplaneError", "InputError", "Result", "probe", "robustness", "section", "theory", "train"]
