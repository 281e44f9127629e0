import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from sklearn.cluster import KMeans

import spanwise as sw
from spanwise.clustering.kmeans import lloyd
from tests import naive
from tests.samples import each_kmeans_metric, points, random_data, with_and_without_moments


@each_kmeans_metric
@with_and_without_moments
@pytest.mark.parametrize(("prototype", "max_iter"), [("optimal", 300), ("pooled", 2)])
def test_a_run_equals_the_twin(spec, moments, prototype, max_iter):
    data = random_data(45, 2, seed=3, moments=moments)
    spec = spec | {"scale": "centers", "weights": [1, 2]}
    objects = naive.objects_of(data)
    options = {"init": [0, 1, 2], "prototype": prototype, "max_iter": max_iter}
    labels, criterion, iterations = naive.kmeans(
        objects, naive.Distance(objects, **spec), **options
    )
    result = sw.kmeans(data, 3, sw.Metric(**spec), **options)
    assert (result.labels.tolist(), result.iterations) == (labels, iterations)
    assert result.criterion == pytest.approx(criterion, rel=1e-6)


def test_l2_equals_scikit_learn_from_the_same_start():
    data = random_data(3000, 11)
    flat = data.bounds.reshape(3000, -1)
    expected = KMeans(8, init=flat[:8], n_init=1, tol=0).fit(flat)
    result = sw.kmeans(data, 8, sw.Metric("l2"), init=range(8))
    assert result.labels.tolist() == naive.renumber(list(expected.labels_))
    assert result.criterion == pytest.approx(expected.inertia_)
    assert result.stop_reason == "converged"


@each_kmeans_metric
def test_the_criterion_never_rises(spec):
    data, metric = random_data(400, 9), sw.Metric(**spec)
    runs = [sw.kmeans(data, 6, metric, init=range(6), max_iter=limit) for limit in range(1, 12)]
    assert (np.diff([run.criterion for run in runs]) <= 1e-9).all()
    assert (runs[0].stop_reason, runs[0].iterations) == ("max_iter", 1)
    assert "max_iter" in runs[0].warnings[0]


@pytest.mark.parametrize("count", [2, 3, 10, 2000])
@pytest.mark.parametrize("kind", ["skewed", "from 0", "nearly from 0", "whole", "thin", "heavy"])
def test_no_search_betters_the_order_2_prototype(kind, count):
    random = np.random.default_rng(count)
    a, b = random.gamma(1, size=(2, count))
    lower, width = {
        "skewed": (a, b),
        "from 0": (0 * a, b),
        "nearly from 0": (a / 1000, b),
        "whole": (a.round(), b.round()),
        "thin": (a, b / 1e6),
        "heavy": (a**8, b**8),
    }[kind]
    data = sw.Intervals(lower[:, None], (lower + width)[:, None])
    result = sw.kmeans(data, 1, sw.Metric("hausdorff"))

    def criterion(cell):
        return np.sum(np.abs(data.bounds[:, 0] - cell).max(axis=1) ** 2)

    ours = result.clusters[0].prototype[0]
    assert result.criterion == pytest.approx(criterion(ours))
    for start in (ours, data.bounds[:, 0].mean(axis=0)):
        search = minimize(criterion, start, method="Nelder-Mead", tol=1e-12)
        assert result.criterion <= search.fun * (1 + 1e-10)


@pytest.mark.parametrize("count", [2, 3, 4, 5, 100, 1001])
@pytest.mark.parametrize("digits", [0, 9])
def test_l1_prototypes_are_numpys_medians(count, digits):
    data = sw.Intervals.from_pairs(random_data(count, 20).bounds.round(digits))
    (cluster,) = sw.kmeans(data, 1, sw.Metric("l1")).clusters
    assert_allclose(cluster.prototype, np.median(data.bounds, axis=0), atol=1e-14)


def test_an_outlier_does_not_move_the_order_1_prototype():
    data = sw.Intervals([[0], [0], [100]], [[1], [1], [101]])
    result = sw.kmeans(data, 1, sw.Metric("hausdorff", order=1))
    assert (result.clusters[0].prototype.tolist(), result.criterion) == ([[0, 1]], 100)


def test_pooled_prototypes_have_the_moments_of_the_pooled_points():
    data = sw.Intervals([[0], [0]], [[10], [10]], [[2], [8]], [[1], [3]])
    (cluster,) = sw.kmeans(data, 1, prototype="pooled").clusters
    assert_allclose([cluster.mean, cluster.std], [[5], [14**0.5]])
    assert_allclose(cluster.prototype, [[0, 10]])


def test_a_cycle_is_noticed():
    result = sw.kmeans(points(2, 4, 3), 2, sw.Metric("mu_sigma"), init=[0, 1], prototype="pooled")
    assert result.stop_reason == "cycle"
    assert result.iterations < 6
    assert result.criterion == pytest.approx(1 + (0.5 + 0.75**0.5) ** 2)
    assert "cycle" in result.warnings[0]


def test_a_cycle_ends_in_its_best_state():
    lower = np.random.default_rng(0).normal(size=(40, 60, 2))
    cycles = 0
    for data in map(sw.Intervals, lower, lower, strict=True):
        options = {"init": [0, 1, 2], "prototype": "pooled"}
        result = sw.kmeans(data, 3, sw.Metric("mu_sigma"), **options)
        if result.stop_reason == "cycle":
            cycles += 1
            before = sw.kmeans(data, 3, result.metric, max_iter=result.iterations - 1, **options)
            assert result.criterion <= before.criterion
    assert cycles >= 3


@each_kmeans_metric
def test_emptied_clusters_are_refilled(spec):
    result = sw.kmeans(points(0, 0, 0, 5, 9), 3, sw.Metric(**spec), init=[0, 1, 2])
    assert (result.labels.tolist(), result.criterion) == ([0, 0, 0, 1, 2], 0)


@pytest.mark.parametrize(
    ("data", "metric"),
    [
        (points(0, 0, 5, 5), None),
        (points(0.0, -0.0, 5), None),
        (points(*[0, 5] * 2000), None),
        (sw.Intervals.from_pairs([[[0, 0], [n, n]] for n in (1, 2)] + [[[1, 1]] * 2]), [1, 0]),
        (sw.Intervals([[0], [1], [2]], [[9]] * 3, [[5], [5], [6]], [[1]] * 3), None),
    ],
    ids=["copies", "signed zero", "many copies", "unweighted feature", "same moments"],
)
def test_k_above_the_distinct_objects_is_refused(data, metric):
    with pytest.raises(sw.InputError, match="only 2 distinct objects"):
        sw.kmeans(data, 3, sw.Metric("mu_sigma", weights=metric))


def test_the_seed_fixes_the_result_and_restarts_better_it():
    data = random_data(300, groups=12)
    single = [sw.kmeans(data, 9, n_init=1, seed=seed).criterion for seed in range(8)]
    assert len(set(single)) > 1
    assert sw.kmeans(data, 9, n_init=1, seed=3).criterion == single[3]
    assert sw.kmeans(data, 9, n_init=70).criterion <= min(single)


def test_one_start_finds_small_far_groups():
    classes = np.r_[np.zeros(900, int), np.arange(1, 6).repeat(4)]
    lower = 1000.0 * classes[:, None] + np.random.default_rng(0).random((920, 1))
    assert_array_equal(sw.kmeans(sw.Intervals(lower, lower + 1), 6, n_init=1).labels, classes)


@each_kmeans_metric
@pytest.mark.parametrize("groups", [1, 9])
def test_bounds_and_running_sums_change_no_bit(spec, groups, monkeypatch):
    data, metric = random_data(3000, 4, groups=groups), sw.Metric(**spec)
    pruned = sw.kmeans(data, 14, metric, n_init=2)
    monkeypatch.setattr(lloyd, "_WORTH_BOUNDS", len(data))
    plain = sw.kmeans(data, 14, metric, n_init=2)
    assert_array_equal(pruned.labels, plain.labels)
    assert (pruned.criterion, pruned.iterations) == (plain.criterion, plain.iterations)
    assert pruned.quality == sw.evaluate(data, pruned.labels, metric)


def test_huge_members_that_come_and_go_leave_no_trace_in_a_mean():
    data = points(0.1, 0.2, 0.4, 1.1e100 / 3, 1.1e50 / 3, 1e100, 1e50, 2.5e49)
    result = sw.kmeans(data, 5, sw.Metric("l2"), init=[0, 5, 6, 7, 3])
    for label, cluster in enumerate(result.clusters):
        assert_allclose(cluster.prototype, data.bounds[result.labels == label].mean(axis=0))


@pytest.mark.parametrize(
    ("metric", "options", "remedy"),
    [
        ("p_distance", {"prototype": "pooled"}, "mu_sigma, mu_sigma_l2, hausdorff, l1, l2"),
        ("hausdorff", {"fuzziness": 2}, "metrics: mu_sigma_l2, l2, wasserstein"),
        ("l2", {"fuzziness": 2, "prototype": "medoid"}, "Use optimal"),
        ("l2", {"fuzziness": 1}, "above 1"),
        ("l2", {"adaptive": True}, "global, per_cluster"),
    ],
)
def test_what_has_no_meaning_is_refused_with_what_would_work(metric, options, remedy):
    with pytest.raises(sw.InputError, match=remedy):
        sw.kmeans(points(0, 1), 2, sw.Metric(metric), **options)


def test_starts_that_are_all_copies_are_refilled_in_one_go(monkeypatch):
    passes, label = [], lloyd.LloydState._label
    monkeypatch.setattr(lloyd.LloydState, "_label", lambda *a: passes.append(label(*a)))
    result = sw.kmeans(points(*np.arange(200.0).repeat(200)), 200, sw.Metric("l2"), init=range(200))
    assert (result.criterion, len(passes)) == (0, 3)
