"""The one way in for models. Each kind is imported only when it is met, since each library takes seconds."""

import sys
from pathlib import Path
from typing import Any

from cutplane.errors import InputError
from cutplane.probes.models.base import Model
from cutplane.probes.models.function import FunctionModel, runtime_for
from cutplane.specs.differentiable import Differentiable

KERAS_SUFFIXES = (".keras", ".h5", ".hdf5")
TORCH_SUFFIXES = (".pt", ".pth", ".pt2")


def as_model(given: Any) -> Model:
    """From an object given in Python. Whoever made it has imported its library."""
    if isinstance(given, Model):
        return given
    if "keras" in sys.modules and isinstance(given, sys.modules["keras"].Model):
        from cutplane.probes.models.keras_model import KerasModel

        return KerasModel(given)
    if "torch" in sys.modules and isinstance(given, sys.modules["torch"].nn.Module):
        from cutplane.probes.models.torch_model import copy_of

        return copy_of(given)
    if isinstance(given, Differentiable) or callable(given):
        return FunctionModel(given if isinstance(given, Differentiable) else Differentiable(given))
    raise InputError(
        f"A {type(given).__name__} is not a model. Give a Keras model, a PyTorch module, a function, a file, "
        "a hub name, a URI or a run id."
    )


def open_named(name: str) -> Model:
    from cutplane.probes.models import hub

    return hub.open_named(name)


def _require_trust(path: Path, kind: str, *, trusted: bool) -> None:
    if not trusted:
        raise InputError(f"{path} is {kind}, which can run code as it loads. To let it, add --trust-model.")


def open_path(path: Path, *, trusted: bool) -> Model:
    if (path / "saved_model.pb").exists():
        _require_trust(path, "a SavedModel", trusted=trusted)
        runtime_for("tensorflow")
        from cutplane.probes.models import saved_model

        return saved_model.open_folder(path)
    if path.is_file() and path.suffix in KERAS_SUFFIXES:
        from cutplane.probes.models import keras_model

        return keras_model.open_file(path, trusted=trusted)
    if path.is_file() and path.suffix in TORCH_SUFFIXES:
        _require_trust(path, "a PyTorch file", trusted=trusted)
        from cutplane.probes.models import torch_model

        return torch_model.open_file(path)
    if (path / "config.json").exists():
        from cutplane.probes.models import hub

        return hub.open_folder(path, path)
    raise InputError(
        f"{path} is not a .keras, .h5, .pt or .pt2 file, nor the folder of a SavedModel or of a Hugging Face model."
    )
