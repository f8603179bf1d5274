"""How much memory is left, so that what cannot fit is refused before the system kills the process."""

from collections.abc import Iterator
from pathlib import Path

import psutil

from cutplane.errors import InputError

OWN_GROUPS = Path("/proc/self/cgroup")
# By controller, for versions 2 and 1 of Linux's control groups.
GROUP_LIMITS = {"": ("/sys/fs/cgroup", "memory.max"), "memory": ("/sys/fs/cgroup/memory", "memory.limit_in_bytes")}


def _group_limits() -> Iterator[int]:
    """Those of a container, a pod or a scheduler's job, which the host's own count of free memory ignores."""
    for line in OWN_GROUPS.read_text().splitlines() if OWN_GROUPS.exists() else ():
        _, controller, group = line.split(":", 2)
        if controller in GROUP_LIMITS:
            root, name = GROUP_LIMITS[controller]
            own = Path(group.lstrip("/"))
            files = (Path(root, folder, name) for folder in (own, *own.parents))
            yield from (int(text) for file in files if file.exists() and (text := file.read_text().strip()) != "max")


def free_memory() -> int:
    used = psutil.Process().memory_info()
    left = [psutil.virtual_memory().available, *(limit - (used.rss - used.shared) for limit in _group_limits())]
    if psutil.LINUX and (cap := psutil.Process().rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
        left.append(cap - used.vms)
    return max(min(left), 0)


def amount(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.1f} MB"


def require_room(size: float, what: str, remedy: str) -> None:
    if size > (free := free_memory()):
        raise InputError(f"{what} needs {amount(size)} of memory, and {amount(free)} is free. {remedy}")


def require_room_to_read(path: Path, size: float) -> None:
    require_room(size, f"Reading {path}", "Save the samples as one .npy file, which is read piece by piece.")
