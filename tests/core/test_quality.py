import numpy as np
import pytest
from sklearn import metrics

import spanwise as sw
from tests import naive
from tests.samples import each_metric, points, random_data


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
def test_the_silhouette_equals_the_twin(spec):
    data, labels = random_data(25), [0] * 12 + [1] * 12 + [2]
    objects = naive.objects_of(data)
    expected = naive.silhouette(naive.matrix(objects, objects, **spec), labels)
    assert sw.silhouette(data, labels, sw.Metric(**spec)) == pytest.approx(expected)


@pytest.mark.parametrize(("count", "sample", "within"), [(2000, 2000, 1e-9), (5000, 800, 0.02)])
def test_the_silhouette_is_scikit_learns_or_a_sample_of_it(count, sample, within):
    data = random_data(count, groups=4)
    result = sw.kmeans(data, 5, sw.Metric("l2"))
    expected = metrics.silhouette_score(data.bounds.reshape(count, -1), result.labels)
    assert result.quality.silhouette == pytest.approx(expected, abs=within)
    assert result.quality.sample_size == sample


@pytest.mark.parametrize("method", [sw.hierarchical, sw.kmeans])
def test_undefined_indices_are_none(method):
    assert method(points(7, classes="a"), k=1).quality == (None, 1, None, None, 1)
    assert method(points(1, 2, 3, classes="abc"), k=3).quality == (None, 3, 0, None, 1)
    assert method(points(1, 2, 3), k=1).quality == (None, 3, None, None, None)


def test_copies_split_in_two_have_a_silhouette_of_0():
    assert sw.silhouette(points(1, 1, 1, 1), ["a", "a", "b", "b"]) == 0


def test_labels_of_the_wrong_length_are_refused():
    with pytest.raises(sw.InputError, match="one entry for each object"):
        sw.entropy([0, 1], [0, 1, 1])
