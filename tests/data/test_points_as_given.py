import numpy as np
import pytest
from base_case import BASE, cloud_of, values_of

from cutplane.errors import InputError
from cutplane.geometry.manifolds import manifold


@pytest.fixture(scope="module")
def clean():
    return values_of(BASE, estimators="all")


def test_the_base_case(clean):
    assert clean["mle"] == pytest.approx(4.8, abs=0.25)
    assert all(3.5 < value < 6.5 for value in clean.values())


@pytest.mark.parametrize("repeats", [1, 30, 300])
def test_repeated_rows_are_removed_and_counted(clean, repeats):
    values = np.concatenate([BASE, BASE[:repeats]])
    assert cloud_of(values).duplicates == repeats
    assert values_of(values, estimators="all") == pytest.approx(clean, rel=1e-3)


def test_rows_that_differ_in_the_last_bit(clean):
    twin = BASE[:1].copy()
    twin[0, 0] = np.nextafter(twin[0, 0], np.inf)
    values = np.concatenate([BASE, twin])
    assert cloud_of(values).duplicates == 0
    assert values_of(values, estimators="all") == pytest.approx(clean, rel=0.1)


SAME_GEOMETRY = {
    "offset": lambda x: x + 1e8,
    "tiny": lambda x: x * 1e-20,
    "tiny float32": lambda x: (x * 1e-30).astype(np.float32),
    "huge": lambda x: x * 1e200,
    "rotated": lambda x: x @ np.linalg.qr(np.random.default_rng(1).standard_normal((40, 40)))[0],
    "padded": lambda x: np.pad(x, ((0, 0), (0, 500))),
    "a huge constant column": lambda x: np.column_stack([x, np.full(len(x), 2.0**70)]),
    "big-endian": lambda x: x.astype(">f4"),
    "by columns": np.asfortranarray,
    "int64": lambda x: (x * 1e9).astype(np.int64),
}


@pytest.mark.parametrize("change", SAME_GEOMETRY)
def test_the_same_geometry_gives_the_same_estimates(clean, change):
    assert values_of(SAME_GEOMETRY[change](BASE), estimators="all") == pytest.approx(clean, rel=2e-3)


def test_bytes_do_not_wrap_round(clean):
    values = ((BASE - BASE.min()) / np.ptp(BASE) * 255).round().astype(np.uint8)
    assert values_of(values, estimators="all") == pytest.approx(clean, rel=0.05)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_the_first_bad_row_is_named(bad):
    values = BASE.copy()
    values[[17, 200], 3] = bad
    with pytest.raises(InputError, match="Row 17 "):
        cloud_of(values)
    with pytest.raises(InputError, match="Row 17 "):
        cloud_of(values, samples=295)


@pytest.mark.parametrize("values", [BASE[:20], np.tile(BASE[:5], (60, 1)), np.zeros((300, 4))])
def test_too_few_distinct_rows(values):
    with pytest.raises(InputError, match="at least 21 distinct rows"):
        cloud_of(values)


@pytest.mark.parametrize("name", ["x.npy", "x.npz", "x.csv", "x.parquet", "saved.npy"])
def test_an_empty_file_is_told_the_number_needed(tmp_path, name):
    (tmp_path / name).touch()
    np.save(tmp_path / "saved.npy", np.zeros((0, 40)))
    with pytest.raises(InputError, match="at least 21 distinct rows"):
        cloud_of(tmp_path / name)


def test_few_points_of_high_dimension():
    values = values_of(manifold("ball-50").sample(256), estimators="all")
    assert {value for value in values.values() if not isinstance(value, float)} <= {"above_range", "fit_failed"}
    assert all(15 < value < 60 for value in values.values() if isinstance(value, float))
