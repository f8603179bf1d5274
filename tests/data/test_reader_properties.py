"""Whatever is saved comes back, and whatever is done to a file gives data or a message, in bounded memory."""

import gzip
import io
import struct
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
from base_case import cloud_of
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from PIL import Image

from cutplane.errors import InputError
from cutplane.training.data import memory
from cutplane.training.data.loading import load_dataset

IMAGES = np.random.default_rng(0).integers(256, size=(8, 4, 4), dtype=np.uint8)
FRAME = pd.DataFrame(IMAGES.reshape(8, -1)[:, :3] / 7, columns=list("abc")).assign(label=["cat", "dog"] * 4)


def saved(write):
    write(file := io.BytesIO())
    return file.getvalue()


def idx(shape, data=b""):
    return b"\0\0\x08" + struct.pack(f">B{len(shape)}I", len(shape), *shape) + data


def picture(kind):
    return saved(lambda file: Image.fromarray(IMAGES.reshape(8, 16)).save(file, kind))


WHOLE = {
    "x.npy": saved(lambda file: np.save(file, IMAGES / 255)),
    "x.npz": saved(lambda file: np.savez_compressed(file, x=IMAGES, y=np.arange(8) % 2)),
    "x.csv": FRAME.to_csv().encode(),
    "x.csv.gz": gzip.compress(FRAME.to_csv(sep=";", decimal=",").encode(), mtime=0),
    "x.jsonl": FRAME.to_json(lines=True, orient="records").encode(),
    "x.parquet": FRAME.to_parquet(),
    "idx/train-images-idx3-ubyte": idx(IMAGES.shape, IMAGES.tobytes()),
    "idx/train-images-idx3-ubyte.gz": gzip.compress(idx(IMAGES.shape, IMAGES.tobytes()), mtime=0),
    "cifar/data_batch_1.bin": np.random.default_rng(0).integers(10, size=4 * 3073, dtype=np.uint8).tobytes(),
    **{f"photos/a.{kind}": picture(kind) for kind in ("png", "jpeg", "gif", "bmp", "webp")},
}
CHECKSUMMED = ("x.npz", "x.csv.gz", "idx/train-images-idx3-ubyte.gz")


def write(folder, name, data):
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_bytes(data)
    return folder / name.partition("/")[0]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", WHOLE)
@settings(max_examples=40)
@given(place=st.floats(0, 1), removed=st.sampled_from([0, 1, 9, 10**6]), inserted=st.binary(max_size=3))
def test_a_damaged_file_gives_finite_points_or_a_message(tmp_path_factory, name, place, removed, inserted):
    whole = WHOLE[name]
    start = int(place * len(whole))
    path = write(tmp_path_factory.mktemp("damaged"), name, whole[:start] + inserted + whole[start + removed :])
    try:
        values = cloud_of(path, k=2).points.values
    except InputError as error:
        assert "\n" not in str(error)  # noqa: PT017
        return
    assert np.isfinite(values).all()
    if name in CHECKSUMMED:
        np.testing.assert_array_equal(values, cloud_of(write(path.parent, name, whole), k=2).points.values)


@given(
    arrays.arrays(arrays.integer_dtypes() | arrays.floating_dtypes(), st.tuples(st.integers(1, 9), st.integers(1, 9))),
    st.booleans(),
    st.sampled_from([np.save, np.savez, np.savez_compressed]),
)
def test_any_saved_array_comes_back(tmp_path_factory, values, by_columns, save):
    data = saved(lambda file: save(file, np.asfortranarray(values) if by_columns else values))
    path = write(tmp_path_factory.mktemp("array"), "x.npy" if save is np.save else "x.npz", data)
    np.testing.assert_array_equal(load_dataset(path).train.samples, values)


@given(
    st.lists(st.integers(-(2**63), 2**63 - 1), min_size=8, max_size=8)
    | st.lists(st.text("ab<'=é 1"), min_size=8, max_size=8)
)
def test_labels_come_back_as_their_names(labels):
    labels = [f"x{label}" if isinstance(label, str) else label for label in labels]
    dataset = load_dataset((IMAGES, labels))
    assert [dataset.class_names[label] for label in dataset.train.labels] == list(map(str, labels))


@given(
    st.integers(1, 70), st.integers(1, 70), st.sampled_from(["1", "L", "P", "LA", "RGBA", "CMYK"]), st.integers(1, 40)
)
def test_a_white_picture_of_any_size_and_mode_stays_white(tmp_path_factory, width, height, mode, side):
    data = saved(lambda file: Image.new("RGB", (width, height), "white").convert(mode).save(file, "tiff"))
    split = load_dataset(write(tmp_path_factory.mktemp("photo"), "a/b.tif", data), (side, 24, 3)).train
    np.testing.assert_array_equal(split.pixels(0), np.ones((side, 24, 3)))


def test_the_limit_of_a_container_counts(tmp_path, monkeypatch):
    (tmp_path / "pod" / "job").mkdir(parents=True)
    (tmp_path / "pod" / "job" / "memory.max").write_text("max\n")
    (tmp_path / "pod" / "memory.max").write_text("1000\n")
    (tmp_path / "cgroup").write_text("1:cpu:/other\n0::/pod/job\n")
    monkeypatch.setattr(memory, "OWN_GROUPS", tmp_path / "cgroup")
    monkeypatch.setitem(memory.GROUP_LIMITS, "", (tmp_path, "memory.max"))
    with pytest.raises(InputError, match=r"0\.0 MB is free"):
        load_dataset(write(tmp_path, "x.csv", WHOLE["x.csv"]))


UNDER_A_CAP = """
import resource, sys, psutil, pyarrow.parquet
from base_case import cloud_of
from cutplane.errors import InputError
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 400 * 2**20, -1))
for source in sys.argv[1:]:
    try:
        cloud_of(None, manifold=source, samples=10**8) if source == "cube-50" else cloud_of(source)
    except InputError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limit on memory")
def test_what_is_past_a_memory_cap_is_refused_unread(tmp_path, request):
    """The files claim more than the cap and hold next to nothing, so reading them would end in another message."""
    for name, size in {"x.csv": 2**28, "x.jsonl": 2**28, "cifar/data_batch_1.bin": 2**28}.items():
        write(tmp_path, name, b"")
        with (tmp_path / name).open("wb") as file:
            file.truncate(size)
    write(tmp_path, "idx/train-images-idx3-ubyte.gz", gzip.compress(idx((10**6, 28, 28))))
    with zipfile.ZipFile(tmp_path / "x.npz", "w") as packed:
        packed.writestr("x.npy", WHOLE["x.npy"])
        packed.getinfo("x.npy").file_size = 2**30
    pd.DataFrame({"a": np.zeros(2 * 10**7, np.int8)}).to_parquet(tmp_path / "x.parquet")
    sources = [*tmp_path.iterdir(), "cube-50"]
    command = [sys.executable, "-c", UNDER_A_CAP, *sources]
    printed = subprocess.run(command, cwd=request.config.rootpath / "tests", capture_output=True, text=True, check=True)
    assert [" of memory, and " in line for line in printed.stdout.splitlines()] == [True] * 7
