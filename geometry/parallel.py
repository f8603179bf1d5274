"""Running many small NumPy jobs on all cores."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from contextvars import copy_context
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")

# Python's share of each job holds the interpreter lock, so more threads than this only queue.
MAX_THREADS = 16


@cache
def _native_pools() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def thread_count() -> int:
    """What BLAS would use, so OMP_NUM_THREADS and CPU affinity are respected."""
    counts = [pool.num_threads for pool in _native_pools().lib_controllers]
    return min(max(counts, default=os.cpu_count() or 1), MAX_THREADS)


def one_blas_thread() -> AbstractContextManager[object]:
    """For small products just before parallel work: BLAS's threads spin for a while after use, and hold the cores."""
    return _native_pools().limit(limits=1)


def in_parallel(function: Callable[[Job], Outcome], jobs: Iterable[Job]) -> Iterator[Outcome]:
    """Outcomes in order. Each job has one BLAS thread, so the work between matrix products is parallel too."""
    jobs = list(jobs)
    if len(jobs) < 2:
        yield from map(function, jobs)
        return
    with ThreadPoolExecutor(thread_count()) as pool, one_blas_thread():
        # NumPy keeps its error settings in the context, which a new thread does not inherit.
        context = copy_context()
        yield from pool.map(lambda job: context.copy().run(function, job), jobs)


def slices(count: int, size: int) -> list[slice]:
    size = max(size, 1)
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]
