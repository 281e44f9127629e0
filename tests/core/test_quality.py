import numpy as np
import pytest
from scipy.cluster.hierarchy import cophenet
from scipy.spatial.distance import pdist, squareform
from sklearn import metrics

import spanwise as sw
from tests import naive
from tests.samples import each_linkage, each_metric, points, random_data


@pytest.mark.parametrize(("k", "q"), [(1, 3), (2, 5), (5, 2), (4, 4), (6, 6)])
@pytest.mark.parametrize("seed", range(3))
def test_indices_of_classes_equal_the_twins(k, q, seed):
    random = np.random.default_rng(seed)
    labels, classes = random.integers(k, size=30).tolist(), random.choice(list("abcdef")[:q], 30)
    for index in ("entropy", "adjusted_rand", "accuracy"):
        expected = getattr(naive, index)(labels, list(classes))
        assert getattr(sw, index)(labels, classes) == pytest.approx(expected)
    expected = metrics.adjusted_rand_score(classes, labels)
    assert sw.adjusted_rand(labels, classes) == pytest.approx(expected)


def test_indices_hold_on_many_objects_and_many_classes():
    labels = np.arange(200_000)
    assert sw.adjusted_rand(labels % 2, labels % 2) == 1
    assert sw.accuracy(labels[:20_000], labels[:20_000] // 2) == 0.5


@each_metric
def test_indices_of_distances_equal_the_twins(spec):
    data, labels = random_data(25, groups=2), [0, 1] * 12 + [2]
    objects, quality = naive.objects_of(data), sw.evaluate(data, labels, sw.Metric(**spec))
    matrix, distance = naive.matrix(objects, objects, **spec), naive.Distance(objects, **spec)
    groups = [naive.members_of(objects, labels, label) for label in range(3)]
    expected = {name: getattr(naive, name)(matrix, labels) for name in ("silhouette", "dunn")}
    for name in ("davies_bouldin", "calinski_harabasz"):
        expected[name] = getattr(naive, name)(groups, distance)
    assert {name: getattr(quality, name) for name in expected} == pytest.approx(expected, rel=1e-5)
    assert sw.silhouette(data, labels, sw.Metric(**spec)) == quality.silhouette


@pytest.mark.parametrize("name", ["l2", "wasserstein", "hausdorff"])
@pytest.mark.parametrize(("count", "k"), [(40, 3), (5000, 7), (900, 300)])
def test_on_points_the_indices_of_prototypes_are_scikit_learns(name, count, k):
    values = random_data(count, groups=4).lower
    result = sw.hierarchical(sw.Intervals(values, values), sw.Metric(name), k=k)
    for index in ("davies_bouldin", "calinski_harabasz"):
        expected = getattr(metrics, f"{index}_score")(values, result.labels)
        assert getattr(result.quality, index) == pytest.approx(expected, rel=1e-6)


@each_linkage
@pytest.mark.parametrize(("count", "within"), [(3, 1e-9), (129, 1e-9), (2000, 1e-9), (3500, 0.01)])
def test_the_cophenetic_correlation_is_scipys_or_a_sample_of_it(linkage, count, within):
    data = random_data(count, groups=4)
    tree = sw.hierarchical(data, sw.Metric("l2"), linkage, k=2)
    expected, _ = cophenet(tree.merges, pdist(data.bounds.reshape(count, -1)))
    assert tree.quality.cophenetic == tree.cophenetic == pytest.approx(expected, abs=within)


@pytest.mark.parametrize("outlier", [1, 300])
def test_a_sampled_index_is_right_to_a_tenth_or_null(outlier):
    bounds, metric = random_data(9000, groups=3).bounds.copy(), sw.Metric("ichino_yaguchi")
    bounds[7] *= outlier
    data, labels = sw.Intervals.from_pairs(bounds), np.r_[np.arange(8998) % 3, 3, 3]
    matrix, quality = squareform(sw.pdist(data, metric)), sw.evaluate(data, labels, metric)
    exact = metrics.silhouette_score(matrix, labels, metric="precomputed")
    assert quality.silhouette == pytest.approx(exact, rel=0.1)
    assert quality.dunn is None
    matrix **= 2
    masks = [labels == label for label in range(4)]
    within = sum(mask @ matrix @ mask / mask.sum() for mask in masks)
    exact = (matrix.sum() / 9000 - within) / 3 / (within / 8996)
    allowed = (
        [pytest.approx(exact, rel=0.1)] if outlier == 1 else [pytest.approx(exact, rel=0.1), None]
    )
    assert quality.calinski_harabasz in allowed


@pytest.mark.parametrize("seed", range(3))
def test_one_far_object_puts_no_estimate_off(seed):
    values, metric = random_data(9000, seed=seed, groups=2).lower.copy(), sw.Metric("l2")
    labels, values[17] = np.arange(9000) % 2, 99_999
    found = sw.silhouette(sw.Intervals(values, values), labels, metric)
    assert found == pytest.approx(metrics.silhouette_score(values, labels), rel=0.1)
    values, values[17] = values[:3000], 100
    tree = sw.hierarchical(sw.Intervals(values, values), metric)
    assert tree.cophenetic == pytest.approx(cophenet(tree.merges, pdist(values))[0], rel=0.1)


def test_tuning_measures_every_pair_where_samples_leave_its_index_null():
    data, metric = random_data(2400, groups=120), sw.Metric("ichino_yaguchi")
    tuned = sw.tune(data, metric, ks=[60, 120], by="calinski_harabasz")
    labels = sw.hierarchical(data, metric, k=120).labels
    assert sw.evaluate(data, labels, metric).calinski_harabasz is None
    exact = sw.evaluate(data, labels, metric, exact=True).calinski_harabasz
    assert tuned.table[1].quality.calinski_harabasz == pytest.approx(exact)


def test_tuning_by_dunn_measures_every_pair():
    data, metric = random_data(2100, groups=3), sw.Metric("l2")
    tuned = sw.tune(data, metric, ks=[3], by="dunn")
    matrix, same = (
        squareform(sw.pdist(data, metric)),
        tuned.best.labels[:, None] == tuned.best.labels,
    )
    assert tuned.table[0].quality.dunn == pytest.approx(matrix[~same].min() / matrix[same].max())


@pytest.mark.parametrize(("count", "sample", "within"), [(2000, 2000, 1e-9), (5000, 800, 0.02)])
def test_the_silhouette_is_scikit_learns_or_a_sample_of_it(count, sample, within):
    data = random_data(count, groups=4)
    result = sw.kmeans(data, 5, sw.Metric("l2"))
    expected = metrics.silhouette_score(data.bounds.reshape(count, -1), result.labels)
    assert result.quality.silhouette == pytest.approx(expected, abs=within)
    assert sample <= result.quality.sample_size <= min(count, 2 * sample)


@pytest.mark.parametrize("method", [sw.hierarchical, sw.kmeans])
def test_undefined_indices_are_none(method):
    assert method(points(7, classes="a"), k=1).quality == sw.Quality(None, 1, accuracy=1)
    singles = method(points(1, 2, 3, classes="abc"), k=3).quality
    assert singles._replace(cophenetic=None) == sw.Quality(None, 3, 0, None, 1)
    assert method(points(1, 1, 1), k=1).quality == sw.Quality(None, 3)
    copies = method(points(1, 1, 2, 2), k=2).quality
    assert (copies.silhouette, copies.davies_bouldin) == (1, 0)
    assert copies.dunn is copies.calinski_harabasz is None


def test_copies_split_in_two_have_a_silhouette_of_0():
    assert sw.silhouette(points(1, 1, 1, 1), ["a", "a", "b", "b"]) == 0


def test_labels_of_the_wrong_length_are_refused():
    with pytest.raises(sw.InputError, match="one entry for each object"):
        sw.entropy([0, 1], [0, 1, 1])
