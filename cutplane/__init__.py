"""Measure the geometry of a classifier."""

from cutplane.api import probe, section, theory, train
from cutplane.errors import CutplaneError, InputError
from cutplane.result import Result

__all__ = ["CutplaneError", "InputError", "Result", "probe", "section", "theory", "train"]
