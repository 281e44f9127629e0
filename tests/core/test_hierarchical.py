import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

import spanwise as sw
from spanwise.clustering.hierarchical import builder
from spanwise.clustering.hierarchical.builder import least_memory
from tests import naive
from tests.samples import (
    each_linkage,
    each_metric,
    points,
    random_data,
    tolerance,
    with_and_without_moments,
)


def assert_greedy(merges, distances, linkage):
    """Whatever it does with ties, each merge joins a closest pair, at their linkage."""
    count = len(distances)
    table = np.full((2 * count - 1, 2 * count - 1), np.inf)
    table[:count, :count] = distances + np.diag(np.full(count, np.inf))
    sizes = np.r_[np.ones(count), merges[:, 3]]
    for new, (s, t, height, _) in enumerate(merges, count):
        s, t = int(s), int(t)
        assert_allclose([table[s, t], table.min()], height, atol=1e-7)
        ds, dt, ns, nt = table[s], table[t], sizes[s], sizes[t]
        ward = (sizes + ns) * ds**2 + (sizes + nt) * dt**2 - sizes * height**2
        table[new] = table[:, new] = {
            "complete": np.maximum(ds, dt),
            "single": np.minimum(ds, dt),
            "average": (ns * ds + nt * dt) / (ns + nt),
            "weighted": (ds + dt) / 2,
            "ward": np.sqrt(np.maximum(ward, 0) / (sizes + ns + nt)),
        }[linkage]
        table[[s, t]] = table[:, [s, t]] = np.inf


@each_metric
@each_linkage
def test_trees_and_cuts_equal_the_twin(spec, linkage):
    data = random_data(20, moments=True)
    objects = naive.objects_of(data)
    expected = naive.tree(naive.matrix(objects, objects, **spec), linkage)
    tree = sw.hierarchical(data, sw.Metric(**spec), linkage)
    assert_allclose(tree.merges, expected, atol=5 * tolerance(spec))
    for k in range(1, 21):
        assert tree.cut(k=k).labels.tolist() == naive.cut(expected, k)


@each_linkage
@pytest.mark.parametrize(
    ("name", "count", "groups"),
    [(name, count, 1) for name in ("p_distance", "l1") for count in (2, 129, 900)]
    + [("l1", 2500, 12)],
)
@pytest.mark.parametrize("memory", [None, 1, 8], ids=["ample", "least", "tight"])
def test_merges_equal_scipys_in_any_memory(linkage, name, count, groups, memory):
    data, metric = random_data(count, 5, groups=groups), sw.Metric(name)
    tree = sw.hierarchical(data, metric, linkage, memory=memory and memory * least_memory(count))
    expected = hierarchy.linkage(sw.pdist(data, metric), linkage)
    assert_allclose(tree.merges, expected, rtol=1e-10)
    assert_array_equal(tree.leaf_order, hierarchy.leaves_list(expected))


@each_linkage
@pytest.mark.parametrize("direction", [1, -1])
def test_a_sorted_chain_equals_scipys(linkage, direction):
    gaps = np.sort(np.random.default_rng(0).random(1500) + 1)
    data, metric = points(*np.cumsum(gaps)[::direction]), sw.Metric("l2")
    expected = hierarchy.linkage(sw.pdist(data, metric), linkage)
    assert_allclose(sw.hierarchical(data, metric, linkage).merges, expected, rtol=1e-9)


@each_linkage
@pytest.mark.parametrize("seed", range(6))
def test_ties_give_a_valid_tree_in_any_memory(linkage, seed):
    lower = np.random.default_rng(seed).integers(0, 4, (150, 1 + seed)) / 10
    data, metric = sw.Intervals(lower, lower), sw.Metric("hausdorff", order=1 + seed % 2)
    for memory in (None, least_memory(150)):
        merges = sw.hierarchical(data, metric, linkage, memory=memory).merges
        assert hierarchy.is_valid_linkage(merges)
        assert_greedy(merges, squareform(sw.pdist(data, metric)), linkage)


@each_linkage
def test_tied_merges_are_cut_into_exactly_k(linkage):
    tree = sw.hierarchical(points(0, 1, 10, 11), linkage=linkage, k=3)
    assert tree.labels.tolist() in ([0, 0, 1, 2], [0, 1, 2, 2])


@each_metric
@each_linkage
def test_thousands_of_copies_give_k_clusters(spec, linkage):
    data = sw.Intervals.from_pairs([[[0.1, 49.1]]] * 3000)
    tree = sw.hierarchical(data, sw.Metric(**spec), linkage, k=2)
    assert set(tree.labels) == {0, 1}
    assert not tree.merges[:, 2].any()
    assert sorted(tree.leaf_order) == list(range(3000))
    assert [cluster.prototype.tolist() for cluster in tree.clusters] == [[[0.1, 49.1]]] * 2


def test_a_cut_by_height_includes_the_merge_at_it():
    tree = sw.hierarchical(random_data(40))
    for height in [0, *tree.merges[::7, 2], 1e300]:
        expected = hierarchy.fcluster(tree.merges, height, "distance")
        assert tree.cut(height=height).labels.tolist() == naive.renumber(list(expected))


def test_a_tree_alone_has_no_partition():
    tree = sw.hierarchical(points(1))
    assert tree.merges.shape == (0, 4)
    assert (tree.labels, tree.clusters, tree.quality) == (None, None, None)


@each_metric
@with_and_without_moments
def test_clusters_have_their_size_hull_and_best_prototype(spec, moments):
    data, spec = random_data(24, 2, moments=moments, groups=3), spec | {"scale": "range"}
    tree = sw.hierarchical(data, sw.Metric(**spec), k=3)
    objects = naive.objects_of(data)
    distance = naive.Distance(objects, **spec)
    for label, cluster in enumerate(tree.clusters):
        own, members = tree.labels == label, naive.members_of(objects, tree.labels, label)
        assert cluster.size == len(members)
        assert_array_equal(cluster.hull.T, [data.lower[own].min(0), data.upper[own].max(0)])
        shown = cluster.prototype
        if cluster.mean is not None:
            assert_allclose(shown, data.bounds[own].mean(axis=0))
            shown = np.column_stack([shown, cluster.mean, cluster.std])
        ours, best = (
            sum(distance.powered(member, prototype) for member in members)
            for prototype in (shown.tolist(), naive.prototype_of(members, distance))
        )
        assert ours == pytest.approx(best, rel=1e-9)


def test_a_large_clusters_medoid_is_among_its_most_central():
    data, metric = random_data(3000), sw.Metric("p_distance")
    (cluster,) = sw.hierarchical(data, metric, k=1).clusters
    sums = np.square(sw.cdist(data, data, metric)).sum(axis=1)
    (medoid,) = np.flatnonzero((data.bounds == cluster.prototype).all(axis=(1, 2)))
    assert sums[medoid] <= 1.01 * sums.min()


@each_linkage
@pytest.mark.parametrize("width", [0, 1e-6])
def test_the_default_metric_finds_groups_of_narrow_intervals(linkage, width):
    classes = np.arange(90) % 3
    lower = (100 * classes[:, None] + np.random.default_rng(0).normal(size=(90, 2))) * [1, 1e6]
    data = sw.Intervals(lower, lower + width)
    assert_array_equal(sw.hierarchical(data, linkage=linkage, k=3).labels, classes)
    assert_array_equal(sw.kmeans(data, 3).labels, classes)


@each_linkage
def test_the_matrix_is_never_held(linkage):
    data = random_data(3500)
    sw.warm_up()
    for memory, most in ((None, 0.4 * 8 * 3500**2 / 2), (2_000_000, 5_000_000)):
        tracemalloc.start()
        sw.hierarchical(data, linkage=linkage, memory=memory)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < most


def test_too_little_memory_is_refused_with_what_is_needed():
    with pytest.raises(sw.MemoryLimitError, match="at least 12,800 bytes"):
        sw.hierarchical(random_data(100), memory=1000)


@pytest.mark.parametrize("linkage", ["complete", "average"])
def test_a_slope_longer_than_the_memory_is_not_walked_again_and_again(linkage, monkeypatch):
    values, fetched = np.arange(3000.0) ** 2 + np.random.default_rng(0).random(3000) / 4, []
    fill_rows = builder.fill_rows
    monkeypatch.setattr(builder, "fill_rows", lambda *a: (fetched.append(len(a[4])), fill_rows(*a)))
    tree = sw.hierarchical(points(*values), sw.Metric("hausdorff"), linkage, memory=3_000_000)
    assert_allclose(tree.merges, hierarchy.linkage(values[:, None], linkage))
    assert sum(fetched) < 8 * len(values)
