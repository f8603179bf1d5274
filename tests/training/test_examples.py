import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cutplane.errors import InputError
from cutplane.training.augmentation import Augmentation
from cutplane.training.batches import Feed
from cutplane.training.data.dataset import Split
from cutplane.training.data.loading import load_dataset
from cutplane.training.examples import (
    Examples,
    balanced_subset,
    channel_statistics,
    train_and_test,
    with_shuffled_labels,
)


def numbered(counts):
    """Sorted by class. Each image's one pixel is its row."""
    labels = np.repeat(np.arange(len(counts)), counts)
    return Examples.of(Split(np.arange(len(labels), dtype=np.uint8).reshape(-1, 1, 1, 1), labels))


@given(st.lists(st.integers(3, 20), min_size=2, max_size=8), st.integers(0, 99), st.data())
def test_subsets_are_balanced_and_nested(counts, seed, data):
    size = data.draw(st.integers(len(counts), len(counts) * min(counts) - 1))
    smaller, larger = (balanced_subset(numbered(counts), n, seed) for n in (size, size + 1))
    assert len(set(smaller.rows)) == size
    assert np.ptp(np.bincount(smaller.labels, minlength=len(counts))) <= 1
    assert set(smaller.rows) < set(larger.rows)


def test_the_seed_chooses_the_subset():
    assert len({balanced_subset(numbered([50, 50]), 10, seed).rows.tobytes() for seed in (0, 0, 1)}) == 2


@pytest.mark.parametrize("size", [2, 9, 1000])
def test_a_subset_that_cannot_be_balanced_is_refused_with_the_range(size):
    with pytest.raises(InputError, match="Give 3 to 8"):
        balanced_subset(numbered([2, 10, 10]), size, 0)


def test_random_labels_keep_the_class_sizes_and_say_nothing_of_the_class():
    examples = numbered([50] * 5)
    shuffled = with_shuffled_labels(examples, 3)
    assert np.bincount(shuffled.labels).tolist() == [50] * 5
    assert (shuffled.labels == examples.labels).mean() == pytest.approx(0.2, abs=0.08)
    np.testing.assert_array_equal(shuffled.labels, with_shuffled_labels(examples, 3).labels)


def test_data_without_a_test_split_holds_out_a_tenth_of_each_class():
    examples = numbered([100, 20, 1])
    train, test = train_and_test(load_dataset((examples.split.samples, examples.labels)))
    assert np.bincount(test.labels).tolist() == [10, 2]
    assert sorted([*train.rows, *test.rows]) == list(range(121))


def test_channel_statistics_survive_a_constant_channel():
    images = np.float32([[0, 0.3], [1, 0.3]]).reshape(2, 1, 1, 2)
    assert channel_statistics(Examples.of(Split(images, np.arange(2)))) == ((0.5, 0.3), (0.5, 1.0))


@given(st.integers(2, 60), st.integers(0, 9))
def test_an_epoch_shows_every_image_with_its_label_in_batches_of_one_size(batch_size, epoch):
    examples = numbered([20, 21])
    feed = Feed(examples, batch_size, Augmentation("none", (0,), 0), seed=0)
    pixels, labels = map(np.stack, zip(*feed.epoch(epoch), strict=True))
    rows = (pixels.ravel() * 255).round().astype(int)
    assert (len(pixels), set(rows)) == (feed.steps, set(range(41)))
    np.testing.assert_array_equal(labels.ravel(), examples.labels[rows])


def test_only_the_seed_and_the_epoch_decide_the_batches():
    def first_batch(seed, epoch):
        return next(Feed(numbered([20, 21]), 16, Augmentation("noise", (0,), 0.1), seed).epoch(epoch))[0].tobytes()

    assert first_batch(0, 1) == first_batch(0, 1)
    assert len({first_batch(0, 1), first_batch(1, 0), first_batch(0, 0)}) == 3
