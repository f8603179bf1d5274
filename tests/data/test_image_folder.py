import numpy as np
import pytest
from base_case import cloud_of, values_of
from PIL import ExifTags, Image

from cutplane.errors import InputError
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
        assert np.abs(image.astype(int) - IN_COLOUR).max() <= 4, path.name


def test_transparency_is_white(tmp_path):
    save(tmp_path / "clear.png", np.zeros((4, 4, 4), np.uint8))
    assert (load_dataset(tmp_path).train.samples[0] == 255).all()


def test_class_and_split_folders(tmp_path):
    for place in ("train/dog/1", "train/cat/more/2", "train/cat/3", "val/dog/4", "test/5"):
        save(tmp_path / f"{place}.png", PICTURE)
    dataset = load_dataset(tmp_path)
    assert dataset.class_names == ("cat", "dog")
    assert (dataset.train.labels.tolist(), dataset.test.labels.tolist()) == ([0, 0, 1], [1])
    save(tmp_path / "train" / "loose.png", PICTURE)
    with pytest.raises(InputError, match=r"loose\.png lies beside"):
        load_dataset(tmp_path)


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
