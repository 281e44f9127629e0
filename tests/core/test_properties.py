"""What must hold for every metric, on any data."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal

import spanwise as sw
from spanwise.methods import CLUSTERING_METHODS
from tests.samples import (
    LINKAGES,
    POINT_METRICS,
    SCALES,
    each_kmeans_metric,
    each_metric,
    transformed,
)

ANY_NUMBER = st.floats(-1e100, 1e100)
EIGHTHS = st.integers(-80, 80).map(lambda count: count / 8)
scales = st.sampled_from(SCALES)


@st.composite
def data_sets(draw, numbers):
    shape = draw(st.integers(1, 9)), draw(st.integers(1, 3)), 3
    lower, mean, upper = np.sort(draw(arrays(float, shape, elements=numbers))).transpose(2, 0, 1)
    return sw.Intervals(lower, upper, *[mean, (mean - lower) / 2] * draw(st.booleans()))


def widened(spec, data):
    """Data that the metric takes: `mutual` needs widths, and none that vanishes beside the rest."""
    if spec in POINT_METRICS:
        return data
    return sw.Intervals(data.lower / 4, data.upper / 4 + np.ceil(np.abs(data.bounds).max() / 4 + 1))


@each_metric
@given(data_sets(ANY_NUMBER), scales)
def test_distances_are_finite_symmetric_and_0_on_equals(spec, data, scale):
    data = widened(spec, data)
    matrix = sw.cdist(data, transformed(data), sw.Metric(**spec, scale=scale))
    assert np.isfinite(matrix).all()
    assert (matrix >= 0).all()
    assert_array_equal(matrix, matrix.T)
    assert not matrix.diagonal().any()


@each_metric
@given(data_sets(EIGHTHS), scales, st.data())
def test_permuting_objects_permutes_distances(spec, data, scale, more):
    data = widened(spec, data)
    order = more.draw(st.permutations(range(len(data))))
    metric, shuffled = sw.Metric(**spec, scale=scale), transformed(data, order=order)
    expected = sw.cdist(data, data, metric)[np.ix_(order, order)]
    assert_allclose(sw.cdist(shuffled, shuffled, metric), expected, rtol=1e-12)


@each_metric
@given(data_sets(EIGHTHS), scales, st.integers(-(10**9), 10**9))
def test_the_origin_does_not_matter(spec, data, scale, shift):
    data = widened(spec, data)
    metric = sw.Metric(**spec, scale=scale)
    assert_array_equal(sw.pdist(transformed(data, shift=shift), metric), sw.pdist(data, metric))


@each_metric
@given(data_sets(EIGHTHS), st.floats(1e-6, 1e6))
def test_units_multiply_distances_unless_scaled(spec, data, factor):
    data = widened(spec, data)
    for scale in ("none", "range"):
        metric = sw.Metric(**spec, scale=scale)
        unit = factor if scale == "none" and metric.definition.has_units else 1
        converted = sw.pdist(transformed(data, factor), metric) / unit
        assert_allclose(converted, sw.pdist(data, metric), atol=1e-10)


@each_metric
@given(data_sets(ANY_NUMBER | EIGHTHS), scales, st.sampled_from(LINKAGES), st.integers(1, 9))
def test_a_cut_gives_exactly_k_sound_clusters(spec, data, scale, linkage, k):
    data = widened(spec, data)
    k = min(k, len(data))
    tree = sw.hierarchical(data, sw.Metric(**spec, scale=scale), linkage, k=k)
    assert list(dict.fromkeys(tree.labels)) == list(range(k))
    assert (np.diff(tree.merges[:, 2]) >= 0).all()
    assert tree.quality.silhouette is None or -1 <= tree.quality.silhouette <= 1
    for cluster in tree.clusters:
        assert (cluster.prototype[:, 0] <= cluster.prototype[:, 1]).all()


@each_kmeans_metric
@given(data_sets(EIGHTHS), scales, st.sampled_from(["optimal", "pooled"]), st.integers(1, 9))
def test_kmeans_fills_k_clusters_with_their_nearest_objects(spec, data, scale, prototype, k):
    metric = sw.Metric(**spec, scale=scale)
    k = min(k, len(np.unique(sw.cdist(data, data, metric) == 0, axis=0)))
    result = sw.kmeans(data, k, metric, prototype=prototype, n_init=2)
    assert list(dict.fromkeys(result.labels)) == list(range(k))
    _, pairs, _, mean, std = zip(*result.clusters, strict=True)
    prototypes = sw.Intervals.from_pairs(pairs, *[mean, std] * metric.reads_moments(data))
    distances = sw.cdist(data, prototypes, metric)
    own = distances[np.arange(len(data)), result.labels]
    assert_allclose(own, distances.min(axis=1), atol=1e-9)
    assert_allclose(result.criterion, np.sum(own**metric.order), atol=1e-9)


@each_metric
@given(
    data_sets(ANY_NUMBER | EIGHTHS) | data_sets(st.integers(10**9, 10**9 + 3)),
    scales,
    st.sampled_from([None, "global", "per_cluster"]),
    st.integers(1, 5),
    st.data(),
)
def test_a_kmeans_model_gives_its_objects_their_labels(spec, data, scale, adaptive, k, more):
    data, metric = widened(spec, data), sw.Metric(**spec, scale=scale)
    adaptive = None if metric.definition.on_shadows else adaptive
    rules = [{}, {"prototype": "medoid"}]
    rules += [{"prototype": "pooled"}] * (metric.centre is not None)
    rules += [{"fuzziness": 1.5}] * (metric.name in ("l2", "wasserstein", "mu_sigma_l2"))
    k = min(k, len(np.unique(sw.cdist(data, data, metric) == 0, axis=0)))
    rule = more.draw(st.sampled_from(rules))
    result = sw.kmeans(data, k, metric, adaptive=adaptive, n_init=2, **rule)
    model = sw.Model.from_dict(json.loads(json.dumps(result.model.to_dict(), allow_nan=False)))
    assert_array_equal(sw.assign(data, model).labels, result.labels)
    assert sw.assign(transformed(data, order=[-1]), model).labels == result.labels[-1]
    assert all(np.isfinite(index) for index in result.quality if index is not None)


def check_partition(data, result, k):
    """Its labels are in order, its reply is JSON, and its model gives those labels again."""
    assert list(dict.fromkeys(result.labels)) == list(range(result.labels.max() + 1))
    assert len(result.clusters) == len(result.model.prototypes) == k
    assert all(np.isfinite(index) for index in result.quality if index is not None)
    model = sw.Model.from_dict(json.loads(json.dumps(result.model.to_dict(), allow_nan=False)))
    found = sw.assign(data, model)
    own, explanation = (found.labels == result.labels).mean(), result.explanation
    assert (abs(explanation.silhouettes) <= 1).all()
    assert ((explanation.separation >= 0) & (explanation.separation <= 1)).all()
    assert len(explanation.sentences) == len(explanation.typical) == k
    if own == 1:
        assert_allclose(
            explanation.distances, found.distances, rtol=1e-6, atol=1e-6 * found.distances.max()
        )
    assert own == (1 if model.agreement is None else model.agreement)


def possible_k(data, metric, k):
    return min(k, len(np.unique(sw.cdist(data, data, metric) == 0, axis=0)))


@pytest.mark.parametrize("covariance", ["diagonal", "by_feature", "tied", "full"])
@given(data_sets(ANY_NUMBER | EIGHTHS), st.sampled_from([0, 1]), st.integers(1, 5))
def test_a_mixture_is_sound_on_any_data(covariance, data, shrinkage, k):
    k = possible_k(data, "mu_sigma", k)
    result = sw.mixture(data, k, covariance=covariance, shrinkage=shrinkage)
    check_partition(data, result, k)
    assert np.isfinite(result.bic)
    assert_allclose(result.memberships.sum(axis=1), 1)


@pytest.mark.parametrize("name", ["l2", "wasserstein", "mu_sigma_l2"])
@pytest.mark.parametrize(
    "options",
    [
        {"adaptive": "quadratic_global"},
        {"adaptive": "quadratic_per_cluster"},
        {"adaptive": "quadratic_per_cluster", "fuzziness": 1.5, "max_iter": 20},
        {"kernel": "gaussian"},
    ],
    ids=str,
)
@given(data_sets(ANY_NUMBER | EIGHTHS), scales, st.integers(1, 5))
def test_matrices_and_kernels_are_sound_on_any_data(name, options, data, scale, k):
    metric = sw.Metric(name, scale=scale)
    k = possible_k(data, metric, k)
    result = sw.kmeans(data, k, metric, n_init=2, **options)
    check_partition(data, result, k)
    assert np.isfinite(result.criterion)
    assert result.matrices is None or np.allclose(np.linalg.det(result.model.cholesky), 1)


@each_metric
@given(data_sets(ANY_NUMBER | EIGHTHS), scales)
def test_leaders_are_apart_and_cover_every_object(spec, data, scale):
    data, metric = widened(spec, data), sw.Metric(**spec, scale=scale)
    result = sw.leaders(data, metric)
    check_partition(data, result, len(result.leaders))
    distances = sw.cdist(data, data, metric)[:, result.leaders]
    assert (distances[np.arange(len(data)), result.labels] <= result.upper_threshold).all()
    assert (distances[result.leaders] <= result.upper_threshold).sum() == len(result.leaders)


@given(
    data_sets(st.floats(-1e99, 1e99) | EIGHTHS), scales, st.sampled_from(["centers", "vertices"])
)
def test_all_principal_components_keep_the_distances_between_centres(data, scale, method):
    found = sw.pca(data, data.n_features, method=method, scale=scale)
    sw.Intervals.from_pairs(found.data.bounds)
    assert_allclose(found.loadings @ found.loadings.T, np.eye(data.n_features), atol=1e-9)
    assert round(found.explained.sum(), 9) in (0, 1)
    scaled = (data.bounds - data.lower.min(axis=0)[:, None]) / found.scaling[:, None]
    before, after = (each.mean(axis=2) for each in (scaled, found.data.bounds))
    assert_allclose(
        after @ found.loadings, before - before.mean(axis=0), atol=1e-9 * scaled.max() + 1e-300
    )


@each_metric
@given(data_sets(ANY_NUMBER | EIGHTHS), scales, st.integers(1, 9), st.integers(1, 9))
def test_a_spectral_cut_gives_exactly_k_sound_clusters(spec, data, scale, neighbors, k):
    data, metric = widened(spec, data), sw.Metric(**spec, scale=scale)
    k = possible_k(data, metric, k)
    check_partition(data, sw.spectral(data, k, metric, neighbors=neighbors), k)


@given(data_sets(ANY_NUMBER | EIGHTHS), st.integers(1, 8), st.data())
def test_auto_is_sound_on_any_data(data, copies, more):
    data = data[np.arange(copies * len(data)) % len(data)]
    result = sw.auto_cluster(data)
    check_partition(data, result, result.k)
    assert ((result.stability >= 0) & (result.stability <= 1)).sum() == result.k
    order = more.draw(st.permutations(range(len(data))))
    assert sw.auto_cluster(data[order]).k == result.k


@given(data_sets(EIGHTHS), st.integers(1, 9))
def test_auto_gives_exactly_the_k_that_it_is_asked_for(data, k):
    k = possible_k(data, "mu_sigma", k)
    check_partition(data, sw.auto_cluster(data, k), k)


@given(data_sets(EIGHTHS), st.sampled_from(list(CLUSTERING_METHODS)), st.integers(1, 5))
def test_stability_is_sound_for_every_method(data, method, k):
    k = possible_k(data, "mu_sigma", k)
    result = sw.stability(data, k, method=method, resamples=3)
    check_partition(data, result, k)
    assert ((result.stability >= 0) & (result.stability <= 1)).sum() == k


@each_metric
@given(data_sets(EIGHTHS), scales, st.sampled_from([0, 0.2, 0.5]), st.integers(1, 4), st.data())
def test_kmeans_is_sound_when_trimmed_and_when_resumed(spec, data, scale, trim, k, more):
    data, metric = widened(spec, data), sw.Metric(**spec, scale=scale)
    k = possible_k(data, metric, k)
    first = sw.kmeans(data, k, metric, trim=trim, n_init=2)
    check_partition(data, first, k)
    other = widened(spec, transformed(data, 1.5, more.draw(EIGHTHS)))
    if possible_k(other, metric, k) == k:
        second = sw.kmeans(other, init_model=first.model, trim=trim)
        assert_array_equal(sw.assign(other, second.model).labels, second.labels)
        assert np.isfinite(second.drift).all()
