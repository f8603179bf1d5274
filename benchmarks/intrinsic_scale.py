"""Time and memory of the command as the rows grow: `python benchmarks/intrinsic_scale.py`.

The rows are Fashion-MNIST shifted by a few pixels, as float32 in an .npy file of up to 1.9 GB.
"""

import tempfile
from pathlib import Path

import numpy as np
from process import measured

from cutplane import console
from cutplane.training.data.loading import load_dataset

SIZES = (150_000, 300_000, 600_000)
ANCHORS = 2000


def write_rows(path: Path, images: np.ndarray, count: int) -> None:
    """Piece by piece: a child process inherits the peak memory of its parent."""
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": (count, 784)})
        for start in range(0, count, 10_000):
            copy, first = divmod(start, len(images))
            np.roll(images[first : first + 10_000], divmod(copy, 4), (1, 2)).astype("<f4").tofile(file)


if __name__ == "__main__":
    images, rows = load_dataset("fashion-mnist").train.samples, []
    with tempfile.TemporaryDirectory() as folder:
        for count in SIZES:
            write_rows(Path(folder, "x.npy"), images, count)
            options = ["--dataset", "x.npy", "--anchors", str(ANCHORS), "--breakdowns", "none", "--json"]
            done = measured(["-m", "cutplane", "intrinsic", *options], folder)
            value, seconds = done.document["estimates"][0]["value"], done.document["compute_seconds"]
            sizes = (count * 784 * 4, done.private_bytes, done.peak_bytes)
            rows.append([count, f"{value:.2f}", f"{seconds:.1f}", *(f"{size / 1e9:.2f}" for size in sizes)])
    print(console.table(["rows", "MLE", "compute seconds", "file GB", "private GB", "with the mapped file"], rows))
