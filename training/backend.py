"""The one module that names Keras and its backends. Everything else takes `keras` and `ops` from here."""

import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from cutplane.errors import InputError

Tensor = Any


@contextmanager
def _native_stderr_held() -> Iterator[None]:
    """TensorFlow's first lines come before its logging reads any setting. They show only if it fails."""
    sys.stderr.flush()
    original = os.dup(2)
    with tempfile.TemporaryFile() as held:
        os.dup2(held.fileno(), 2)
        try:
            yield
        except BaseException:
            held.seek(0)
            os.write(original, held.read())
            raise
        finally:
            os.dup2(original, 2)
            os.close(original)


os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")

with _native_stderr_held():
    import keras
    from keras import ops

    NAME: str = keras.backend.backend()
    if NAME == "tensorflow":
        import tensorflow as tf

        tf.get_logger().setLevel("ERROR")
        HAS_GPU = bool(tf.config.list_physical_devices("GPU"))
    elif NAME == "jax":
        import jax

        HAS_GPU = jax.default_backend() != "cpu"
    else:
        raise InputError(f"The Keras backend {NAME!r} is not supported. Set KERAS_BACKEND to tensorflow or jax.")

# On a CPU, TensorFlow's plain graph with oneDNN is faster than XLA. JAX always uses XLA.
USES_XLA = HAS_GPU or NAME == "jax"

__all__ = ["HAS_GPU", "NAME", "USES_XLA", "Tensor", "compiled", "keras", "ops", "value_and_gradient"]


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function` of tensors, compiled once for each set of shapes in the way that suits the device."""
    if NAME == "jax":
        return jax.jit(function)
    return tf.function(function, jit_compile=USES_XLA, autograph=False)


def value_and_gradient(function: Callable[[Tensor], tuple[Tensor, Any]], at: Tensor) -> tuple[Any, Tensor]:
    """`function` returns (scalar, extras). Gives the extras, and the scalar's gradient: zero if it has none."""
    if NAME == "jax":
        gradient, extras = jax.grad(function, has_aux=True)(at)
        return extras, gradient
    with tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(at)
        value, extras = function(at)
    gradient = tape.gradient(value, at, unconnected_gradients=tf.UnconnectedGradients.ZERO)
    return extras, tf.convert_to_tensor(gradient)
