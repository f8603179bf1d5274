"""The binary layouts in which MNIST (IDX) and CIFAR are published."""

import gzip
import math
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cutplane.errors import InputError, reading
from cutplane.training.data.arrays import Part, assemble
from cutplane.training.data.dataset import Dataset
from cutplane.training.data.memory import require_room_to_read

IDX_UNSIGNED_BYTE = b"\x00\x00\x08"
CIFAR_SHAPE = (3, 32, 32)
REMEDY = "The file is damaged or cut short. Download it again."


def _idx_array(path: Path) -> NDArray[np.uint8]:
    with reading(path, REMEDY), gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
        if file.read(3) != IDX_UNSIGNED_BYTE:
            raise ValueError("it does not start as an IDX file of bytes does")
        shape = np.frombuffer(file.read(4 * ord(file.read(1))), ">u4").tolist()
        require_room_to_read(path, size := math.prod(shape))
        # Asking for one byte more finds a file that is too long, and makes gzip check its sum.
        return np.frombuffer(file.read(size + 1), np.uint8).reshape(shape)


def _idx_file(folder: Path, pattern: str) -> Path | None:
    # Archives list a file both packed and unpacked, or unpack it into a folder of its own name.
    paths = [path for path in sorted(folder.glob(pattern)) if path.is_file() and not path.name.startswith(".")]
    if len({path.name.removesuffix(".gz").replace(".", "-") for path in paths}) > 1:
        raise InputError(f"{folder} holds several IDX data sets, such as {paths[0].name}. Keep one a folder.")
    return paths[0] if paths else None


def read_idx(folder: Path, names: tuple[str, ...] = ()) -> Dataset | None:
    """None if the folder is not in this layout."""
    parts: list[Part] = []
    for prefix in ("train", "t10k", "test"):
        if images := _idx_file(folder, f"*{prefix}-images?idx3-ubyte*"):
            labels = _idx_file(folder, f"*{prefix}-labels?idx1-ubyte*")
            parts.append((_idx_array(images), _idx_array(labels) if labels else None))
    return assemble(str(folder), parts[0], parts[1] if len(parts) > 1 else None, names) if parts else None


def _cifar_part(paths: list[Path], label_bytes: int) -> Part:
    require_room_to_read(paths[0].parent, 3 * sum(path.stat().st_size for path in paths))
    batches = []
    for path in paths:
        with reading(path, REMEDY):
            batches.append(np.fromfile(path, np.uint8).reshape(-1, label_bytes + np.prod(CIFAR_SHAPE)))
    records = np.concatenate(batches)
    images = records[:, label_bytes:].reshape(-1, *CIFAR_SHAPE).transpose(0, 2, 3, 1)
    return np.ascontiguousarray(images), records[:, label_bytes - 1]


def read_cifar(folder: Path) -> Dataset | None:
    """None if the folder is not in this layout. CIFAR-100 records hold a coarse label before the fine one."""
    if (folder / "test_batch").exists() or ((folder / "meta").is_file() and (folder / "train").is_file()):
        raise InputError(f"{folder} is CIFAR's Python version, made of pickles. Download the binary version.")
    for patterns, label_bytes, names_file in (
        (("data_batch_?.bin", "test_batch.bin"), 1, "batches.meta.txt"),
        (("train.bin", "test.bin"), 2, "fine_label_names.txt"),
    ):
        parts = [_cifar_part(paths, label_bytes) for p in patterns if (paths := sorted(folder.glob(p)))]
        if parts:
            names_path = folder / names_file
            lines = names_path.read_text(encoding="utf-8-sig").splitlines() if names_path.exists() else []
            names = list(filter(None, map(str.strip, lines)))
            return assemble(str(folder), parts[0], parts[1] if len(parts) > 1 else None, names)
    return None
