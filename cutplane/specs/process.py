"""Settings that last for a whole process. The Python API never makes them, because the process is its user's."""

# One Python thread cannot feed more batches than this.
MAX_BATCHES_SIDE_BY_SIDE = 8


def process_environment(entry_point: str) -> dict[str, str]:
    """The probe is faster with a batch on each core, and each operation on one."""
    if entry_point not in ("probe", "compare"):
        return {}
    from joblib import cpu_count

    return {"TF_NUM_INTRAOP_THREADS": "1"} if cpu_count() <= MAX_BATCHES_SIDE_BY_SIDE else {}
