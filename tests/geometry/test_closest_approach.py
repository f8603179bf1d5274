import numpy as np
import pytest

from cutplane.geometry.theory import closest_approach, expected_distance, simulate_distances


def test_closest_approach_is_the_least_squares_residual():
    rng = np.random.default_rng(0)
    start, basis = rng.normal(size=12), rng.normal(size=(8, 12))
    for dim, distance in enumerate(closest_approach(start, basis)[1:], 1):
        assert distance**2 == pytest.approx(np.linalg.lstsq(basis[:dim].T, start)[1][0])


@pytest.mark.parametrize("codimension", [1, 10, 30])
def test_a_plane_meets_an_affine_target_from_its_codimension_on(codimension):
    size, rng = 40, np.random.default_rng(0)
    distances = np.array([simulate_distances(size, [size - codimension], rng)[0] for _ in range(2000)])
    assert (distances[:, :codimension] > 0).all()
    assert (distances[:, codimension:] == 0).all()
    formula = expected_distance(size, size - codimension, np.arange(size + 1))
    np.testing.assert_allclose(np.sqrt((distances**2).mean(axis=0)), formula, rtol=0.06)
