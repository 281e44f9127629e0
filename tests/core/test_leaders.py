"""Rough leaders."""

import json
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import spanwise as sw
from tests import naive
from tests.samples import each_metric, points, random_data


def parted_groups(count, features, centres, seed=0):
    random = np.random.default_rng(seed)
    classes = random.integers(len(centres), size=count)
    middles = np.asarray(centres)[classes] + random.normal(size=(count, features))
    radii = random.uniform(1, 2, (count, features))
    return sw.Intervals(middles - radii, middles + radii, classes=classes)


def as_lists(found):
    return found.labels.tolist(), found.leaders.tolist(), found.boundary


@each_metric
def test_it_equals_its_twin_even_where_a_threshold_is_a_distance(spec):
    data, metric = random_data(300, groups=2), sw.Metric(**spec, scale="range")
    matrix = sw.cdist(data, data, metric)
    lower, upper = np.sort(matrix[0])[[20, 60]]
    found = sw.leaders(data, metric, lower_threshold=lower, upper_threshold=upper)
    assert as_lists(found) == naive.leaders(matrix.tolist(), lower, upper)
    assert any(found.boundary)


def test_it_equals_its_twin_with_many_leaders_and_ties_over_several_chunks():
    data = sw.Intervals.from_pairs(random_data(1600, 5).bounds.round())
    found = sw.leaders(data, "l2", lower_threshold=1, upper_threshold=2)
    assert len(found.leaders) > 600
    assert as_lists(found) == naive.leaders(sw.cdist(data, data, "l2").tolist(), 1, 2)


@each_metric
@pytest.mark.parametrize("split", [3, 170])
def test_two_batches_equal_one_run_on_both(spec, split):
    data, metric = random_data(400, moments=True, groups=3), sw.Metric(**spec, scale="range")
    upper = np.quantile(sw.pdist(data[:split], metric), 0.1)
    first = sw.leaders(data[:split], metric, upper_threshold=upper)
    model = sw.Model.from_dict(json.loads(json.dumps(first.model.to_dict())))
    second = sw.leaders(data[split:], init_model=model)
    # Under the first batch's scaling, which the model holds.
    start = sw.Model.from_dict(model.to_dict() | _first_leader(model))
    whole = sw.leaders(data, init_model=start)
    assert_array_equal(np.r_[first.labels, second.labels], whole.labels)
    assert_array_equal(np.r_[first.leaders[1:], second.leaders + split], whole.leaders)
    assert first.boundary + second.boundary == whole.boundary
    assert_array_equal(second.model.prototypes.bounds, whole.model.prototypes.bounds)


def _first_leader(model):
    parts = model.to_dict()
    return {
        name: parts[name] and parts[name][:1] for name in ("prototypes", "mean", "std", "reach")
    }


def test_unscaled_batches_equal_a_plain_run_on_both():
    data, thresholds = random_data(500, groups=4), {"lower_threshold": 2, "upper_threshold": 4}
    first, whole = (sw.leaders(each, "hausdorff", **thresholds) for each in (data[:2], data))
    second = sw.leaders(data[2:], init_model=first.model)
    assert_array_equal(np.r_[first.labels, second.labels], whole.labels)
    assert second.model.to_dict() | {"agreement": 1} == whole.model.to_dict() | {"agreement": 1}
    last = sw.leaders(data[7], init_model=whole.model, explain=True)
    assert sum(cluster.size for cluster in last.clusters) == 1
    assert len(last.clusters) == len(last.explanation.sentences) == len(whole.leaders)


@pytest.mark.parametrize("count", [30, 400, 20_000])
@pytest.mark.parametrize(
    "centres",
    [
        [[0], [25], [250]],
        [[0, 0], [20, 0], [0, 20], [20, 20]],
        9 * np.eye(5, 12) + 9 * np.eye(5, 12, 5),
    ],
    ids=["nested", "plane", "wide"],
)
def test_with_no_thresholds_it_finds_well_parted_groups(count, centres):
    data = parted_groups(count, len(centres[0]), centres)
    found = sw.leaders(data)
    assert sw.adjusted_rand(found.labels, data.classes) == 1
    assert found.lower_threshold == found.upper_threshold / 2
    assert not found.warnings


def test_copies_are_groups_only_if_few_objects_differ():
    assert sw.leaders(points(*[0, 1, 3] * 20)).labels.tolist() == [0, 1, 2] * 20
    data = parted_groups(90, 2, [[0, 0], [30, 30]])[np.arange(450) % 90]
    assert sw.adjusted_rand(sw.leaders(data).labels, data.classes) == 1
    assert sw.leaders(points(*[0, 10, 20, 50, 90] * 20)).labels.tolist() == [0, 1, 2, 3, 4] * 20
    assert sw.leaders(points(4, 4, 4)).labels.tolist() == [0, 0, 0]


@pytest.mark.parametrize("seed", range(3))
def test_rounded_values_are_not_each_a_group(seed):
    noise, classes = np.random.default_rng(seed).normal(size=3000), np.arange(3000) % 3
    assert (
        sw.adjusted_rand(sw.leaders(points(*(noise + 15 * classes).round())).labels, classes) == 1
    )
    cloud = noise[:180].reshape(90, 2).round()
    for values in (cloud, (noise[:, None] / 2).round()):
        assert "a threshold" in sw.leaders(sw.Intervals(values - 1, values + 1)).warnings[0]


@pytest.mark.parametrize("seed", range(5))
def test_chance_clumps_along_a_line_are_no_groups(seed):
    random = np.random.default_rng(seed)
    few, rounded = (random.normal(size=count) + 50 * (np.arange(count) % 3) for count in (30, 600))
    for values in (few, rounded.round()):
        assert sw.leaders(points(*values)).labels.tolist() == [0, 1, 2] * (len(values) // 3)
    for cloud in (
        points(*random.normal(size=500)),
        random_data(50, 2, seed),
        random_data(500, 6, seed),
    ):
        assert "no well-parted groups" in sw.leaders(cloud).warnings[0]


def test_a_later_batch_may_be_all_leaders():
    model = sw.leaders(points(-5), "l2", upper_threshold=1).model
    assert len(sw.leaders(points(*range(300)), init_model=model).leaders) == 300


@pytest.mark.parametrize(("count", "made"), [(300, "270"), (60_000, "10,000")])
def test_a_threshold_that_makes_nearly_every_object_a_leader_is_refused(count, made):
    with pytest.raises(
        sw.InputError, match=rf"upper_threshold: .* {made} leaders of the first {made} .* Raise"
    ):
        sw.leaders(random_data(count), upper_threshold=1e-9)


def test_boundaries_that_would_fill_memory_are_refused():
    corners = np.r_[np.eye(120), np.zeros((20_000, 120))]
    with pytest.raises(sw.InputError, match="lower_threshold: leaves objects in the boundaries"):
        sw.leaders(sw.Intervals(corners, corners), "hausdorff", upper_threshold=1.2)


def test_memory_follows_the_leaders_and_not_their_product_with_the_objects():
    data = random_data(100_000, 2)
    tracemalloc.start()
    found = sw.leaders(data, "hausdorff", lower_threshold=0.9, upper_threshold=0.9)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(found.leaders) > 500
    assert peak < len(data) * len(found.leaders) / 2


def test_beyond_the_upper_threshold_of_every_leader_an_object_is_an_outlier():
    model = sw.leaders(points(0, 1, 10), "hausdorff", upper_threshold=3).model
    found = sw.assign(points(3, 6.5, 8), model)
    assert (found.labels.tolist(), found.outliers.tolist()) == ([0, 1, 1], [1])


def test_crossed_thresholds_and_another_methods_model_are_refused():
    data = random_data(9)
    with pytest.raises(sw.InputError, match="lower_threshold: is above the upper"):
        sw.leaders(data, lower_threshold=2, upper_threshold=1)
    with pytest.raises(sw.InputError, match="init_model: is not from leaders"):
        sw.leaders(data, init_model=sw.kmeans(data, 2).model)
