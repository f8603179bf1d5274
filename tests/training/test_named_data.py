import functools
import gzip
import hashlib
import http.server
import shutil
import threading

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from cutplane.errors import CutplaneError, InputError
from cutplane.training.data import named
from cutplane.training.data.downloads import Published
from cutplane.training.data.fingerprint import fingerprint
from cutplane.training.data.loading import load_dataset

PIXELS = np.random.default_rng(0).integers(256, size=(10, 32, 32, 3), dtype=np.uint8)
LABELS = np.arange(10, dtype=np.uint8)


def write_idx(folder):
    for prefix in ("train", "t10k"):
        for kind, array in (("images-idx3", PIXELS[..., 0]), ("labels-idx1", LABELS)):
            header = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes()
            (folder / f"{prefix}-{kind}-ubyte.gz").write_bytes(gzip.compress(header + array.tobytes()))


def write_cifar(names, labels, folder):
    for name in names:
        np.column_stack([*labels, PIXELS.transpose(0, 3, 1, 2).reshape(10, -1)]).tofile(folder / name)


def write_svhn(folder):
    for name in ("train_32x32.mat", "test_32x32.mat"):
        savemat(folder / name, {"X": np.moveaxis(PIXELS, 0, -1), "y": np.where(LABELS, LABELS, 10)[:, None]})


WRITERS = {
    "mnist": write_idx,
    "fashion-mnist": write_idx,
    "cifar10": functools.partial(write_cifar, ("data_batch_1.bin", "test_batch.bin"), [LABELS]),
    "cifar100": functools.partial(write_cifar, ("train.bin", "test.bin"), [LABELS // 5, LABELS]),
    "svhn": write_svhn,
}


@pytest.fixture
def own(tmp_path, monkeypatch):
    """An empty CUTPLANE_DATA, beside an empty cache."""
    monkeypatch.setenv("CUTPLANE_DATA", str(tmp_path / "own"))
    monkeypatch.setenv("CUTPLANE_CACHE", str(tmp_path / "cache"))
    (tmp_path / "own").mkdir()
    return tmp_path / "own"


@pytest.fixture
def publish(own, tmp_path, monkeypatch):
    """Serves a small stand-in for a data set from this process, in its publisher's layout. Gives the served folder."""
    site = tmp_path / "site"
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=site)
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def serve(name):
        real = named.PUBLISHED[name]
        folder = site / real.folder if name.startswith("cifar") else site
        folder.mkdir(parents=True)
        WRITERS[name](folder)
        if folder != site:
            shutil.make_archive(site / next(iter(real.files)).removesuffix(".tar.gz"), "gztar", site, real.folder)
        sums = {file: f"md5:{hashlib.md5((site / file).read_bytes()).hexdigest()}" for file in real.files}
        monkeypatch.setitem(
            named.PUBLISHED, name, Published(real.folder, f"http://127.0.0.1:{server.server_port}/", sums)
        )
        return site

    yield serve
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize("name", WRITERS)
def test_a_data_set_is_downloaded_once_and_read_exactly(name, publish, capsys):
    site = publish(name)
    load_dataset(name)
    shutil.rmtree(site)
    dataset = load_dataset(name)
    assert dataset.source == name
    for split in (dataset.train, dataset.test):
        np.testing.assert_array_equal(split.samples, PIXELS[..., : split.shape[-1]])
        np.testing.assert_array_equal(split.labels, LABELS)
    assert "has (10, 10) training and test images" in capsys.readouterr().err


@pytest.mark.parametrize(("damage", "cause"), [("unlink", "404"), ("alter", "checksum")])
def test_a_failed_download_keeps_nothing_and_says_where_the_files_go(damage, cause, publish, own):
    last = publish("svhn") / "test_32x32.mat"
    last.unlink() if damage == "unlink" else last.write_bytes(b"other")
    with pytest.raises(CutplaneError, match=cause) as failure:
        load_dataset("svhn")
    assert f"put them in {own / 'svhn'}" in str(failure.value)
    assert named.PUBLISHED["svhn"].on_this_host() is None


def test_an_archive_in_the_users_folder_is_checked_and_used(publish, own):
    archive = (publish("cifar10") / "cifar-10-binary.tar.gz").rename(own / "cifar-10-binary.tar.gz")
    whole = archive.read_bytes()
    archive.write_bytes(whole[:-1])
    with pytest.raises(InputError, match="published checksum"):
        load_dataset("cifar10")
    archive.write_bytes(whole)
    assert len(load_dataset("cifar10").train) == 10
    assert list(own.iterdir()) == [archive]


def test_a_folder_without_its_test_split_is_refused(own):
    (own / "cifar-100-binary").mkdir()
    write_cifar(["train.bin"], [LABELS, LABELS], own / "cifar-100-binary")
    with pytest.raises(InputError, match="does not hold all of cifar100"):
        load_dataset("cifar100")


@pytest.mark.parametrize(
    ("name", "folders", "classes"),
    [
        ("imagenet", ["ILSVRC/Data/CLS-LOC/train/n01", "ILSVRC/Data/CLS-LOC/train/n02"], ("n01", "n02")),
        ("celeba", ["img_align_celeba"], ()),
        ("coco", ["train2017"], ()),
    ],
)
def test_large_data_sets_are_read_from_their_publishers_folders(name, folders, classes, own):
    with pytest.raises(InputError, match="never downloaded"):
        load_dataset(name)
    for folder in folders:
        (own / name / folder).mkdir(parents=True)
        Image.fromarray(PIXELS[0]).save(own / name / folder / "a.JPEG")
    dataset = load_dataset(name)
    assert (dataset.class_names, dataset.train.pixels(slice(None)).shape) == (classes, (len(folders), 224, 224, 3))
    assert load_dataset(name, (16, 16, 3)).train.shape == (16, 16, 3)


def test_the_digest_follows_pixels_and_labels_but_not_the_place(tmp_path):
    np.savez(tmp_path / "copy.npz", x=PIXELS, y=LABELS)
    changed = PIXELS.copy()
    changed[-1, -1, -1, -1] ^= 1
    sources = [(PIXELS, LABELS), tmp_path / "copy.npz", (changed, LABELS), (PIXELS, LABELS[::-1])]
    digests = [fingerprint(load_dataset(source).train) for source in sources]
    assert digests[0] == digests[1]
    assert len(set(digests)) == 3


@pytest.mark.parametrize(
    ("name", "mean"), [("mnist", [0.1307]), ("fashion-mnist", [0.2860]), ("cifar10", [0.4914, 0.4822, 0.4465])]
)
def test_the_full_data_has_its_known_size_and_mean(name, mean, full_data):
    full_data(named.PUBLISHED[name].folder)
    dataset = load_dataset(name)
    assert (len(dataset.train), len(dataset.test)) == named.SIZES[name]
    assert dataset.train.samples.mean(axis=(0, 1, 2)) / 255 == pytest.approx(mean, abs=1e-4)
