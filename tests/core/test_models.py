import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import spanwise as sw
from tests import naive
from tests.samples import (
    each_kmeans_metric,
    each_linkage,
    each_metric,
    points,
    random_data,
    tolerance,
    with_and_without_moments,
)


@each_metric
@with_and_without_moments
def test_new_objects_go_to_the_nearest_prototype_under_the_old_scaling(spec, moments):
    data, new = random_data(20, moments=moments), random_data(9, seed=1, moments=moments)
    spec = spec | {"scale": "bounds", "weights": [1, 2, 3]}
    tree = sw.hierarchical(data, sw.Metric(**spec), k=4)
    model = sw.Model.from_dict(tree.model.to_dict())
    distance = naive.Distance(naive.objects_of(data), **spec)
    labels, distances = zip(
        *(naive.assign(x, model, distance) for x in naive.objects_of(new)), strict=True
    )
    found = sw.assign(new, model)
    assert_array_equal(found.labels, labels)
    assert_allclose(found.distances, distances, atol=tolerance(spec))
    assert_array_equal(sw.assign(data, model).labels, tree.labels)


@each_linkage
@pytest.mark.parametrize("strategy", ["exact", "two_stage"])
def test_a_trees_model_gives_touching_clusters_their_own_labels(linkage, strategy):
    data = random_data(2500, moments=True)
    tree = sw.hierarchical(data, linkage=linkage, k=6, strategy=strategy)
    own = (sw.assign(data, sw.Model.from_dict(tree.model.to_dict())).labels == tree.labels).mean()
    assert own == tree.model.agreement >= 0.99


def test_a_client_that_knows_no_exemplars_labels_by_the_prototypes():
    data = random_data(99)
    parts = sw.hierarchical(data, sw.Metric("l2"), k=4).model.to_dict()
    known = sw.kmeans(data, 4).model.to_dict().keys()
    model = sw.Model.from_dict({name: parts[name] for name in known})
    nearest = sw.cdist(data, model.prototypes, model.metric).argmin(axis=1)
    assert ("exemplars" in parts, "exemplars" in known) == (True, False)
    assert_array_equal(sw.assign(data, model).labels, nearest)


def test_a_model_that_cannot_agree_says_so():
    model = sw.hierarchical(points(1, 1, 1, 5), k=3).model
    assert (model.agreement, "25.0% of these" in model.warnings[0]) == (0.75, True)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"exemplars": [[[1, 0]]]}, r"model.exemplars\[0\]\[0\]"),
        ({"exemplars": [[[0, 1]]]}, "model.exemplars: do not suit"),
        ({"exemplar_labels": None}, "model.exemplar_labels"),
        ({"agreement": 2}, "model.agreement"),
    ],
)
def test_damaged_exemplars_are_refused(change, message):
    with pytest.raises(sw.InputError, match=message):
        sw.Model.from_dict(sw.hierarchical(random_data(99), k=4).model.to_dict() | change)


@pytest.mark.parametrize("options", [{}, {"prototype": "pooled"}, {"adaptive": "global"}])
def test_prototypes_on_moments_lie_within_their_hulls(options):
    rain = np.random.default_rng(0).exponential(1, (60, 2, 9)) ** 4
    data = sw.Intervals(rain.min(-1), rain.max(-1), rain.mean(-1), rain.std(-1, ddof=1))
    result = sw.kmeans(data, 3, **options)
    for cluster, shown in zip(result.clusters, result.model.prototypes.bounds, strict=True):
        assert_allclose(shown, cluster.prototype)
        assert_array_equal(cluster.prototype, cluster.prototype.clip(*cluster.hull.T[..., None]))
    assert_array_equal(sw.assign(data, result.model).labels, result.labels)


@each_kmeans_metric
@pytest.mark.parametrize("shift", [0, 0.1, 1.7e15])
def test_ties_fall_as_they_did(spec, shift):
    for seed in range(12):
        lower = np.random.default_rng(seed).integers(0, 4, (40, 2)) + shift
        data = sw.Intervals(lower, lower + 1)
        result = sw.kmeans(data, 5, sw.Metric(**spec), n_init=1, max_iter=1 + seed % 3)
        assert_array_equal(sw.assign(data, result.model).labels, result.labels)


def test_a_model_carries_its_histograms_and_matches_features_by_name():
    data = random_data(30, features=3, histograms=[[1, 9], [1], [3, 2, 1]])
    data = sw.Intervals.from_pairs(data.bounds, features="abc", histograms=data.histograms)
    result = sw.kmeans(data, 3, sw.Metric("p_distance", pdf="estimated"))
    new = sw.Intervals.from_pairs(data.bounds[:, ::-1], features="cba")
    found = sw.assign(new, sw.Model.from_dict(result.model.to_dict()))
    assert_array_equal(found.labels, result.labels)
    assert np.square(found.distances).sum() == pytest.approx(result.criterion)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 2}, "model.format: is that of a newer release"),
        ({"format": None}, "model.format"),
        ({"metric": {"name": "l9"}}, "model.metric.name"),
        ({"metric": {"name": "l2", "weights": [1, 1]}}, "model.metric.weights"),
        ({"metric": {"name": "gowda_diday"}, "origin": None}, "model.ranges"),
        ({"metric": {"name": "mutual"}, "origin": None}, r"model.prototypes\[0\]\[0\].*no width"),
        ({"prototypes": [[[1, 0]]]}, r"model.prototypes\[0\]\[0\]"),
        ({"prototypes": []}, "model.prototypes"),
        ({"scaling": None}, "model.scaling: is missing"),
        ({"scaling": [0]}, "model.scaling"),
        ({"priority": [0, 0]}, "model.priority"),
        ({"feature_weights": [[1], []]}, "model.feature_weights"),
        ({"fuzzyness": 2}, "'fuzzyness' is not known"),
        ({"fuzziness": 2}, "model.fuzziness"),
    ],
)
def test_a_damaged_model_is_refused(change, message):
    with pytest.raises(sw.InputError, match=message):
        sw.Model.from_dict(sw.kmeans(points(0, 1, 9), 2).model.to_dict() | change)


def test_data_that_do_not_fit_the_model_are_refused():
    model = sw.kmeans(random_data(9, moments=True), 2).model
    with pytest.raises(sw.InputError, match=r"data\.mean: only one"):
        sw.assign(random_data(2), model)
    with pytest.raises(sw.InputError, match=r"data\.intervals: has 2 features"):
        sw.assign(random_data(2, 2, moments=True), model)


def test_a_far_origin_takes_no_digits_from_new_objects():
    model = sw.kmeans(points(-1e18, -1e18 + 1024, 0), 2, sw.Metric("hausdorff")).model
    for each in (model, sw.Model.from_dict(model.to_dict() | {"origin": [1e30]})):
        assert sw.assign(points(1, 30), each).distances.tolist() == [1, 30]
