import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from cutplane.errors import InputError
from cutplane.geometry.planes import PlaneFamily


@given(st.integers(1, 300), st.data())
def test_a_basis_is_orthonormal_nested_and_as_sparse_as_asked(size, data):
    nonzeros = data.draw(st.integers(1, size))
    family = PlaneFamily.create(size, nonzeros)
    plane = family.draw(np.random.default_rng(size))
    basis = family.basis(plane, family.max_dim)
    np.testing.assert_allclose(basis @ basis.T, np.eye(family.max_dim), atol=1e-5)
    assert set((basis != 0).sum(axis=1)) == {nonzeros}
    dim = data.draw(st.integers(1, family.max_dim))
    np.testing.assert_allclose(family.basis(plane, dim), basis[:dim], atol=1e-6)


@pytest.mark.parametrize("size", [40, 784])
@pytest.mark.parametrize("direction", ["one pixel", "brightness"])
def test_the_share_of_a_direction_in_a_plane_follows_the_beta_law(size, direction):
    normal = np.eye(size)[0] if direction == "one pixel" else np.full(size, size**-0.5)
    family, rng = PlaneFamily.create(size), np.random.default_rng(0)
    shares = np.cumsum([(family.basis(family.draw(rng), 30) @ normal) ** 2 for _ in range(1000)], axis=1)
    for dim in (1, 5, 30):
        assert stats.kstest(shares[:, dim - 1], stats.beta(dim / 2, (size - dim) / 2).cdf).pvalue > 0.002


@pytest.mark.parametrize(("size", "nonzeros", "message"), [(10, 11, "only 10 values"), (10_007, None, "rounder")])
def test_impossible_bases_are_refused(size, nonzeros, message):
    with pytest.raises(InputError, match=message):
        PlaneFamily.create(size, nonzeros)


def test_three_factors_give_an_orthonormal_basis_as_sparse_as_asked():
    family = PlaneFamily.create(70_000, 34_000)
    basis = family.basis(family.draw(np.random.default_rng(0)), 40)
    assert (family.sheets > 1, set((basis != 0).sum(axis=1))) == (True, {34_000})
    np.testing.assert_allclose(basis @ basis.T, np.eye(40), atol=1e-5)


def test_planes_of_imagenets_size_follow_the_beta_law():
    size, rng = 224 * 224 * 3, np.random.default_rng(0)
    family, shares = PlaneFamily.create(size), []
    normals = np.stack([np.arange(size) == 0, np.ones(size), np.arange(size) % 3 == 0], axis=1).astype(np.float32)
    for _ in range(150):
        shares.append((family.basis(family.draw(rng), 4) @ (normals / np.linalg.norm(normals, axis=0))) ** 2)
    for share in np.sum(shares, axis=1).T:
        assert stats.kstest(share, stats.beta(2, (size - 4) / 2).cdf).pvalue > 0.002
