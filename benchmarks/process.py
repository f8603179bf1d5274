"""Running Python in a process of its own, for its time and memory. Linux only."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from typing import Any

import psutil

WATCH_SECONDS = 0.02


@dataclass(frozen=True)
class Measured:
    """`peak_bytes` is resident memory. `private_bytes` leaves out mapped files, which the system can drop."""

    document: dict[str, Any]
    seconds: float
    peak_bytes: int
    private_bytes: int


def measured(arguments: list[str], folder: str) -> Measured:
    """The process prints one JSON document, and tracks to a store in `folder`."""
    environment = os.environ | {"MLFLOW_TRACKING_URI": f"sqlite:///{folder}/mlflow.db"}
    with tempfile.TemporaryFile() as output:
        started, private = time.perf_counter(), 0
        child = subprocess.Popen([sys.executable, *arguments], stdout=output, cwd=folder, env=environment)
        while not (ended := os.wait4(child.pid, os.WNOHANG))[0]:
            with contextlib.suppress(psutil.Error):
                memory = psutil.Process(child.pid).memory_info()
                private = max(private, memory.rss - memory.shared)
            time.sleep(WATCH_SECONDS)
        seconds, child.returncode = time.perf_counter() - started, os.waitstatus_to_exitcode(ended[1])
        if child.returncode:
            raise subprocess.CalledProcessError(child.returncode, arguments)
        output.seek(0)
        return Measured(json.load(output), seconds, 1024 * ended[2].ru_maxrss, private)
