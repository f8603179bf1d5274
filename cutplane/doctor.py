"""`doctor`: whether this machine can run jobs, and what to do if not. It contacts only what the user configured."""

import importlib.util
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from cutplane import console
from cutplane.errors import CutplaneError, host_errors
from cutplane.result import Result

RESULT_VERSION = 1
OK, WARNING, FAILED, SKIPPED = "ok", "warning", "failed", "skipped"
LOW_DISK_BYTES = 1e9

# Each prints its version and its GPUs. They get a process each, because a broken native library can crash it.
KERAS_TRIAL = """
from cutplane.training.backend import HAS_GPU, NAME, compiled, keras, ops
convolve = compiled(lambda x: ops.sum(ops.conv(x, ops.ones((3, 3, 2, 4)))))
assert float(convolve(ops.ones((1, 3, 3, 2)))) == 72, "a convolution is wrong"
print(json.dumps([f"Keras {keras.__version__} on {NAME} {sys.modules[NAME].__version__}", HAS_GPU]))
"""
TORCH_TRIAL = """
import torch
x = torch.ones(2, device="cuda" if torch.cuda.is_available() else "cpu", requires_grad=True)
assert torch.autograd.grad((x * x).sum(), x)[0].tolist() == [2, 2], "a gradient is wrong"
print(json.dumps([f"PyTorch {torch.__version__}", x.is_cuda]))
"""
CORRUPTIONS_TRIAL = "import cv2; print(json.dumps(cv2.__version__))"


@dataclass(frozen=True)
class Finding:
    status: str
    detail: str
    remedy: str = ""


def _trial(code: str, remedy: str) -> Any:
    # Started beside this package, it imports this copy of it and none of the user's files.
    command = [sys.executable, "-c", f"import json, sys\n{code}"]
    done = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True, check=False)
    if done.returncode:
        last = done.stderr.strip().rpartition("\n")[2] or f"it ended with code {done.returncode}"
        raise CutplaneError(f"It does not run: {last.rpartition('InputError: ')[2].rstrip('.')}. {remedy}")
    return json.loads(done.stdout.splitlines()[-1])


def _gpus() -> list[str]:
    """As the driver sees them."""
    if shutil.which("nvidia-smi") is None:
        return []
    query = ["nvidia-smi", "--query-gpu=name,memory.total", "--format=csv,noheader"]
    done = subprocess.run(query, capture_output=True, text=True, check=False)
    return done.stdout.strip().splitlines() if done.returncode == 0 else []


def _devices() -> Finding:
    from joblib import cpu_count

    from cutplane.training.data.memory import free_memory

    memory, gpus = free_memory() / 1e9, "; ".join(_gpus()) or "none"
    return Finding(OK, f"Cores: {cpu_count()}. Free memory: {memory:.0f} GB. NVIDIA GPUs: {gpus}.")


def _framework(code: str, install: str, install_for_gpu: str) -> Finding:
    name, uses_gpu = _trial(code, f"To reinstall it, {install}.")
    if _gpus() and not uses_gpu:
        return Finding(WARNING, f"{name} does not see the GPU.", f"Check CUDA_VISIBLE_DEVICES, or {install_for_gpu}.")
    return Finding(OK, f"{name}, on the {'GPU' if uses_gpu else 'CPU'}.")


def _backend() -> Finding:
    return _framework(
        KERAS_TRIAL,
        "run `pip install .` in a checkout, or `pip install '.[jax]'` for JAX",
        "run `pip install '.[gpu]'` in a checkout",
    )


def _pytorch() -> Finding:
    install = "run `pip install '.[torch]'` in a checkout"
    if importlib.util.find_spec("torch") is None:
        return Finding(SKIPPED, "It is not installed.", f"For PyTorch, timm and Hugging Face models, {install}.")
    return _framework(TORCH_TRIAL, install, "install a CUDA build of PyTorch")


def _corruptions() -> Finding:
    try:
        return Finding(OK, f"OpenCV {_trial(CORRUPTIONS_TRIAL, '')}.")
    except CutplaneError as error:
        return Finding(WARNING, str(error).strip(), "To generate corruptions, install libgl1 and libglib2.0-0.")


def _data() -> Finding:
    from cutplane.training.data.downloads import data_folder
    from cutplane.training.data.named import INNER_FOLDERS, PUBLISHED, SAMPLE

    own = data_folder()
    if own and not own.is_dir():
        return Finding(FAILED, f"CUTPLANE_DATA is {own}, which is not a folder.", "Correct it, or unset it.")
    found = [SAMPLE, *(name for name, published in PUBLISHED.items() if published.on_this_host())]
    found += [name for name in INNER_FOLDERS if own and (own / name).is_dir()]
    return Finding(OK, f"CUTPLANE_DATA is {own or 'not set'}. Ready to use: {', '.join(found)}.")


def _disks() -> Finding:
    from cutplane.training.data.downloads import cache_folder

    folders = {"CUTPLANE_CACHE": cache_folder(""), "TMPDIR": Path(tempfile.gettempdir())}
    free = {name: shutil.disk_usage(folder).free for name, folder in folders.items()}
    detail = ", ".join(f"{free[name] / 1e9:.1f} GB free in {folder}" for name, folder in folders.items()) + "."
    if low := [name for name in folders if free[name] < LOW_DISK_BYTES]:
        return Finding(WARNING, detail, f"Free some space, or set {' and '.join(low)} to a larger disk.")
    return Finding(OK, detail)


def _tracking() -> Finding:
    from cutplane.tracking.store import describe_store

    return Finding(OK, describe_store())


def _cluster() -> Finding:
    if not (os.environ.get("KUBECONFIG") or Path("~/.kube/config").expanduser().exists()):
        return Finding(SKIPPED, "None is configured.", "To run jobs on Kubernetes, set KUBECONFIG.")
    from cutplane.k8s.client import check_cluster

    return Finding(OK, f"{check_cluster()}.")


CHECKS: dict[str, Callable[[], Finding]] = {
    "devices": _devices,
    "backend": _backend,
    "pytorch": _pytorch,
    "corruptions": _corruptions,
    "data": _data,
    "disks": _disks,
    "tracking": _tracking,
    "cluster": _cluster,
}
IN_OWN_PROCESS = ("backend", "pytorch", "corruptions")


def _outcome(name: str) -> Finding:
    try:
        with host_errors():
            return CHECKS[name]()
    except CutplaneError as error:
        # Every such message ends with its remedy.
        cause, _, remedy = str(error).rpartition(". ")
        return Finding(FAILED, f"{cause}.", remedy) if cause else Finding(FAILED, remedy)


def examine() -> Result:
    with ThreadPoolExecutor() as pool:
        trials = {name: pool.submit(_outcome, name) for name in IN_OWN_PROCESS}
        others = {name: _outcome(name) for name in CHECKS if name not in trials}
        findings = {name: trials[name].result() if name in trials else others[name] for name in CHECKS}
    rows = [(name, found.status, f"{found.detail}\n{found.remedy}".strip()) for name, found in findings.items()]
    document = {
        "format_version": RESULT_VERSION,
        "ok": all(found.status != FAILED for found in findings.values()),
        "checks": {name: asdict(found) for name, found in findings.items()},
    }
    return Result(document, console.table(("check", "status", "finding"), rows))
