"""Interval PCA, and `hull_hausdorff`, which measures on its first two components."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import PCA

import spanwise as sw
from tests import naive
from tests.samples import each_scale, random_data, transformed

each_variant = pytest.mark.parametrize("method", ["centers", "vertices"])


@each_variant
@each_scale
def test_pca_equals_a_twin_that_lists_all_corners(method, scale):
    data = random_data(20, 5, groups=3, zero_widths=0.2)
    scaling = naive.Distance(naive.objects_of(data), "l2", scale=scale).divisors
    intervals, loadings, explained = naive.pca(data.bounds / np.c_[scaling], 3, method)
    found = sw.pca(data, 3, method=method, scale=scale)
    assert_allclose(found.data.bounds, intervals, atol=1e-10)
    assert_allclose(found.loadings, loadings, atol=1e-10)
    assert_allclose(found.explained, explained)
    assert_allclose(found.scaling, scaling)
    assert_allclose(found.center, data.bounds.mean(axis=(0, 2)))


@pytest.mark.parametrize(("count", "features"), [(40_000, 4), (30, 450)])
def test_pca_by_centres_equals_scikit_learn_on_tall_and_wide_data(count, features):
    data = random_data(count, features, groups=4)
    found, peer = sw.pca(data, 3), PCA(3, svd_solver="full")
    expected = peer.fit_transform(data.bounds.mean(axis=2))
    assert_allclose(found.data.bounds.mean(axis=2), expected, atol=1e-8)
    assert_allclose(found.explained, peer.explained_variance_ratio_)


def test_wide_data_by_vertices_add_the_squared_radii_to_the_diagonal():
    data = random_data(3, 450)
    covariance = np.cov(data.bounds.mean(axis=2).T, bias=True)
    covariance += np.diag(((data.upper - data.lower) ** 2 / 4).mean(axis=0))
    expected = np.linalg.eigvalsh(covariance)[:-6:-1] / covariance.trace()
    assert_allclose(sw.pca(data, 5, method="vertices").explained, expected)
    assert_allclose(sw.pca(data, 5).explained[2:], 0, atol=1e-12)


@each_variant
@pytest.mark.parametrize(("factor", "shift"), [(1e-300, 0), (1e90, 0), (1, 2.0**40)])
def test_pca_keeps_its_digits_at_any_magnitude(method, factor, shift):
    data = sw.Intervals.from_pairs((random_data(30, 4, groups=2).bounds * 64).round() / 64)
    found, expected = (
        sw.pca(each, method=method) for each in (transformed(data, factor, shift), data)
    )
    assert_allclose(found.data.bounds / factor, expected.data.bounds, atol=1e-10)


def test_the_components_are_data_with_the_objects_names(oils):
    found = sw.pca(oils, scale="centers")
    assert (found.data.ids, found.data.features) == (oils.ids, ("PC1", "PC2"))
    assert len(sw.hierarchical(found.data, k=2).clusters) == 2
    assert list(found.to_frame()) == ["PC1_min", "PC1_max", "PC2_min", "PC2_max"]
    assert_array_equal(sw.Intervals.from_frame(found.to_frame()).bounds, found.data.bounds)
    assert sw.pca(oils, 3).plot().axes[0].get_xlabel() == "PC1"
    assert not found.warnings


def test_pca_warns_of_a_feature_whose_unit_decides_and_of_no_variance():
    data = random_data(30, features=3)
    data = sw.Intervals.from_pairs(data.bounds * [[1], [1000], [1]], features=list("abc"))
    assert 'Feature "b" has 100%' in sw.pca(data).warnings[0].replace("'", '"')
    same_centres = sw.Intervals([[-1, -2], [-3, -1]], [[1, 2], [3, 1]])
    assert "Use method vertices" in sw.pca(same_centres).warnings[0]


def test_pca_refuses_more_components_than_features(oils):
    with pytest.raises(sw.InputError, match=r"components: .* 4 or fewer"):
        sw.pca(oils, 5)


@pytest.mark.parametrize("features", [2, 3, 7])
@pytest.mark.parametrize("spread", [5, 0.01])
def test_hull_hausdorff_is_within_a_hundredth_of_the_distance_between_polygons(features, spread):
    """With a small spread the shadows are nested and alike, where an even fan would fail."""
    random = np.random.default_rng(features)
    centres = spread * random.normal(size=(9, features)) * np.arange(1, features + 1)
    radii = 10 + random.gamma(2, size=(9, features))
    data = sw.Intervals(centres - radii, centres + radii)
    plane = naive.pca(data.bounds, 2, "centers")[1]
    shadows = [naive.corners(box) @ plane.T for box in data.bounds]
    exact = [naive.polygon_hausdorff(*pair) for pair in itertools.combinations(shadows, 2)]
    shares = sw.pdist(data, "hull_hausdorff") / exact
    assert 0.99 <= shares.min() <= shares.max() <= 1 + 1e-9


def test_hull_hausdorff_of_one_feature_is_hausdorff():
    data = random_data(20, 1)
    assert_allclose(sw.pdist(data, "hull_hausdorff"), sw.pdist(data, "hausdorff"))


def test_hull_hausdorff_warns_where_its_plane_shows_little_or_is_arbitrary():
    assert "of the variance" in sw.metric_warnings(random_data(200, 12), "hull_hausdorff")[0]
    assert "do not settle" in sw.metric_warnings(random_data(2, 3), "hull_hausdorff")[0]
    assert not sw.metric_warnings(random_data(200, 12, groups=3), "hull_hausdorff")
