import pytest

from cutplane.errors import InputError
from cutplane.geometry.targets import parse_targets, sample_classes

NAMES = ("cat", "Dog", "C++", "0")


def classes(*texts):
    return [target.classes for target in parse_targets(texts, NAMES)]


def test_targets_are_given_by_index_or_name():
    assert classes("0", "dog", "C++", "dog+cat", "all") == [(0,), (1,), (2,), (0, 1), (0, 1, 2, 3)]


def test_a_target_given_twice_is_measured_once():
    assert classes("each", "cat", "1+0", "0+1") == [(0,), (1,), (2,), (3,), (0, 1)]


@pytest.mark.parametrize(
    ("text", "message"), [("4", "'4'.*0 to 3"), ("bird", "'bird'.*cat, Dog"), ("cat+0", "twice"), ("-1", "'-1'")]
)
def test_a_bad_target_is_named_with_the_choices(text, message):
    with pytest.raises(InputError, match=message):
        classes(text)


def test_only_many_classes_are_sampled_and_samples_nest():
    assert sample_classes(100, None, 0) == list(range(100))
    ten = sample_classes(1000, None, 0)
    assert len(ten) == 10
    assert set(ten) < set(sample_classes(1000, 30, 0))
    assert ten != sample_classes(1000, None, 1)
    assert sample_classes(1000, 5000, 0) == list(range(1000))
