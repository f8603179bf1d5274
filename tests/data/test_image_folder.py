import numpy as np
import pytest
from base_case import cloud_of, values_of
from PIL import ExifTags, Image

from cutplane.errors import InputError
from cutplane.training.data.image_files import Framing
from cutplane.training.data.loading import load_dataset

# Smooth, so that it survives JPEG and resizing, and different along each side, so that a turn shows.
PICTURE = (np.add.outer(np.arange(16) * 8, np.arange(24) * 4)).astype(np.uint8)
IN_COLOUR = np.dstack([PICTURE] * 3)


def save(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **options)


def test_every_kind_of_file_shows_the_same_picture(tmp_path):
    turned = Image.Exif()
    turned[ExifTags.Base.Orientation] = 6
    save(tmp_path / "colour.png", IN_COLOUR)
    save(tmp_path / "capitals.JPG", IN_COLOUR, quality=95)
    save(tmp_path / "grey.png", PICTURE)
    save(tmp_path / "alpha.png", np.dstack([IN_COLOUR, np.full_like(PICTURE, 255)]))
    save(tmp_path / "deep.png", PICTURE.astype(np.uint16) * 257)
    save(tmp_path / "float.tiff", PICTURE.astype(np.float32) / 255)
    save(tmp_path / "float bytes.tiff", PICTURE.astype(np.float32))
    save(tmp_path / "larger.png", IN_COLOUR.repeat(2, 0).repeat(2, 1))
    save(tmp_path / "turned.jpg", np.rot90(IN_COLOUR), exif=turned, quality=95)
    save(tmp_path / "palette.gif", PICTURE)
    Image.fromarray(IN_COLOUR).convert("CMYK").save(tmp_path / "print.jpeg", quality=95)
    for junk in ("._colour.png", ".DS_Store", "Thumbs.db", "notes.txt", "__MACOSX/a.png", ".cache/b.png"):
        (tmp_path / junk).parent.mkdir(exist_ok=True)
        (tmp_path / junk).write_text("junk")
    split = load_dataset(tmp_path).train
    assert (len(split), split.shape, split.labels) == (11, (16, 24, 3), None)
    for path, image in zip(split.samples.paths, split.samples[:], strict=True):
        assert np.abs(image.astype(int) - IN_COLOUR).max() <= 4, path


def test_transparency_is_white(tmp_path):
    save(tmp_path / "clear.png", np.zeros((4, 4, 4), np.uint8))
    assert (load_dataset(tmp_path).train.samples[0] == 255).all()


def test_class_and_split_folders(tmp_path, capsys):
    for place in ("train/dog/1", "train/cat/more/2", "train/cat/3", "val/dog/4", "test/5"):
        save(tmp_path / f"{place}.png", PICTURE)
    dataset = load_dataset(tmp_path)
    assert dataset.class_names == ("cat", "dog")
    assert (dataset.train.labels.tolist(), dataset.test.labels.tolist()) == ([0, 0, 1], [1])
    save(tmp_path / "train" / "loose.png", PICTURE)
    assert load_dataset(tmp_path).train.labels is None
    assert "loose.png lies beside" in capsys.readouterr().err


def test_a_lone_val_folder_is_no_class(tmp_path):
    for place in ("val/n02/1", "val/n01/2"):
        save(tmp_path / f"{place}.JPEG", PICTURE)
    assert load_dataset(tmp_path).class_names == ("n01", "n02")


def test_a_link_back_to_the_folder_repeats_nothing_and_unread_pictures_are_counted(tmp_path, capsys):
    save(tmp_path / "cat" / "1.png", PICTURE)
    (tmp_path / "cat" / "up").symlink_to(tmp_path)
    (tmp_path / "cat" / "2.HEIC").touch()
    assert len(load_dataset(tmp_path).train) == 1
    assert "left out 1 pictures" in capsys.readouterr().err


@pytest.mark.parametrize("size", [(500, 375), (333, 500), (257, 256), (90, 61)])
@pytest.mark.parametrize(("fraction", "interpolation"), [(0.875, "bilinear"), (0.95, 3)])
def test_a_photo_is_framed_as_classifiers_expect(tmp_path, size, fraction, interpolation):
    """The shorter side is resized to 224 / fraction, and the middle 224×224 are kept."""
    save(tmp_path / "a.png", np.random.default_rng(0).integers(256, size=(*size[::-1], 3), dtype=np.uint8))
    framing, short = Framing(fraction, interpolation), int(224 / fraction)
    resized = Image.open(tmp_path / "a.png").resize([int(short * side / min(size)) for side in size], framing.filter)
    left, top = (round((side - 224) / 2) for side in resized.size)
    framed = load_dataset(tmp_path, (224, 224, 3), framing=framing).train.samples[0]
    assert np.abs(framed.astype(int) - np.asarray(resized)[top : top + 224, left : left + 224]).mean() < 0.5


def test_squashing_keeps_the_whole_photo_and_a_large_jpeg_keeps_its_look(tmp_path):
    photo = Image.fromarray(IN_COLOUR).resize((1200, 800))
    photo.save(tmp_path / "a.jpg", quality=95)
    framed = load_dataset(tmp_path, (32, 32, 3), framing=Framing(squash=True)).train.samples[0]
    assert np.abs(framed.astype(int) - np.asarray(photo.resize((32, 32)))).max() <= 2
    with pytest.raises(InputError, match="no interpolation 'cubic'"):
        Framing(interpolation="cubic")


def test_a_large_folder_opens_only_the_files_that_are_used(tmp_path, monkeypatch):
    save(tmp_path / ".photo.jpg", IN_COLOUR)
    for index in range(5000):
        (folder := tmp_path / f"n{index // 5:08}").mkdir(exist_ok=True)
        (folder / f"{index}.JPEG").hardlink_to(tmp_path / ".photo.jpg")
    opened, real_open = [], Image.open
    monkeypatch.setattr(Image, "open", lambda path: opened.append(path) or real_open(path))
    dataset = load_dataset(tmp_path, (224, 224, 3))
    assert dataset.held_out.pixels(np.arange(0, 5000, 500)).shape == (10, 224, 224, 3)
    assert (len(dataset.class_names), dataset.class_names[7], dataset.train.labels[35]) == (1000, "n00000007", 7)
    assert len(opened) <= 60


def test_a_folder_measures_as_its_array_does_and_names_a_corrupt_file(tmp_path):
    images = np.random.default_rng(0).integers(256, size=(40, 12, 12), dtype=np.uint8)
    for index, image in enumerate(images):
        save(tmp_path / f"{index}.png", image)
    assert values_of(tmp_path) == pytest.approx(values_of(images), rel=1e-4)
    for damaged in ((tmp_path / "7.png").read_bytes()[:100], b"not an image"):
        (tmp_path / "7.png").write_bytes(damaged)
        with pytest.raises(InputError, match=r"7\.png.*Remove or replace"):
            cloud_of(tmp_path)


def test_a_folder_without_data_and_a_missing_path(tmp_path):
    with pytest.raises(InputError, match="holds no IDX files"):
        load_dataset(tmp_path)
    with pytest.raises(InputError, match="no file or folder"):
        load_dataset(tmp_path / "x.csv")
