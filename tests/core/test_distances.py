import json
import math
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist, squareform

import spanwise as sw
from examples.papers.guo_chen_li import example_distances
from tests import naive
from tests.samples import (
    POINT_METRICS,
    each_metric,
    each_scale,
    points,
    random_data,
    tolerance,
    with_and_without_moments,
)

EXPECTED = json.loads(Path(__file__).with_name("oils_distances.json").read_text())


@each_metric
@each_scale
@with_and_without_moments
def test_distances_equal_the_twin(spec, scale, moments):
    data = random_data(14, moments=moments, zero_widths=0.3 * (spec in POINT_METRICS))
    other = random_data(5, seed=1, moments=moments, zero_widths=0.3 * (spec in POINT_METRICS))
    spec = spec | {"scale": scale, "weights": [0.5, 0, 3]}
    objects, others = naive.objects_of(data), naive.objects_of(other)
    within, across = (naive.matrix(objects, each, **spec) for each in (objects, others))
    assert_allclose(squareform(sw.pdist(data, sw.Metric(**spec))), within, atol=tolerance(spec))
    assert_allclose(sw.cdist(data, other, sw.Metric(**spec)), across, atol=tolerance(spec))


@pytest.mark.parametrize("entry", EXPECTED)
def test_oils_match_the_reference_figures(oils, entry):
    assert_allclose(sw.pdist(oils, sw.Metric(**entry["metric"])), entry["condensed"], rtol=1e-9)


@pytest.mark.parametrize("count", [1, 2, 127, 128, 129, 257, 1500])
def test_l2_is_scipys_euclidean_across_block_edges(count):
    data = random_data(count)
    expected = pdist(data.bounds.reshape(count, -1))
    assert_allclose(sw.pdist(data, sw.Metric("l2")), expected, rtol=1e-14)
    assert_allclose(sw.cdist(data, data, sw.Metric("l2")), squareform(expected), rtol=1e-14)


@pytest.mark.parametrize(("pdf", "expected"), [("uniform", 0.5004255), ("normal", 0.4698486)])
def test_the_p_distance_papers_example(pdf, expected):
    data = sw.Intervals([[5], [1]], [[95], [19]])
    assert sw.pdist(data, sw.Metric("p_distance", pdf=pdf)) == pytest.approx([expected], abs=1e-7)


def test_the_mu_sigma_papers_example():
    assert example_distances("hausdorff") == [2, 2]
    assert example_distances("mu_sigma") == pytest.approx([2.1485421, 6.1485421], abs=1e-7)


@pytest.mark.parametrize("ratio", [0.001, 0.2, 0.7, 0.99])
def test_the_twins_normal_shape_is_the_integral(ratio):
    closed = naive.shared_area("normal", ratio, 1)
    assert closed == pytest.approx(naive.integrated_normal_area(ratio, 1), abs=1e-9)


def test_the_normal_shape_is_accurate_at_every_ratio_of_widths():
    ratios = np.r_[0, np.logspace(-300, -20, 50), np.logspace(-20, 0, 900), np.linspace(0, 1, 900)]
    narrow = sw.Intervals(np.zeros((len(ratios), 1)), ratios[:, None])
    metric = sw.Metric("p_distance", alpha=1, pdf="normal")
    spans = sw.cdist(sw.Intervals([[0]], [[1]]), narrow, metric)[0]
    expected = [1 - naive.shared_area("normal", ratio, 1) for ratio in ratios]
    assert_allclose(spans, expected, rtol=0, atol=1e-10)


@pytest.mark.parametrize(("count", "size"), [(1, 5), (2, 1), (300, 1), (300, 1000), (300, 10**6)])
def test_blocks_join_up_to_the_whole(count, size):
    data, other = random_data(count), random_data(130, seed=1)
    blocks = list(sw.distance_blocks(data, size=size))
    assert_array_equal(np.concatenate(blocks), sw.pdist(data))
    assert max(map(len, blocks)) <= size + count
    assert_array_equal(
        np.vstack([*sw.distance_blocks(data, other, size=size)]), sw.cdist(data, other)
    )


def test_the_default_is_range_scaled_mu_sigma(oils):
    assert_array_equal(sw.pdist(oils), sw.pdist(oils, sw.Metric("mu_sigma", scale="range")))


def test_named_features_are_matched_in_any_order():
    data = random_data(6, moments=True, features=3)
    parts = data.lower, data.upper, data.mean, data.std
    named = sw.Intervals(*parts, features="abc")
    shuffled = sw.Intervals(*(part[:, [2, 0, 1]] for part in parts), features="cab")
    metric = sw.Metric("mu_sigma", scale="bounds", weights=[1, 2, 3])
    assert_array_equal(sw.cdist(named, shuffled, metric), sw.cdist(named, named, metric))
    assert_array_equal(sw.cdist(named, data, metric), sw.cdist(named, named, metric))


def test_cross_distances_take_the_first_sets_scaling():
    metric = sw.Metric("l1", scale="range")
    assert sw.cdist(points(0, 10), points(100), metric).tolist() == [[20], [18]]


def test_moments_on_one_side_matter_only_to_mu_sigma():
    plain, rich = random_data(3), random_data(3, moments=True)
    assert sw.cdist(plain, rich, sw.Metric("hausdorff")).diagonal().tolist() == [0, 0, 0]
    with pytest.raises(sw.InputError, match=r"other\.mean: only one"):
        sw.cdist(plain, rich)


def test_saturation_names_only_the_narrow_feature():
    lower = np.random.default_rng(0).random((200, 2))
    data = sw.Intervals(lower, lower + np.array([1, 1e-4]), features=["wide", "narrow"])
    (warning,) = sw.metric_warnings(data, sw.Metric("p_distance"))
    assert "'narrow'" in warning
    assert "'wide'" not in warning
    for unaffected in ({"alpha": 1}, {"weights": [1, 0]}):
        assert sw.metric_warnings(data, sw.Metric("p_distance", **unaffected)) == []
    assert sw.metric_warnings(data) == []


def test_different_points_are_a_whole_position_apart():
    metric = sw.Metric("p_distance")
    assert sw.pdist(points(1, math.nextafter(1, 2), 1), metric).tolist() == [0.8, 0, 0.8]


@each_metric
def test_every_way_that_two_intervals_can_lie(spec):
    cells = [[[a, b]] for a in range(5) for b in range(a + (spec not in POINT_METRICS), 5)]
    expected = naive.matrix(cells, cells, **spec)
    distances = sw.pdist(sw.Intervals.from_pairs(cells), sw.Metric(**spec))
    assert (distances > 0).all()
    assert_allclose(squareform(distances), expected, atol=tolerance(spec))


@pytest.mark.parametrize("gamma", [0, 0.1, 0.5])
def test_ichino_yaguchi_takes_its_gamma(gamma):
    data = sw.Intervals.from_pairs([[[0, 4]], [[3, 9]], [[10, 11]]])
    expected = [8 - 8 * gamma, 11 - 5 * gamma, 8 - 7 * gamma]
    assert_allclose(sw.pdist(data, sw.Metric("ichino_yaguchi", gamma=gamma)), expected)


def test_gowda_diday_takes_a_range_of_0_as_1():
    assert sw.cdist(points(5), points(5, 8), sw.Metric("gowda_diday")).tolist() == [[0, 3]]


def test_mutual_names_the_cell_that_has_no_width():
    flat = sw.Intervals([[0, 0], [1, 2]], [[1, 1], [2, 2]], ids="ab", features="xy")
    with pytest.raises(sw.InputError, match=r"data.intervals\[1\]\[1\]: object 'b', feature 'y'"):
        sw.pdist(flat, sw.Metric("mutual"))
    with pytest.raises(sw.InputError, match=r"other.intervals\[1\]\[1\].*Use one of.*hausdorff"):
        sw.cdist(random_data(2, 2), flat, sw.Metric("mutual"))


@each_metric
def test_the_nearest_are_those_of_the_matrix_even_on_ties(spec, monkeypatch):
    lower = random_data(300, 2).lower.round()
    data, metric = sw.Intervals(lower, lower + 1 + (lower > 6)), sw.Metric(**spec, scale="range")
    for other in (None, random_data(299, 2, seed=1)):
        matrix = sw.cdist(data, other or data, metric)
        expected = np.array(naive.nearest(matrix.tolist(), 299, within=other is None))
        for count, worth_ordering in product((1, 7, 299), (0, 1000)):
            monkeypatch.setattr("spanwise.distances.neighbors.WORTH_ORDERING", worth_ordering)
            found = sw.nearest(data, count, metric, other=other)
            assert_array_equal(np.take_along_axis(matrix, found.indices, 1), found.distances)
            assert_array_equal(found.indices, expected[:, :count])


@each_metric
@pytest.mark.parametrize(("features", "groups"), [(1, 1), (4, 9)])
def test_skipping_far_blocks_loses_no_neighbour(spec, features, groups):
    data, metric = random_data(2100, features, groups=groups), sw.Metric(**spec)
    for other in (None, random_data(2001, features, groups=groups, seed=1)):
        matrix = sw.cdist(data, other or data, metric)
        if other is None:
            np.fill_diagonal(matrix, np.inf)
        expected = np.sort(np.partition(matrix, 3)[:, :4])
        assert_array_equal(sw.nearest(data, 4, metric, other=other).distances, expected)


def test_mu_sigma_l2_is_wasserstein_without_moments():
    data = random_data(20)
    assert_array_equal(sw.pdist(data, "mu_sigma_l2"), sw.pdist(data, "wasserstein"))


def with_a_wild_cell(count, factor):
    bounds = random_data(count).bounds.copy()
    bounds[3, 1, 1] = factor * np.ptp(bounds[:, 1])
    return sw.Intervals.from_pairs(bounds, features="abc", ids=[f"o{at}" for at in range(count)])


@pytest.mark.parametrize("count", [10, 1000])
def test_a_wild_cell_does_not_move_a_robust_scale(count):
    metric = sw.Metric("l2", scale="robust")
    near, far = (sw.kmeans(with_a_wild_cell(count, each), 2, metric) for each in (2, 1e30))
    assert_array_equal(near.model.scaling, far.model.scaling)
    assert sw.metric_warnings(with_a_wild_cell(count, 1e30), metric) == near.warnings == []
    assert "feature 'b' has taken a cluster: object 'o3'" in far.warnings[0]


@pytest.mark.parametrize("count", [10, 1000])
@pytest.mark.parametrize("method", [sw.hierarchical, sw.kmeans, sw.mixture, sw.spectral])
def test_a_wild_cell_that_sets_a_scale_is_named(count, method):
    data = with_a_wild_cell(count, 100)
    result = method(data, k=2)
    assert "feature 'b', and flattens it: object 'o3'" in result.warnings[-1]
    assert sw.assign(data, result.model).warnings == []
    assert sw.metric_warnings(with_a_wild_cell(count, 2)) == []
