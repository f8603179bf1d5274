from concurrent.futures import ThreadPoolExecutor

import numpy as np

from cutplane.probes.classifier import wrap
from cutplane.specs.architecture import Architecture
from cutplane.training.architectures.blueprint import Blueprint
from cutplane.training.backend import compiled

THREADS = 4


def test_threads_get_the_gradients_of_a_residual_network_that_one_thread_gets():
    images = np.random.default_rng(0).random((THREADS, 2, 4, 4, 3), np.float32)
    classifier = wrap([Blueprint(Architecture.parse("resnet-14"), (4, 4, 3), 2).portable()], images[0])
    traces = []

    @compiled
    def gradient(pixels):
        traces.append(pixels.shape)
        return classifier.loss_gradient(pixels, np.eye(2, dtype=np.float32))[1]

    def outcomes(pixels, calls=600):
        return {np.asarray(gradient(pixels)).tobytes() for _ in range(calls)}

    alone = [outcomes(pixels, calls=1) for pixels in images]
    with ThreadPoolExecutor(THREADS) as pool:
        assert list(pool.map(outcomes, images)) == alone
    assert len(traces) == 1
