"""Medoids, adaptive distances and fuzzy c-means."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import spanwise as sw
from tests import naive
from tests.samples import each_kmeans_metric, each_metric, each_summed_metric, points, random_data

L2 = sw.Metric("l2")
each_adaptive = pytest.mark.parametrize("adaptive", ["global", "per_cluster"])


@each_metric
@pytest.mark.parametrize("k", [1, 4])
def test_medoids_are_the_twins(spec, k):
    data, metric = random_data(40, seed=2), sw.Metric(**spec)
    medoids, criterion = naive.pam(
        (sw.cdist(data, data, metric) ** metric.order).tolist(), range(k)
    )
    result = sw.kmeans(data, k, metric, prototype="medoid", init=range(k))
    assert (set(result.medoids), result.stop_reason) == (set(medoids), "converged")
    assert result.criterion == pytest.approx(criterion)
    assert_array_equal([c.prototype for c in result.clusters], data.bounds[result.medoids])
    assert_array_equal(result.labels[result.medoids], range(k))


def test_a_metric_with_no_centre_has_medoids_by_default():
    result = sw.kmeans(random_data(90, groups=3), 3, sw.Metric("p_distance"), max_iter=1)
    assert (len(result.medoids), result.iterations, result.stop_reason) == (3, 1, "max_iter")


def test_medoids_from_samples_keep_a_small_far_group_and_are_nearly_the_best():
    classes = np.r_[np.arange(6000) % 3, 50, 50]
    lower = 20.0 * classes[:, None] + np.random.default_rng(0).normal(size=(6002, 6))
    data = sw.Intervals(lower, lower + 1)
    result = sw.kmeans(data, 4, L2, prototype="medoid", n_init=2)
    assert sw.adjusted_rand(result.labels, classes) == 1
    groups = [lower[classes == name] for name in set(classes)]
    spreads = [np.square(group - group.mean(axis=0)).sum(axis=1) for group in groups]
    best = sum(2 * (each.sum() + len(each) * each.min()) for each in spreads)
    assert best * (1 - 1e-12) <= result.criterion <= best * 1.02


def test_widths_alone_can_be_too_few_to_tell_objects_apart():
    with pytest.raises(sw.InputError, match="only 1 distinct object"):
        sw.kmeans(points(1, 2, 3), 2, sw.Metric("p_distance", alpha=1))


@each_kmeans_metric
@each_adaptive
def test_an_adaptive_run_equals_the_twin(spec, adaptive):
    data, spec = random_data(45, seed=3, moments=True), spec | {"weights": [1, 2, 0]}
    objects = naive.objects_of(data)
    distance = naive.Distance(objects, **spec)
    labels, criterion, weights = naive.adaptive_kmeans(objects, distance, range(3), adaptive)
    result = sw.kmeans(data, 3, sw.Metric(**spec), adaptive=adaptive, init=range(3))
    assert result.labels.tolist() == labels
    assert result.criterion == pytest.approx(criterion, rel=1e-6)
    assert_allclose(result.feature_weights, weights, rtol=1e-5)


@each_summed_metric
@each_adaptive
def test_j_never_rises_under_adaptive_distances(spec, adaptive):
    bounds = random_data(200, 4).bounds * np.array([1, 100, 1, 1])[:, None]
    bounds[:, 2], bounds[::2, 3] = [0, 1], [50, 51]  # constant for all, and for some clusters
    data, metric = sw.Intervals.from_pairs(bounds), sw.Metric(**spec)
    options = {"adaptive": adaptive, "init": range(5)}
    runs = [sw.kmeans(data, 5, metric, max_iter=limit, **options) for limit in range(1, 12)]
    assert (np.diff(np.log([run.criterion for run in runs])) <= 1e-12).all()
    assert_allclose(runs[-1].feature_weights.prod(axis=1), 1)
    assert (runs[-1].feature_weights[:, 2] == 1).all()


def test_adaptive_weights_see_past_a_loud_feature():
    random, classes = np.random.default_rng(0), np.arange(200) % 2
    lower = np.c_[1000 * random.random(200), classes + random.normal(size=200) / 20]
    data = sw.Intervals(lower, lower + 1, classes=classes)
    assert sw.kmeans(data, 2, L2).quality.adjusted_rand < 0.1
    for adaptive in ("global", "per_cluster"):
        assert sw.kmeans(data, 2, L2, adaptive=adaptive).quality.adjusted_rand == 1


def test_a_run_with_a_lone_member_ranks_below_every_other():
    data, options = points(0, 1, 2, 3, 4, 5, 9.5), {"k": 2, "metric": L2, "n_init": 40}
    plain, ranked = sw.kmeans(data, **options), sw.kmeans(data, adaptive="per_cluster", **options)
    assert plain.clusters[1].size == 1 < ranked.clusters[1].size
    assert plain.criterion < ranked.criterion


@pytest.mark.parametrize("name", ["l2", "wasserstein"])
@pytest.mark.parametrize("adaptive", [None, "global", "per_cluster"])
@pytest.mark.parametrize("fuzziness", [1.3, 2, 3])
def test_fuzzy_runs_equal_the_twin(name, adaptive, fuzziness):
    data, spec = random_data(140, 2, groups=3), {"name": name, "scale": "range"}
    objects = naive.objects_of(data)
    distance = naive.Distance(objects, **spec)
    shares, criterion = naive.fuzzy(objects, distance, range(3), fuzziness, adaptive, 4)
    options = {"adaptive": adaptive, "fuzziness": fuzziness, "init": range(3), "max_iter": 4}
    result = sw.kmeans(data, 3, sw.Metric(**spec), **options)
    assert_allclose(
        result.memberships, shares[:, list(dict.fromkeys(shares.argmax(1)))], atol=1e-10
    )
    assert result.criterion == pytest.approx(criterion)
    assert_array_equal(result.labels, result.memberships.argmax(axis=1))
    assert_allclose(sw.assign(data, result.model).memberships, result.memberships, atol=1e-14)


@pytest.mark.parametrize("adaptive", [None, "per_cluster"])
def test_fuzzy_j_falls_to_a_fixed_point(adaptive):
    data, options = random_data(2500, groups=4), {"fuzziness": 2, "adaptive": adaptive}
    runs = [sw.kmeans(data, 4, L2, init=range(4), max_iter=n, **options) for n in (1, 2, 3, 300)]
    assert (np.diff([run.criterion for run in runs]) < 0).all()
    assert (runs[-1].stop_reason, runs[-1].warnings) == ("converged", [])
    for cluster, shares in zip(runs[-1].clusters, runs[-1].memberships.T, strict=True):
        assert_allclose(cluster.prototype, np.average(data.bounds, 0, shares**2), atol=1e-5)


def test_fuzzy_prototypes_that_meet_are_reported():
    result = sw.kmeans(random_data(300, 40), 6, L2, fuzziness=2, n_init=1)
    assert "Lower fuzziness" in result.warnings[0]
    assert len(result.clusters) == result.memberships.shape[1] == 6
    assert sum(cluster.size for cluster in result.clusters) == 300


@pytest.mark.parametrize("fuzziness", [1 + 1e-9, 2, 100])
def test_objects_on_a_prototype_belong_to_it_alone(fuzziness):
    result = sw.kmeans(points(0, 0, 5), 2, L2, fuzziness=fuzziness)
    assert (result.memberships.tolist(), result.criterion) == ([[1, 0], [1, 0], [0, 1]], 0)


def test_a_high_fuzziness_does_not_pin_prototypes_to_their_starts():
    data = random_data(60, groups=3)
    distances = sw.cdist(data, sw.kmeans(data, 3, L2).model.prototypes, L2)
    at_the_means = (np.sum(distances ** (-2 / 49), axis=1) ** -49).sum()
    assert sw.kmeans(data, 3, L2, fuzziness=50).criterion <= at_the_means
