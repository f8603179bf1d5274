import numpy as np
import pytest
from toy_models import images, network

import cutplane
from cutplane.probes.section import Slice


def test_a_slice_passes_through_its_three_images():
    x = images(3)[0]
    plane = Slice.through(x, np.random.default_rng(0))
    np.testing.assert_allclose(plane.centre + plane.anchors @ plane.basis, x.reshape(3, -1), atol=1e-6)


def test_a_section_holds_the_ensembles_class_at_every_point(store):
    (x, y), members = images(), [network(activation="softmax", seed=seed) for seed in (0, 1)]
    result = cutplane.section(model=members, dataset=(x, y), classes=[2, 0, 1], resolution=9)
    assert y[result["image_rows"]].tolist() == [2, 0, 1]
    stored = np.load(store.download_artifacts(result.run_id, "section.npz"))
    plane = Slice.through(x[result["image_rows"]], np.random.default_rng(0))
    points = [plane.centre + np.array([a, b]) @ plane.basis for b in stored["axis"] for a in stored["axis"]]
    expected = np.mean([member(np.reshape(points, (-1, 6, 6, 3))) for member in members], axis=0)
    np.testing.assert_array_equal(stored["classes"].ravel(), expected.argmax(axis=1))
    assert sum(entry["share"] for entry in result["shares"]) + result["undecided"] == pytest.approx(1)


def test_theory_finds_that_subspaces_meet_when_their_dimensions_fill_the_space(store):
    result = cutplane.theory(input_dim=30, target_dims=[5, 20], planes=400)
    assert [target["meets_at"] for target in result["targets"]] == [25, 10]
    assert max(target["largest_error"] for target in result["targets"]) < 0.03
    assert "approach.png" in [artifact.path for artifact in store.list_artifacts(result.run_id)]
