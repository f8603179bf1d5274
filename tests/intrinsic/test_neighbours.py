import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from cutplane.errors import InputError
from cutplane.geometry.neighbours import mutual, search, tiling
from cutplane.geometry.neighbours.search import Search
from cutplane.geometry.points import distinct_points
from cutplane.training.data.loading import load_dataset


def all_distances(points, anchors):
    stored = points.stored(slice(None)).astype(np.float64)
    distances = cdist(stored[anchors], stored) * points.scale
    distances[np.arange(len(anchors)), anchors] = np.inf
    return distances


def assert_exact(values, k=10, anchors=None, engine=None):
    points = distinct_points(values)
    anchors = np.arange(len(points)) if anchors is None else anchors
    truth = all_distances(points, anchors)
    distances, indices = (engine or Search()).nearest(points, anchors, k)
    np.testing.assert_allclose(distances, np.sort(truth, axis=1)[:, :k], rtol=1e-4)
    np.testing.assert_allclose(distances, np.take_along_axis(truth, indices, 1), rtol=1e-4)
    assert (np.diff(np.sort(indices, axis=1), axis=1) > 0).all()


def awkward_data(kind, rows, columns, rng):
    noise = rng.standard_normal((rows, columns))
    if kind == "flat":
        return noise[:, :2] @ rng.standard_normal((min(2, columns), columns))
    if kind == "tight clusters":
        return 1e-7 * noise + rng.standard_normal((4, columns))[rng.integers(4, size=rows)]
    if kind == "all scales":
        return noise * 10.0 ** rng.uniform(-8, 8, (rows, 1))
    if kind == "one far row":
        noise[rows // 2 + 1] *= 1e10
        return noise
    if kind == "twins":
        return np.concatenate([noise, np.nextafter(noise, np.inf)])
    if kind == "ties":
        return rng.integers(2, size=(rows, columns + 8)).astype(bool)
    return noise.astype(kind) if kind.startswith("float") else (20 * noise + 100).clip(0, 255).astype(kind)


KINDS = ["flat", "tight clusters", "all scales", "one far row", "twins", "ties", "float16", "float32", "uint8", "int64"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("columns", [3, 12, 150])
def test_neighbours_are_exact(kind, columns):
    assert_exact(awkward_data(kind, 1300, columns, np.random.default_rng(0)))


@given(st.sampled_from(KINDS), st.integers(40, 400), st.integers(2, 60), st.integers(1, 20), st.integers(0, 99))
def test_any_shape_is_exact(kind, rows, columns, k, seed):
    assert_exact(awkward_data(kind, rows, columns, np.random.default_rng(seed)), k)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("k", [10, 200])
def test_the_mutual_search_is_exact(kind, k, monkeypatch):
    monkeypatch.setattr(tiling.Tiling, "screens_poorly", lambda *_: True)
    monkeypatch.setattr(mutual, "BLOCK_ROWS", 90)
    monkeypatch.setattr(mutual, "STRIP_COLUMNS", 32)
    values = awkward_data(kind, 501, 70, np.random.default_rng(0))
    assert_exact(np.concatenate([values[:3], values]), k)


@pytest.mark.parametrize(("kind", "is_mutual"), [("float32", True), ("flat", False), ("twins", False)])
def test_the_mutual_search_takes_over_where_it_gains(kind, is_mutual):
    points = distinct_points(awkward_data(kind, 3000, 100, np.random.default_rng(0)))
    assert tiling.Tiling(points, np.arange(len(points)), search.ShadowScreen).screens_poorly(11) == is_mutual


def test_anchors_search_every_panel(monkeypatch):
    monkeypatch.setattr(tiling, "PANEL_ROWS", 333)
    values = np.random.default_rng(1).standard_normal((1005, 30))
    assert_exact(values, k=12, anchors=np.arange(3, 1005, 7))


def test_every_other_point_can_be_a_neighbour():
    assert_exact(np.random.default_rng(2).standard_normal((21, 30)), k=20)


@pytest.mark.parametrize("columns", [3, 40])
def test_counts_within_a_radius_are_exact(columns):
    points = distinct_points(np.random.default_rng(3).standard_normal((1500, columns)))
    anchors = np.arange(0, 1500, 3)
    truth = all_distances(points, anchors)
    radius = np.quantile(truth, 0.02) * (1 + 1e-9)
    np.testing.assert_array_equal(Search().count_within(points, anchors, radius), (truth < radius).sum(axis=1))


def test_repeats_are_removed_and_the_first_is_kept():
    values = np.array([[0.0, 1], [2, 3], [-0.0, 1], [2, 3], [3, 2]])
    assert distinct_points(values).rows.tolist() == [0, 1, 4]


def test_a_fill_value_is_refused_by_row():
    values = np.random.default_rng(5).standard_normal((500, 10)).astype(np.float32)
    values[123, 4] = 9.97e36
    with pytest.raises(InputError, match="Row 123 "):
        distinct_points(values)


def test_a_cluster_too_small_for_float32_is_exact():
    values = np.random.default_rng(6).standard_normal((1500, 10))
    values[:500] *= 1e-25
    assert_exact(values)


def test_a_memory_map_is_never_copied_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(tiling, "PANEL_ROWS", 20_000)
    monkeypatch.setattr("cutplane.geometry.parallel.MAX_THREADS", 2)
    np.save(tmp_path / "x.npy", np.random.default_rng(4).random((100_000, 400), np.float32))
    values = np.load(tmp_path / "x.npy", mmap_mode="r")
    tracemalloc.start()
    points = distinct_points(values)
    Search().nearest(points, points.sample(100, seed=0), 5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < values.nbytes / 3


@pytest.mark.parametrize("kind", ["float32", "uint8", "tight clusters", "twins"])
def test_the_device_screen_is_exact(kind, monkeypatch):
    from cutplane.probes.device_screen import DeviceScreen

    monkeypatch.setattr(tiling, "PANEL_ROWS", 350)
    values = awkward_data(kind, 700, 40, np.random.default_rng(0))
    assert_exact(values, engine=Search(DeviceScreen))
    points, anchors = distinct_points(values), np.arange(50)
    truth = all_distances(points, anchors)
    radius = np.quantile(truth, 0.4) * (1 + 1e-9)
    np.testing.assert_array_equal(Search(DeviceScreen).count_within(points, anchors, radius), (truth < radius).sum(1))


def test_images_are_exact_under_the_widest_sketch(monkeypatch):
    monkeypatch.setattr("cutplane.geometry.neighbours.sketch.QUERIES_A_DIRECTION", 1)
    assert_exact(load_dataset().train.samples, k=20, anchors=np.arange(0, 5000, 17))
