"""Settings that last for a whole process. The Python API never makes them, because the process is its user's."""

import atexit
import gc

# One Python thread cannot feed more batches than this.
MAX_BATCHES_SIDE_BY_SIDE = 8


def collect_rarely() -> None:
    """The libraries hold a million objects, and walking them again and again takes a third of a short run."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


def process_environment(entry_point: str) -> dict[str, str]:
    """The probe is faster with a batch on each core, and each operation on one."""
    if entry_point not in ("probe", "compare"):
        return {}
    from joblib import cpu_count

    return {"TF_NUM_INTRAOP_THREADS": "1"} if cpu_count() <= MAX_BATCHES_SIDE_BY_SIDE else {}
