"""A digest of a split's contents that does not depend on where they are stored."""

from pathlib import Path

import numpy as np

from cutplane.training.data.dataset import Split, digest
from cutplane.training.data.image_files import ImageFiles


def fingerprint(split: Split) -> str:
    """Image files count by name and size, because decoding a million of them would take an epoch."""
    if isinstance(split.samples, ImageFiles):
        parts = [f"{path.name} {path.stat().st_size}" for path in map(Path, split.samples.paths)]
    else:
        parts = [digest(np.asarray(split.samples[chunk])) for chunk in split.chunks()]
    contents = np.frombuffer("\n".join(parts).encode(errors="surrogateescape"), np.uint8)
    return digest(contents, np.array(split.shape), np.arange(0) if split.labels is None else split.labels)
