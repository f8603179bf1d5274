"""Opening a Keras file without running code from it."""

from pathlib import Path
from typing import Any

from cutplane.errors import InputError, reading
from cutplane.training.backend import keras

SUFFIXES = (".keras", ".h5", ".hdf5")
REMEDY = (
    "If it has custom layers, load it in Python and pass the model object. If Keras 2 wrote it, rebuild it in "
    "Keras 3, call load_weights on this file, and save it as .keras."
)


def load_model_file(path: Path, *, trusted: bool) -> Any:
    if path.suffix not in SUFFIXES or path.is_dir():
        raise InputError(f"{path} is not a .keras or .h5 file. Save the model with model.save('model.keras').")
    with reading(f"the model {path}", REMEDY):
        try:
            return keras.models.load_model(path, compile=False, safe_mode=not trusted)
        except (ValueError, TypeError) as error:
            if "safe_mode=False" not in str(error):
                raise
    raise InputError(f"{path} holds Python code, such as a Lambda layer. To let it run, add --trust-model.")
