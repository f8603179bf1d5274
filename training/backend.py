"""The one module that names Keras and its backends. Everything else takes `keras` and `ops` from here."""

import os
import sys
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cutplane.errors import InputError
from cutplane.training.runtime import Runtime, Sharpness, Tensor, require_gpu_if_asked


@contextmanager
def _native_stderr_held() -> Iterator[None]:
    """TensorFlow's first lines come before its logging reads any setting. They show only if it fails."""
    sys.stderr.flush()
    original = os.dup(2)
    with tempfile.TemporaryFile() as held:
        os.dup2(held.fileno(), 2)
        try:
            yield
        except Exception:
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

        # Keras imports TensorFlow later to open files, and it would announce oneDNN.
        os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"
        HAS_GPU = jax.default_backend() != "cpu"
    else:
        raise InputError(f"The Keras backend {NAME!r} is not supported. Set KERAS_BACKEND to tensorflow or jax.")

# On a CPU, TensorFlow's plain graph with oneDNN is faster than XLA. JAX always uses XLA.
USES_XLA = HAS_GPU or NAME == "jax"
require_gpu_if_asked(f"Keras on {NAME}", HAS_GPU)

__all__ = ["HAS_GPU", "NAME", "RUNTIME", "USES_XLA", "Tensor", "compiled", "keras", "ops"]


def compiled(function: Callable[..., Any], *, elastic: bool = False) -> Callable[..., Any]:
    """`function` of tensors, compiled once for each set of shapes in the way that suits the device."""
    if NAME == "jax":
        return jax.jit(function)
    if USES_XLA:
        return tf.function(function, jit_compile=True, autograph=False)
    return _one_copy_a_caller(function, elastic=elastic)


def _one_copy_a_caller(function: Callable[..., Any], *, elastic: bool) -> Callable[..., Any]:
    """Two threads inside one oneDNN kernel of a residual network crash, or get wrong results. A copy has its own."""
    traced = tf.function(function, autograph=False)
    idle: list[Callable[..., Any]] = []

    def new_copy(arguments: tuple[Any, ...]) -> Callable[..., Any]:
        signature = None
        if elastic:
            *fixed, last = (tf.TensorSpec(argument.shape, argument.dtype) for argument in arguments)
            signature = [*fixed, tf.TensorSpec([None], last.dtype)]
        return tf.function(lambda *given: traced(*given), signature, autograph=False)

    def call(*arguments: Any) -> Any:
        try:
            copy = idle.pop()
        except IndexError:
            copy = new_copy(arguments)
        try:
            return copy(*arguments)
        finally:
            idle.append(copy)

    return call


def _with_soft_gradient(values: Tensor, output: Tensor, sharpness: Tensor) -> Tensor:
    @ops.custom_gradient
    def soft(values: Tensor, output: Tensor, sharpness: Tensor) -> Tensor:
        def backward(upstream: Tensor) -> Tensor:
            gate = values * sharpness
            if USES_XLA:
                return upstream * ops.sigmoid(gate), None, None
            # The same in one pass over memory.
            return tf.raw_ops.SoftplusGrad(gradients=upstream, features=gate), None, None

        return output, backward

    return soft(values, ops.stop_gradient(output), ops.cast(sharpness, values.dtype))


class _KerasRuntime:
    name = NAME
    ops: Any = ops
    has_gpu = HAS_GPU
    channel_axis = 3
    has_serial_ops = not USES_XLA and os.environ.get("TF_NUM_INTRAOP_THREADS") == "1"
    is_elastic = not USES_XLA
    compiled = staticmethod(compiled)

    def value_and_gradient(self, function: Callable[[Tensor], tuple[Tensor, Any]], at: Tensor) -> tuple[Any, Tensor]:
        if NAME == "jax":
            gradient, extras = jax.grad(function, has_aux=True)(at)
            return extras, gradient
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(at)
            value, extras = function(at)
        gradient = tape.gradient(value, at, unconnected_gradients=tf.UnconnectedGradients.ZERO)
        return extras, tf.convert_to_tensor(gradient)

    @contextmanager
    def blurred_relus(self, sharpness: Sharpness) -> Iterator[None]:
        functions, thread = keras.src.backend.ops.nn, threading.get_ident()
        relu = functions.relu

        def blurred(values: Tensor) -> Tensor:
            sharp = sharpness(values) if threading.get_ident() == thread else None
            return relu(values) if sharp is None else _with_soft_gradient(values, relu(values), sharp)

        functions.relu = blurred
        try:
            yield
        finally:
            functions.relu = relu

    def side_by_side(self, batches: int) -> AbstractContextManager[None]:
        """These libraries fix their thread pools when they start."""
        return nullcontext()

    def with_rows(self, matrix: Tensor, rows: NDArray[np.int32], values: NDArray[np.float32]) -> Tensor:
        if NAME == "jax":
            return matrix.at[rows].set(values)
        return tf.raw_ops.TensorScatterUpdate(tensor=matrix, indices=rows[:, None], updates=values)

    def rows_of(self, matrix: Tensor, rows: NDArray[np.int32]) -> NDArray[np.float32]:
        return np.asarray(matrix[rows] if NAME == "jax" else tf.raw_ops.GatherV2(params=matrix, indices=rows, axis=0))

    def is_out_of_memory(self, error: BaseException) -> bool:
        if NAME == "jax":
            return isinstance(error, MemoryError) or "out of memory" in str(error).lower()
        return isinstance(error, MemoryError | tf.errors.ResourceExhaustedError)


RUNTIME: Runtime = _KerasRuntime()


class FusedBatchNormalization(keras.layers.BatchNormalization):
    """Trains with TensorFlow's single kernel, where Keras spells out a dozen passes that only XLA would merge."""

    def call(self, inputs: Tensor, training: bool | None = None, mask: None = None) -> Tensor:
        if USES_XLA or not training:
            return super().call(inputs, training=training)
        outputs, mean, variance = tf.compat.v1.nn.fused_batch_norm(
            inputs, self.gamma.value, self.beta.value, epsilon=self.epsilon
        )
        # The kernel reports the unbiased variance, and Keras tracks the biased one.
        count = ops.cast(ops.prod(tf.shape(inputs)[:-1]), "float32")
        for moving, seen in ((self.moving_mean, mean), (self.moving_variance, variance * (count - 1) / count)):
            moving.assign(moving * self.momentum + seen * (1 - self.momentum))
        return outputs


Objective = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]
Descent = Callable[[Iterable[tuple[Any, Any]]], list[Tensor]]


def descent(model: Any, optimizer: Any, objective: Objective, decays: list[float]) -> Descent:
    """A function that takes one optimiser step for each (inputs, labels) it is given, without waiting for the device.

    `objective(outputs, labels)` gives the loss, and a summary that the function collects for each step.
    `decays` are the multiples of each trainable variable that are added to its gradient.
    """

    def decayed(gradients: list[Tensor], weights: list[Tensor]) -> list[Tensor]:
        return [g + decay * w if decay else g for g, w, decay in zip(gradients, weights, decays, strict=True)]

    return (_jax_descent if NAME == "jax" else _tensorflow_descent)(model, optimizer, objective, decayed)


def _tensorflow_descent(model: Any, optimizer: Any, objective: Objective, decayed: Callable[..., Any]) -> Descent:
    @compiled
    def step(inputs: Tensor, labels: Tensor) -> Tensor:
        weights = model.trainable_variables
        with tf.GradientTape() as tape:
            loss, summary = objective(model(inputs, training=True), labels)
        optimizer.apply(decayed(tape.gradient(loss, weights), weights), weights)
        return summary

    return lambda batches: [step(*batch) for batch in batches]


def _jax_descent(model: Any, optimizer: Any, objective: Objective, decayed: Callable[..., Any]) -> Descent:
    def forward(weights: Any, statistics: Any, inputs: Tensor, labels: Tensor) -> tuple[Tensor, Any]:
        outputs, statistics = model.stateless_call(weights, statistics, inputs, training=True)
        loss, summary = objective(outputs, labels)
        return loss, (statistics, summary)

    @compiled
    def step(state: Any, inputs: Tensor, labels: Tensor) -> tuple[Any, Tensor]:
        weights, statistics, slots = state
        gradients, (statistics, summary) = jax.grad(forward, has_aux=True)(weights, statistics, inputs, labels)
        weights, slots = optimizer.stateless_apply(slots, decayed(gradients, weights), weights)
        return (weights, statistics, slots), summary

    def descend(batches: Iterable[tuple[Any, Any]]) -> list[Tensor]:
        variables = (model.trainable_variables, model.non_trainable_variables, optimizer.variables)
        state, summaries = keras.tree.map_structure(lambda variable: variable.value, variables), []
        for batch in batches:
            state, summary = step(state, *batch)
            summaries.append(summary)
        keras.tree.map_structure(lambda variable, value: variable.assign(value), variables, state)
        return summaries

    return descend
