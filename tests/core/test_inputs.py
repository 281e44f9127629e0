"""What only Python callers can pass. The service's tests cover what JSON can carry."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import spanwise as sw
from tests.samples import points, random_data


@pytest.mark.parametrize(
    "form",
    [
        np.asfortranarray,
        lambda table: table.astype(np.float32),
        lambda table: table.astype(np.uint8),
        lambda table: table.astype(object),
        lambda table: table.astype(">f8"),
        np.ndarray.tolist,
        list,
    ],
)
def test_any_form_of_table_gives_the_same_distances(form):
    lower = np.arange(12.0).reshape(4, 3)
    expected = sw.pdist(sw.Intervals(lower, lower * 2))
    assert_array_equal(sw.pdist(sw.Intervals(form(lower), form(lower * 2))), expected)


@pytest.mark.parametrize(
    ("lower", "message"),
    [
        (np.array([[0, np.nan]]), r"lower\[0\]\[1\]: object 0, feature 1: is NaN"),
        (np.ma.array([[0, 0]], mask=[[0, 1]]), r"lower\[0\]\[1\].*NaN"),
        (np.array([[True, False]]), "boolean"),
        (np.array([["0", "0"]]), "text"),
        (np.array([[1j, 0]]), "complex"),
        (np.zeros((1, 2), "timedelta64[s]"), "timedelta64"),
        (np.zeros((1, 2, 1)), "is a list"),
        (np.zeros((2, 2)), "upper: is 1 x 2. Give 2 x 2"),
        (np.zeros(2), "one entry for each feature"),
        (np.zeros((0, 2)), "no objects"),
        (0, "one row for each object"),
    ],
)
def test_what_is_not_a_table_of_numbers_is_refused(lower, message):
    with pytest.raises(sw.InputError, match=message):
        sw.Intervals(lower, [[1, 1]])


def test_a_data_set_cannot_be_changed_after_it_is_checked():
    pairs = np.array([[[0.0, 1.0]]])
    data = sw.Intervals.from_pairs(pairs)
    pairs[0, 0, 0] = 5
    assert data.lower[0, 0] == 0
    for each in (data, pickle.loads(pickle.dumps(data))):
        with pytest.raises(ValueError, match="read-only"):
            each.lower[0, 0] = 5


def test_a_mean_outside_its_interval_by_rounding_is_moved_inside():
    assert sum([0.1] * 3) / 3 > 0.1
    assert sw.Intervals([[0.1]], [[0.1]], [[sum([0.1] * 3) / 3]], [[0]]).mean == 0.1


def test_numpy_numbers_serve_as_options():
    data, two = random_data(20), np.int32(2)
    ours = sw.Metric("hausdorff", order=two, weights=np.arange(3, dtype=np.float32))
    plain = sw.Metric("hausdorff", weights=[0, 1, 2])
    result = sw.kmeans(data, two, ours, init=np.array([0, 1], np.uint8), max_iter=np.int8(99))
    assert result.criterion == sw.kmeans(data, 2, plain, init=[0, 1]).criterion
    assert len(sw.hierarchical(data, ours, k=two).clusters) == 2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sw.Metric("euclidean"), "Use one of: p_distance"),
        (lambda: sw.Metric("p_distance", alpha=float("nan")), "from 0 to 1"),
        (lambda: sw.Metric("p_distance", pdf="cauchy"), "uniform, normal"),
        (lambda: sw.Metric("l2", scale="z"), "range, centers, bounds"),
        (lambda: sw.hierarchical(points(1), linkage="median"), "complete, single"),
        (lambda: sw.hierarchical(points(1, 2), k=1.5), "whole number"),
        (lambda: sw.hierarchical(points(1, 2)).cut(), "Give k or height"),
        (lambda: sw.Metric("l2", weights={0: 5, 1: 7}), "weights: must be a list"),
        (lambda: sw.kmeans(points(1, 2), 2, init={0, 1}), "init: must be a list"),
        (lambda: points(1, 2, ids={"a", "b"}), "ids: must be a list"),
        (lambda: points(1, 2, classes=np.array([1, np.nan])), r"classes\[1\]: is not a name"),
        (lambda: sw.Tree.from_merges(points(1, 2), None, [[0, 2, 1, 2]]), "linkage matrix"),
        (lambda: sw.kmeans(points(1, 2), True), "whole number"),
    ],
)
def test_bad_options_name_what_would_work(call, message):
    with pytest.raises(sw.InputError, match=message):
        call()
