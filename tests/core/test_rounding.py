"""Inputs on which floating point leads other tools astray."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import spanwise as sw
from tests.samples import (
    each_kmeans_metric,
    each_linkage,
    each_metric,
    each_point_metric,
    each_scale,
    points,
    random_data,
    transformed,
    with_and_without_moments,
)


@each_metric
@each_scale
def test_copies_are_exactly_0_apart(spec, scale):
    data = sw.Intervals.from_pairs([[[0.1, 49.1]]] * 3000 + [[[0.3, 7.7]]])
    distances = sw.cdist(data, data, sw.Metric(**spec, scale=scale))
    assert not distances[:-1, :-1].any()
    assert distances[-1, :-1].all()


@each_point_metric
@each_scale
@pytest.mark.parametrize("cell", [(5, 5), (0, 0), (0.1, 49.1), (1e100, 1e100)])
def test_a_constant_feature_adds_nothing(spec, scale, cell):
    data = random_data(7, features=1)
    padded = sw.Intervals.from_pairs([[*row, cell] for row in data.bounds])
    metric = sw.Metric(**spec, scale=scale)
    assert_allclose(sw.pdist(padded, metric), sw.pdist(data, metric), rtol=1e-14)


@pytest.mark.parametrize("shift", [0, 1000, -1e6])
def test_centres_that_differ_by_rounding_stay_unscaled(shift):
    data = sw.Intervals.from_pairs(np.array([[[0.1, 0.7]], [[0.3, 0.5]], [[0.2, 0.6]]]) + shift)
    scaled = sw.pdist(data, sw.Metric("l2", scale="centers"))
    assert_array_equal(scaled, sw.pdist(data, sw.Metric("l2")))


@each_scale
def test_a_feature_that_differs_by_rounding_stays_unscaled(scale):
    assert sw.pdist(points(0.3, 0.1 + 0.2), sw.Metric("l1", scale=scale))[0] < 1e-15


@pytest.mark.parametrize("outlier", [[], [0.1]])
def test_timestamps_keep_their_precision(outlier):
    data = points(1700000000, 1700000001, *outlier)
    assert sw.pdist(data, sw.Metric("l2"))[0] == pytest.approx(math.sqrt(2), rel=1e-15)
    scaled = sw.pdist(data, sw.Metric("hausdorff", scale="range"))[0]
    assert scaled == pytest.approx(1 / np.ptp(data.bounds), rel=1e-14, abs=0)


def test_a_small_std_far_from_the_origin_keeps_its_precision():
    data = sw.Intervals([[0], [0]], [[2e9], [2e9]], [[1.7e9], [1.7e9]], [[1e-3], [2e-3]])
    assert sw.pdist(data, sw.Metric("mu_sigma"))[0] == pytest.approx(3**0.5 * 1e-3, rel=1e-14)


@each_metric
@each_scale
@pytest.mark.parametrize("factor", [2.0**-1000, 2.0**320])
def test_extreme_magnitudes_neither_vanish_nor_overflow(spec, scale, factor):
    data, metric = random_data(9), sw.Metric(**spec, scale=scale)
    unit = factor if scale == "none" and metric.definition.has_units else 1
    assert_allclose(
        sw.pdist(transformed(data, factor), metric) / unit, sw.pdist(data, metric), rtol=1e-14
    )


def test_a_tiny_difference_counts_beside_a_huge_one():
    assert sw.pdist(points(0, 1e-100, 1e100), sw.Metric("hausdorff"))[0] == pytest.approx(
        1e-100, rel=1e-14, abs=0
    )


@pytest.mark.parametrize(("pdf", "span"), [("uniform", 0.8), ("normal", 0.6471153)])
def test_subnormal_widths_have_a_ratio(pdf, span):
    data = sw.Intervals([[0], [0], [0]], [[5e-324], [25e-324], [1e100]])
    assert sw.pdist(data, sw.Metric("p_distance", alpha=1, pdf=pdf)) == pytest.approx([span, 1, 1])


def test_distances_beyond_floats_are_refused():
    with pytest.raises(sw.InputError, match="too large to represent"):
        sw.cdist(points(0, 1e-300), points(1e100))
    bounds = [[0], [1e-100]]
    with pytest.raises(sw.InputError, match="too large to represent"):
        sw.kmeans(sw.Intervals(bounds, bounds, bounds, [[0], [1e100]]), 1)
    with pytest.raises(sw.InputError, match="too large to represent"):
        sw.cdist(points(0, 1e-300), points(1e100), sw.Metric("gowda_diday"))
    with pytest.raises(sw.InputError, match="too large to represent"):
        sw.pdist(sw.Intervals([[0], [0]], [[1e-300], [1e100]]), sw.Metric("mutual"))


@each_point_metric
@each_linkage
def test_the_largest_numbers_and_weights_give_a_finite_tree(spec, linkage):
    data = points(-1e100, 1e100, 0, 1)
    tree = sw.hierarchical(data, sw.Metric(**spec, weights=[1e50]), linkage, k=2)
    assert np.isfinite(tree.merges).all()
    assert np.isfinite([cluster.prototype for cluster in tree.clusters]).all()
    assert math.isfinite(tree.quality.silhouette)


@each_kmeans_metric
@each_scale
@with_and_without_moments
@pytest.mark.parametrize(("factor", "shift"), [(1, 1e8), (2.0**-30, 0), (2.0**-900, 0)])
def test_kmeans_ignores_origin_and_units(spec, scale, moments, factor, shift):
    data, metric = random_data(150, moments=moments, groups=3), sw.Metric(**spec, scale=scale)
    moved = sw.kmeans(transformed(data, factor, shift), 5, metric)
    assert_array_equal(moved.labels, sw.kmeans(data, 5, metric).labels)


@each_kmeans_metric
def test_kmeans_breaks_ties_alike_at_any_origin(spec):
    lower = np.random.default_rng(0).integers(0, 5, (80, 2))
    data, metric = sw.Intervals(lower, lower + 1), sw.Metric(**spec)
    moved = sw.kmeans(transformed(data, shift=1e8), 6, metric)
    assert_array_equal(moved.labels, sw.kmeans(data, 6, metric).labels)


@each_kmeans_metric
@pytest.mark.parametrize("prototype", ["optimal", "pooled"])
def test_copies_are_their_own_prototype(spec, prototype):
    cells = [[[0.1, 49.1]], [[0.7, 0.9]]]
    data = sw.Intervals.from_pairs(cells * 1500)
    result = sw.kmeans(data, 2, sw.Metric(**spec), prototype=prototype)
    assert [cluster.prototype.tolist() for cluster in result.clusters] == cells
    assert result.criterion == 0


@each_metric
def test_only_a_metric_that_obeys_the_triangle_inequality_says_so(spec):
    data, metric = random_data(60, 1, moments=True), sw.Metric(**spec)
    matrix = sw.cdist(data, data, metric)
    detours = (matrix[:, :, None] + matrix).min(axis=1)
    assert (detours >= matrix * (1 - 1e-12)).all() == metric.definition.obeys_triangle


@pytest.mark.parametrize("size", [1e-136, 1e-137])
def test_skipping_work_changes_nothing_where_squares_underflow(size, monkeypatch):
    values, metric = np.random.default_rng(0).random((2100, 2)) * size, sw.Metric("l2")
    values[5] = 1e99
    data = sw.Intervals(values, values)
    matrix = sw.cdist(data, data, metric) + np.diag(np.full(2100, np.inf))
    assert_array_equal(sw.nearest(data, 5, metric).indices, matrix.argsort(kind="stable")[:, :5])
    pruned = sw.kmeans(data, 8, metric, init=range(8))
    monkeypatch.setattr("spanwise.clustering.kmeans.lloyd._WORTH_BOUNDS", len(data))
    assert_array_equal(pruned.labels, sw.kmeans(data, 8, metric, init=range(8)).labels)
