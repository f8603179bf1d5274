import gzip
import tracemalloc
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from base_case import BASE, LABELS, cloud_of, values_of

from cutplane.errors import InputError
from cutplane.training.data import staging
from cutplane.training.data.loading import load_dataset
from cutplane.training.data.variants import resized, with_noise

GREY = np.random.default_rng(0).integers(256, size=(60, 6, 8), dtype=np.uint8)
COLOUR = np.random.default_rng(1).integers(256, size=(60, 6, 8, 3), dtype=np.uint8)


@pytest.mark.parametrize(
    "encode", [lambda x: x, lambda x: x / 255, lambda x: x.astype(np.float32), lambda x: x.astype(int)]
)
@pytest.mark.parametrize(
    ("saved", "meant"),
    [
        (GREY, GREY[..., None]),
        (GREY[..., None], GREY[..., None]),
        (GREY[:, None], GREY[..., None]),
        (COLOUR, COLOUR),
        (np.ascontiguousarray(COLOUR.transpose(0, 3, 1, 2)), COLOUR),
    ],
)
def test_images_in_any_layout_and_range(tmp_path, saved, meant, encode):
    np.save(tmp_path / "x.npy", encode(saved))
    np.testing.assert_allclose(load_dataset(tmp_path / "x.npy").train.pixels(slice(None)), meant / 255, atol=1e-6)
    assert values_of(tmp_path / "x.npy") == pytest.approx(values_of(meant), rel=1e-4)
    assert not cloud_of(tmp_path / "x.npy").points.values.flags.writeable, "the file was copied, not mapped"


def test_standardised_images_are_not_taken_for_pixels():
    with pytest.raises(InputError, match="--mean and --std"):
        load_dataset((GREY - 128.0) / 50).train.pixels(0)


@pytest.mark.parametrize(
    "labels",
    [
        LABELS[:, None],
        np.eye(3)[LABELS],
        np.array(["a", "b", "c"])[LABELS],
        LABELS + 1,
        LABELS * 1.0,
        LABELS.astype("S1"),
    ],
)
def test_labels_in_any_form(tmp_path, labels):
    np.savez(tmp_path / "x.npz", x=BASE, y=labels)
    dataset = load_dataset(tmp_path / "x.npz")
    np.testing.assert_array_equal(dataset.train.labels, LABELS)
    assert len(dataset.class_names) == 3


def test_rows_sorted_by_class_are_sampled_across_classes():
    order = np.argsort(LABELS, kind="stable")
    assert values_of((BASE[order], LABELS[order])) == pytest.approx(values_of(BASE), rel=1e-4)
    assert np.bincount(cloud_of((BASE[order], LABELS[order]), samples=90).labels).min() > 20


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": BASE, "y": LABELS[:-1]}, "300 samples but 299 labels"),
        ({"x": BASE, "y": LABELS / 2}, "row 1 "),
        ({"x": BASE, "y": np.ones((300, 3))}, "not one-hot"),
        ({"a": BASE, "b": BASE}, "Name the arrays"),
        ({"x": BASE[0]}, r"shape \(40,\)"),
        ({"x": BASE.astype(complex)}, "real numbers"),
        ({"x": np.array([{}, {}])}, "Pickles are never loaded"),
        ({"x_train": GREY, "x_test": COLOUR}, "test samples of shape"),
    ],
)
def test_unusable_arrays_are_explained(tmp_path, arrays, message):
    np.savez(tmp_path / "x.npz", **arrays)
    with pytest.raises(InputError, match=message):
        load_dataset(tmp_path / "x.npz")


def test_idx_folders(tmp_path):
    images = b"\0\0\x08\x03" + np.array(GREY.shape, ">u4").tobytes() + GREY.tobytes()
    (tmp_path / "train-images-idx3-ubyte.gz").write_bytes(gzip.compress(images))
    (tmp_path / "train-labels.idx1-ubyte").write_bytes(b"\0\0\x08\x01\0\0\0\x3c" + bytes(LABELS[:60].tolist()))
    split = load_dataset(tmp_path).train
    np.testing.assert_array_equal(split.samples[..., 0], GREY)
    np.testing.assert_array_equal(split.labels, LABELS[:60])
    (tmp_path / "t10k-images-idx3-ubyte").write_bytes(images[:-5])
    with pytest.raises(InputError, match=r"t10k-images.*cut short"):
        load_dataset(tmp_path)


def test_cifar_folders(tmp_path):
    planes = np.random.default_rng(0).integers(256, size=(4, 3, 32, 32), dtype=np.uint8)
    np.column_stack([[1, 0, 1, 0], planes.reshape(4, -1)]).astype(np.uint8).tofile(tmp_path / "data_batch_1.bin")
    (tmp_path / "batches.meta.txt").write_text("plane\ncar\n\n")
    dataset = load_dataset(tmp_path)
    np.testing.assert_array_equal(dataset.train.samples, planes.transpose(0, 2, 3, 1))
    assert (dataset.train.labels.tolist(), dataset.class_names) == ([1, 0, 1, 0], ("plane", "car"))


@pytest.fixture
def little_memory(monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=2_000_000))


@pytest.mark.usefixtures("little_memory")
def test_data_larger_than_memory_is_streamed_or_refused(tmp_path, monkeypatch):
    images = np.random.default_rng(0).random((500, 60, 60), np.float32)
    np.save(tmp_path / "x.npy", images)
    np.savez_compressed(tmp_path / "x.npz", x=images)
    with pytest.raises(InputError, match=r"needs 7\.2 MB .* one \.npy file"):
        cloud_of(tmp_path / "x.npz")
    with pytest.raises(InputError, match="fewer --anchors"):
        cloud_of(tmp_path / "x.npy", k=400)
    tracemalloc.start()
    enlarged = cloud_of(tmp_path / "x.npy", resize=300)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < enlarged.points.values.nbytes / 2
    np.testing.assert_array_equal(enlarged.points.values[-1].reshape(300, 300)[::5, ::5], images[-1])
    monkeypatch.setattr(staging.shutil, "disk_usage", lambda _: SimpleNamespace(free=10**6))
    with pytest.raises(InputError, match=r"180\.0 MB.*--resize 32"):
        cloud_of(tmp_path / "x.npy", resize=300)


def test_enlarging_keeps_the_dimension():
    square = COLOUR[:, :, :6]
    np.testing.assert_array_equal(
        resized(load_dataset(square), 12).train.samples[3], square[3].repeat(2, 0).repeat(2, 1)
    )
    assert values_of(square, resize=24) == pytest.approx(values_of(square), rel=1e-4)
    with pytest.raises(InputError, match="needs images"):
        cloud_of(BASE, resize=8)


def test_noise_changes_as_many_pixels_as_asked_however_rows_are_read():
    dataset = load_dataset(COLOUR)
    noisy = with_noise(dataset, 9).train.samples
    changed = (noisy[:] != dataset.train.pixels(slice(None))).reshape(60, -1)
    assert set(changed.sum(axis=1)) == {9}
    assert changed.any(axis=0).sum() > 100
    np.testing.assert_array_equal(noisy[np.array([7, 3])], noisy[:][[7, 3]])
    np.testing.assert_array_equal(noisy[5], noisy[:][5])


def test_hypercube_noise_has_its_dimension():
    blank = np.zeros((800, 8, 8), np.uint8)
    found = values_of(blank, noise_dim=4, noise_kind="hypercube", estimators="pca,twonn")
    assert found == pytest.approx({"pca": 4, "twonn": 4}, rel=0.12)
    noisy = with_noise(load_dataset(blank), 64, "hypercube").train
    np.testing.assert_array_equal(noisy.pixels(slice(None)), noisy.samples[:])
    with pytest.raises(InputError, match="only 64 values"):
        cloud_of(blank, noise_dim=65)
