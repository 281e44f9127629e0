from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import spanwise as sw
from tests import naive
from tests.samples import points, random_data, reference_table

P = sw.Metric("p_distance")
each_method = pytest.mark.parametrize("method", ["hierarchical", "kmeans"])


def groups(k, seed, position=30.0, span=0.0, width=8.0):
    """Each differs from the rest in a feature of its own."""
    random, classes = np.random.default_rng(seed), np.arange(15 * k) % k
    centres = position * np.eye(k)[classes] + random.normal(size=(len(classes), k))
    widths = width * np.exp(span * np.eye(k)[classes] + random.normal(size=centres.shape) / 20)
    return sw.Intervals(centres - widths / 2, centres + widths / 2), classes


@each_method
@pytest.mark.parametrize("k", [2, 3, 7])
@pytest.mark.parametrize(
    ("metric", "position", "span"), [(None, 30, 0), (P, 30, 0), (P, 0, 1.5), (P, 30, 1.5)]
)
def test_the_true_k_is_found(method, k, metric, position, span):
    data, classes = groups(k, k, position, span)
    best = sw.tune(data, metric, method=method).best
    assert best.k == k
    assert_array_equal(best.labels, classes)
    assert_array_equal(sw.assign(data, best.model).labels, classes)


@pytest.mark.parametrize(("widths", "k"), [([8], 4), ([8, 16], 8)])
def test_widths_that_differ_by_rounding_or_on_their_own_hide_no_groups(widths, k):
    data, classes = groups(4, 0)
    upper = data.lower + np.random.default_rng(0).choice(widths, (len(data), 1)) + 0.1
    best = sw.tune(sw.Intervals(data.lower, upper), P).best
    assert (best.k, sw.entropy(best.labels, classes)) == (k, 0)


@each_method
@pytest.mark.parametrize("widths", [[10, 11], [9, 10, 11]])
@pytest.mark.parametrize("features", [1, 2, 3])
def test_widths_in_whole_numbers_do_not_pass_for_groups(method, widths, features):
    random, classes = np.random.default_rng(features), np.arange(90) % 3
    lower = 30 * classes[:, None] + random.normal(size=(90, features))
    data = sw.Intervals(lower, lower + random.choice(widths, lower.shape))
    assert_array_equal(sw.tune(data, P, method=method, ks=[2, 3, 4, 6]).best.labels, classes)


def test_the_papers_partitions_are_found_without_the_classes(oils):
    fish = reference_table("fish.csv")
    for data, expected in ((oils, "00112233"), (fish, "000122113133")):
        for each in (data, sw.Intervals.from_pairs(data.bounds)):
            assert "".join(map(str, sw.tune(each, P, ks=[4]).best.labels)) == expected


def test_one_call_repeats_the_temperature_experiment():
    data, metric = reference_table("china_temperature.csv"), replace(P, pdf="normal")
    found = sw.tune(data, metric, ks=[60], by="entropy")
    entropies = {row.alpha: round(row.quality.entropy, 4) for row in found.table}
    assert [entropies[alpha] for alpha in (0.1, 0.4, 1)] == [0.3176, 0.3031, 0.4735]
    assert found.best.alpha == found.best.model.metric.alpha == 0.4


@each_method
@pytest.mark.parametrize(
    ("by", "pick"), [("dunn", max), ("davies_bouldin", min), ("accuracy", max)]
)
def test_each_row_is_its_partition_under_the_fixed_distance(method, by, pick):
    data = random_data(60, groups=3, classes="abc" * 20)
    found = sw.tune(data, replace(P, alpha=0.9), method=method, ks=[4, 2], alphas=[0.7, 0], by=by)
    assert [row[:2] for row in found.table] == [(0, 2), (0, 4), (0.7, 2), (0.7, 4)]
    for alpha, k, quality, *_ in found.table:
        alone = getattr(sw, method)(data, metric=replace(P, alpha=alpha), k=k)
        expected = sw.evaluate(data, alone.labels, P)
        assert quality == expected._replace(cophenetic=alone.quality.cophenetic)
    scores = [getattr(row.quality, by) for row in found.table]
    assert getattr(sw.evaluate(data, found.best.labels, P), by) == pick(scores)


@each_method
@pytest.mark.parametrize("metric", [None, P])
@pytest.mark.parametrize(
    ("values", "k"), [([7], 1), ([1, 2], 1), ([5] * 9, 1), ([1, 1, 2, 2, 9, 9, 9], 3)]
)
def test_the_default_ks_go_only_as_far_as_the_data(method, metric, values, k):
    assert sw.tune(points(*values), metric, method=method).best.k == k


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alphas": [0.5]}, "alphas: mu_sigma has no alpha.*p_distance"),
        ({"metric": P, "alphas": [2]}, r"alphas\[0\]"),
        ({"by": "entropy"}, "needs the data's classes. Use one of: silhouette, davies"),
        ({"by": "cophenetic", "method": "kmeans"}, "needs a tree"),
        ({"linkage": "ward", "method": "kmeans"}, "linkage: is for method hierarchical"),
        ({"seed": 1}, "seed: is for method kmeans"),
        ({"metric": P, "method": "kmeans", "alphas": [1]}, "ks: is too large"),
        ({"k": 2}, "k: is what tuning chooses"),
        ({"method": "kmeans", "init": [0, 1]}, "init: suits only one k"),
        ({"ks": []}, "ks: must have 1 to"),
        ({"ks": [2, 9]}, r"ks\[1\]: is more than the number of objects, 4"),
        ({"ks": [4], "method": "kmeans"}, "ks: is too large.*3 distinct"),
    ],
)
def test_a_sweep_that_has_no_meaning_is_refused(options, message):
    with pytest.raises(sw.InputError, match=message):
        sw.tune(points(1, 2, 3, 3), **options)


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("kmeans", {"prototype": "medoid", "seed": 5, "n_init": 1}),
        ("kmeans", {"adaptive": "per_cluster", "max_iter": 1}),
        ("kmeans", {"fuzziness": 1.5}),
        ("kmeans", {"init": [5, 6, 7]}),
        ("hierarchical", {"strategy": "two_stage", "linkage": "ward"}),
    ],
)
def test_each_option_of_the_method_is_passed_on(method, options):
    data = random_data(2500)
    found = sw.tune(data, "l2", method=method, ks=[3], **options)
    alone, plain = (getattr(sw, method)(data, metric="l2", k=3, **each) for each in (options, {}))
    assert found.best.model.to_dict() == alone.model.to_dict() != plain.model.to_dict()
    assert found.warnings == alone.warnings + alone.model.warnings


def test_scores_are_exact_where_all_distances_are_held():
    data = random_data(2100)
    found = sw.tune(data, P, ks=[2, 3, 4], alphas=[0.5])
    tree = sw.hierarchical(data, replace(P, alpha=0.5))
    for row in found.table:
        exact = sw.evaluate(data, tree.cut(k=row.k).labels, found.metric, exact=True)
        assert row.quality.sample_size == len(data)
        for name in ("silhouette", "calinski_harabasz", "dunn"):
            assert getattr(row.quality, name) == pytest.approx(getattr(exact, name))


@pytest.mark.parametrize("method", ["hierarchical", "kmeans", "mixture", "spectral"])
def test_one_cloud_has_no_groups_and_says_so(method):
    data = random_data(150)
    found = sw.tune(data, method=method)
    assert (found.best.k, found.best.labels.any(), found.table[0].k) == (1, False, 1)
    assert "no groups" in found.warnings[-1]
    assert "k = 1" in found.plot().axes[0].get_title("left")


@pytest.mark.parametrize(("options", "k"), [({"ks": [2, 3]}, 2), ({"ks": [1, 2]}, 1)])
def test_a_cloud_is_cut_only_if_the_ks_demand_it(options, k):
    found = sw.tune(random_data(150), **options)
    assert min(found.best.k, 2) == k
    assert "no groups" in found.warnings[-1]


def test_groups_in_a_feature_without_weight_do_not_count():
    bounds = random_data(150).bounds.copy()
    bounds[::2, 0] += 50
    data = sw.Intervals.from_pairs(bounds)
    assert sw.tune(data, sw.Metric("l2", weights=[1, 1, 1])).best.k == 2
    assert sw.tune(data, sw.Metric("l2", weights=[0, 1, 1])).best.k == 1


@each_method
def test_the_default_grid_grows_while_the_best_is_at_its_edge(method):
    data, classes = groups(25, 0)
    found = sw.tune(data, method=method)
    assert_array_equal(found.best.labels, classes)
    assert ([row.k for row in found.table], found.warnings) == (list(range(2, 41)), [])


def test_a_choice_at_the_last_k_tried_is_told():
    found = sw.tune(groups(25, 0)[0], by="silhouette")
    assert found.best.k == 10
    assert "highest that was tried" in found.warnings[0]


def test_a_few_outliers_do_not_win_the_choice_of_k():
    data, classes = groups(4, 0)
    bounds = data.bounds.copy()
    bounds[0, 0] += 2000
    data = sw.Intervals.from_pairs(bounds)
    found = sw.tune(data, "l2")
    assert sw.tune(data, "l2", by="silhouette").best.k == 2
    assert sw.adjusted_rand(found.best.labels[1:], classes[1:]) == 1
    expected = naive.modularity(sw.nearest(data, 10, "l2").indices, found.best.labels)
    assert found.table[found.best.k - 2].modularity == pytest.approx(expected)


@each_method
def test_tuning_by_stability_finds_the_finest_stable_clusters(method):
    data, classes = groups(4, 0)
    found = sw.tune(data, method=method, by="stability", ks=[1, 2, 4, 6])
    assert_array_equal(found.best.labels, classes)
    alone = [sw.stability(data, k, method=method).stability.mean() for k in (2, 4, 6)]
    assert [row.stability for row in found.table] == [None, *alone]
