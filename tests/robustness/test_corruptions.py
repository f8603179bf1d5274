import numpy as np
import pytest

from cutplane.errors import InputError
from cutplane.probes.robustness import generated
from cutplane.probes.robustness.corrupted import read_corrupted
from cutplane.probes.robustness.generated import generate
from cutplane.specs.robustness import CORRUPTIONS
from cutplane.training.data.dataset import Split
from cutplane.training.data.loading import load_dataset
from cutplane.training.examples import Examples

COLOUR = np.random.default_rng(0).integers(256, size=(3, 33, 48, 3), dtype=np.uint8)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CUTPLANE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def examples(images):
    return Examples.of(Split(images, np.arange(len(images))))


def pixels(corrupted):
    """Corruption × severity × image."""
    return np.array([[part.pixels() for part in parts] for parts in corrupted.severities.values()])


def test_every_corruption_of_small_grey_images_grows_with_severity():
    clean = Examples.of(load_dataset().test)[:12]
    corrupted = generate(clean, CORRUPTIONS)
    damage = abs(pixels(corrupted) - clean.pixels()).mean(axis=(2, 3, 4, 5))
    assert damage.shape == (15, 5)
    assert (damage[:, 0] > 0).all()
    assert (damage[:, -1] > damage[:, 0]).all()
    np.testing.assert_array_equal(corrupted.severities["fog"][3].labels, clean.labels)


def test_the_images_alone_decide_the_result(tmp_path, monkeypatch):
    first = pixels(generate(examples(COLOUR), CORRUPTIONS))
    monkeypatch.setenv("CUTPLANE_CACHE", str(tmp_path / "another host"))
    monkeypatch.setattr(generated, "JOB_VALUES", 1)
    np.testing.assert_array_equal(pixels(generate(examples(COLOUR), CORRUPTIONS[::-1]))[::-1], first)


def test_the_result_is_the_librarys():
    from imagecorruptions import corrupt

    expected = [[corrupt(image, severity, "contrast") for image in COLOUR] for severity in range(1, 6)]
    np.testing.assert_array_equal((pixels(generate(examples(COLOUR), ("contrast",)))[0] * 255).round(), expected)


def test_the_cache_serves_the_same_images_only(cache, capsys):
    for images, is_generated in ((COLOUR, True), (COLOUR.copy(), False), (COLOUR[::-1], True)):
        generate(examples(images), ("contrast",))
        assert ("Generating" in capsys.readouterr().err) == is_generated
    for path in cache.rglob("contrast.npy"):
        path.write_bytes(path.read_bytes()[:-10])
    with pytest.raises(InputError, match="Delete it"):
        generate(examples(COLOUR), ("contrast",))


def test_more_than_the_disk_holds_is_refused_unread():
    endless = np.broadcast_to(np.uint8(0), (1_000_000, 4096, 4096, 3))
    with pytest.raises(InputError, match="Lower --images"):
        generate(examples(endless), CORRUPTIONS)


@pytest.fixture
def layout(tmp_path):
    """Ten images at five severities, whose pixels are ten times the severity plus the label."""
    labels = np.tile(np.arange(10), 5)
    np.save(tmp_path / "labels.npy", labels)
    np.save(tmp_path / "fog.npy", np.broadcast_to(np.arange(10, 60, dtype=np.uint8)[:, None, None], (50, 4, 4)))
    return lambda limit=None: read_corrupted(
        "own", tmp_path, ("fog",), load_dataset((np.zeros((10, 4, 4)), labels[:10])), limit
    )


@pytest.mark.parametrize("limit", [None, 4])
def test_an_array_is_five_severities_of_the_same_images(layout, limit):
    corrupted = layout(limit)
    labels = corrupted.severities["fog"][0].labels
    assert corrupted.images == len(labels) == (limit or 10)
    np.testing.assert_allclose(pixels(corrupted)[0, :, :, 0, 0, 0] * 255, 10 * np.arange(1, 6)[:, None] + labels)


@pytest.mark.parametrize(
    ("name", "contents", "message"),
    [
        ("fog.npy", None, r"Cannot read .*fog\.npy"),
        ("labels.npy", None, r"Cannot read .*labels\.npy"),
        ("fog.npy", np.zeros((49, 4, 4)), "not five severities"),
        ("fog.npy", np.zeros((50, 5, 5)), "not five severities"),
        ("labels.npy", np.arange(50), "labels outside"),
    ],
)
def test_a_folder_in_another_layout_is_refused(layout, tmp_path, name, contents, message):
    (tmp_path / name).unlink() if contents is None else np.save(tmp_path / name, contents)
    with pytest.raises(InputError, match=message):
        layout()
