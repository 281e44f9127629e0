"""Missing cells: filling them, and labelling objects that have them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import spanwise as sw
from spanwise.data import donors
from tests import naive
from tests.samples import each_metric, random_data, tolerance, with_and_without_moments


def with_gaps(data, gaps, missing, **names):
    parts = (data.lower, data.upper, data.mean, data.std)
    holed = (None if part is None else np.where(gaps, np.nan, part) for part in parts)
    return sw.Intervals(*holed, missing=missing, **names)


def some_gaps(data, share, seed=0):
    return np.random.default_rng(seed).random(data.lower.shape) < share


@with_and_without_moments
@pytest.mark.parametrize(("count", "share"), [(6, 0.2), (40, 0.5), (300, 0.05)])
def test_filling_equals_the_twin(moments, count, share):
    data = random_data(count, 4, moments=moments, groups=3)
    gaps = some_gaps(data, share)
    objects = [
        [None if gap else cell for cell, gap in zip(*row, strict=True)]
        for row in zip(naive.objects_of(data), gaps, strict=True)
    ]
    filled = with_gaps(data, gaps, "neighbors")
    assert_allclose(naive.objects_of(filled), naive.filled_from_neighbors(objects), atol=1e-12)


@pytest.mark.parametrize("stray_gaps", [0, 0.03, 0.4])
def test_groups_that_each_lack_whole_features_take_them_from_each_other(stray_gaps):
    data = random_data(270, 7)
    sides = np.arange(270)[:, None] % 2
    data = sw.Intervals(data.lower + 100 * sides, data.upper + 100 * sides)
    gaps = some_gaps(data, stray_gaps) | (np.array([0, 0, 0, 1, 1, 2, 2]) == sides)
    gaps[:, -1] = False
    objects = [
        [None if gap else cell for cell, gap in zip(*row, strict=True)]
        for row in zip(naive.objects_of(data), gaps, strict=True)
    ]
    filled = with_gaps(data, gaps, "neighbors")
    assert_allclose(naive.objects_of(filled), naive.filled_from_neighbors(objects), atol=1e-12)


def test_filling_ignores_units_and_the_number_of_threads(on_threads):
    data = random_data(2000, 5, groups=4)
    gaps, factors = some_gaps(data, 0.2), 2.0 ** np.array([0, 300, -300, 7, -7])
    one, four = (on_threads(n, lambda: with_gaps(data, gaps, "neighbors")) for n in (1, 4))
    scaled = with_gaps(sw.Intervals(data.lower * factors, data.upper * factors), gaps, "neighbors")
    assert_array_equal(one.bounds, four.bounds)
    assert_array_equal(scaled.bounds, one.bounds * factors[:, None])


def test_a_sample_of_donors_serves_even_a_rare_feature(monkeypatch):
    monkeypatch.setattr(donors, "MOST_CANDIDATES", 50)
    level = 100.0 * (np.arange(3000) % 2)[:, None] + np.zeros(3)
    gaps = np.zeros(level.shape, bool)
    gaps[:2990, 2] = True
    filled = with_gaps(sw.Intervals(level, level + 1), gaps, "neighbors")
    assert_array_equal(filled.lower, level)


CELLS = [[[0, 1], [5, 6]], [None, None], [[0, 2], None], [[None, 9], [1, 2]]]


def test_what_is_dropped_or_filled_is_named():
    names = {"ids": "abcd", "features": "xy", "classes": "pqrs", "keys": {"n": [1, 2, 3, 4]}}
    data = sw.Intervals.from_pairs(CELLS, missing="neighbors", **names)
    assert (data.ids, data.classes, data.keys) == (tuple("acd"), tuple("prs"), {"n": tuple("134")})
    assert data.bounds[1:].tolist() == [[[0, 2], [5, 6]], [[0, 9], [1, 2]]]  # the 9 was given
    assert "left out: 'b'" in data.warnings[0]
    assert "'c' ('y'), 'd' ('x')" in data.warnings[1]
    kept = sw.Intervals.from_pairs(CELLS, missing="keep")
    dropped = kept.without_gaps("drop")
    assert (dropped.ids, kept.has_gaps) == (("0",), True)
    assert "left out: '1', '2', '3'" in dropped.warnings[0]


@pytest.mark.parametrize(
    ("cells", "options", "words"),
    [
        (CELLS, {}, r"intervals\[1\]\[0\].* is null.*missing to neighbors"),
        ([[[0, 1], None], [None, [0, 1]]], {"missing": "neighbors"}, "shares another"),
        ([[[0, 1], None]], {"missing": "neighbors"}, "feature '1' is missing in every object"),
        ([[[0, 1], "x"]], {"missing": "keep"}, "must be a pair"),
        ([[[0, 1], None]], {"missing": "keep", "mean": [[None, 1]], "std": [[0, 0]]}, "is missing"),
        ([[[0, 1]]], {"keys": {"n": [1, 2]}}, "has 2 entries"),
        ([[[0, 1]]], {"missing": "mean"}, "is not known"),
    ],
)
def test_refusals_name_the_cause(cells, options, words):
    with pytest.raises(sw.InputError, match=words):
        sw.Intervals.from_pairs(cells, **options)


@pytest.mark.parametrize(
    "compute",
    [
        sw.pdist,
        sw.hierarchical,
        sw.tune,
        lambda data: sw.kmeans(data, 1),
        lambda data: sw.nearest(data, 1),
        lambda data: sw.cdist(random_data(2, 2), data),
        lambda data: sw.evaluate(data, [0, 0, 1, 1]),
    ],
)
def test_only_assign_takes_gaps(compute):
    with pytest.raises(sw.InputError, match="only assign takes gaps"):
        compute(sw.Intervals.from_pairs(CELLS, missing="keep"))


@each_metric
@with_and_without_moments
def test_assigning_measures_the_features_that_are_there(spec, moments):
    data, new = random_data(20, moments=moments), random_data(12, seed=1, moments=moments)
    spec, gaps = spec | {"scale": "bounds"}, some_gaps(new, 0.4)
    gaps[gaps.all(axis=1), 0] = False
    model = sw.hierarchical(data, sw.Metric(**spec), k=4).model
    expected = []
    for x, row in zip(naive.objects_of(new), gaps, strict=True):
        distance = naive.Distance(naive.objects_of(data), **spec).without(row)
        expected.append(naive.assign(x, model, distance))
    found = sw.assign(with_gaps(new, gaps, "keep"), model)
    assert_array_equal(found.labels, [label for label, _ in expected])
    assert_allclose(found.distances, [each for _, each in expected], atol=tolerance(spec))


def test_a_feature_that_the_data_lack_is_a_gap_in_each_object():
    data = random_data(60, groups=3, features=3)
    named = sw.Intervals(data.lower, data.upper, features="abc")
    model = sw.kmeans(named, 3, sw.Metric("l2"), fuzziness=2, adaptive="per_cluster").model
    found = sw.assign(sw.Intervals.from_pairs(data.bounds[:, [2, 0]], features="ca"), model)
    squares = np.square(data.bounds[:, None] - model.prototypes.bounds).sum(axis=-1)
    costs = (squares * model.feature_weights)[..., [0, 2]].sum(axis=-1)
    assert_array_equal(found.labels, costs.argmin(axis=1))
    assert_allclose(found.memberships, 1 / costs / (1 / costs).sum(axis=1, keepdims=True))
    assert "60 objects, with gaps in 'b'" in found.warnings[0]
    with pytest.raises(sw.InputError, match="adds 'z'"):
        sw.assign(sw.Intervals([[0, 0]], [[1, 1]], features="az"), model)
    with pytest.raises(sw.InputError, match="has no whole cell"):
        sw.assign(sw.Intervals.from_pairs([[None]], features="a", missing="keep"), model)


def test_a_cell_of_no_weight_is_nothing_to_measure():
    model = sw.kmeans(random_data(9, features=2), 2, sw.Metric("l2", weights=[1, 0])).model
    with pytest.raises(sw.InputError, match="has no whole cell"):
        sw.assign(sw.Intervals.from_pairs([[None, [6, 8]]], missing="keep"), model)
