"""The entry points as Python functions."""

import importlib
import inspect
from collections.abc import Callable
from typing import ParamSpec

from cutplane import specs
from cutplane.errors import host_errors
from cutplane.result import Result

P = ParamSpec("P")


@host_errors()
def execute(spec: specs.RunSpec) -> Result:
    from cutplane.tracking.store import require_store

    # A study can be listed or planned without a store.
    if not isinstance(spec, specs.StudySpec):
        require_store()
    # Imported by name so that only the chosen step pays for its libraries.
    package = "studies" if isinstance(spec, specs.StudySpec) else "steps"
    step = importlib.import_module(f"cutplane.{package}.{spec.entry_point}")
    result: Result = step.run(spec)
    return result


def _function(spec_type: Callable[P, specs.RunSpec]) -> Callable[P, Result]:
    def function(*args: P.args, **parameters: P.kwargs) -> Result:
        return execute(spec_type(*args, **parameters))

    function.__name__ = function.__qualname__ = spec_type.entry_point  # type: ignore[attr-defined]
    function.__doc__ = spec_type.__doc__
    function.__signature__ = inspect.signature(spec_type).replace(return_annotation=Result)  # type: ignore[attr-defined]
    return function


probe = _function(specs.ProbeSpec)
compare = _function(specs.CompareSpec)
section = _function(specs.SectionSpec)
intrinsic = _function(specs.IntrinsicSpec)
theory = _function(specs.TheorySpec)
train = _function(specs.TrainSpec)
robustness = _function(specs.RobustnessSpec)
correlate = _function(specs.CorrelateSpec)
study = _function(specs.StudySpec)
