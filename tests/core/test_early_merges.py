"""The merges that neighbours prove, tried on data that SciPy and the twins can still take."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.cluster import hierarchy

import spanwise as sw
from spanwise.clustering.hierarchical import builder, by_search, early_merges, merges
from tests.core.test_large_defaults import assert_valid_on_ties
from tests.samples import LINKAGES, METRICS, name_of, random_data, transformed

each_linkage = pytest.mark.parametrize("linkage", ["complete", "average", "weighted", "ward"])


@pytest.fixture(params=[2, 9, 32])
def proved(request, monkeypatch):
    """Makes small trees merge early, from so many neighbours. Lists how many merges that made."""
    counts = []

    def counting(*arguments):
        clusters, pairs, heights = early_merges.merge_early(*arguments)
        counts.append(len(heights))
        return clusters, pairs, heights

    monkeypatch.setattr(merges, "WORTH_ORDERING", 2)
    monkeypatch.setattr(merges, "useful_neighbors", lambda count, *_: min(request.param, count - 1))
    monkeypatch.setattr(merges, "merge_early", counting)
    return counts


@each_linkage
@pytest.mark.parametrize("spec", METRICS, ids=name_of)
def test_the_tree_is_scipys(proved, linkage, spec):
    data = random_data(400, 4, groups=6, moments=True)
    metric = sw.Metric(**spec, scale="range", weights=range(1, 5))
    expected = hierarchy.linkage(sw.pdist(data, metric), linkage)
    assert_allclose(sw.hierarchical(data, metric, linkage).merges, expected, rtol=1e-9)
    assert proved[0] > 40


@each_linkage
@pytest.mark.parametrize("seed", range(6))
@pytest.mark.lengthy
def test_heavy_tails_and_little_memory_give_scipys_tree(proved, linkage, seed):
    lower = np.random.default_rng(seed).standard_cauchy((1500, 1 + seed))
    data = sw.Intervals(lower, lower + 1)
    tree = sw.hierarchical(data, "l2", linkage, memory=builder.least_memory(1500))
    assert_allclose(tree.merges, hierarchy.linkage(sw.pdist(data, "l2"), linkage), rtol=1e-8)


@each_linkage
@pytest.mark.parametrize("seed", range(8))
def test_ties_and_copies_give_a_valid_tree(proved, linkage, seed):
    assert_valid_on_ties(200, linkage, seed)


@pytest.mark.parametrize("linkage", LINKAGES)
@pytest.mark.parametrize("metric", ["l2", "mu_sigma", "p_distance"])
@pytest.mark.parametrize("distinct", [1, 2, 300])
def test_copies_count_as_often_as_they_occur(proved, monkeypatch, linkage, metric, distinct):
    monkeypatch.setattr(merges, "WORTH_SEARCHING", 2)
    monkeypatch.setattr(by_search, "_FEWEST_CLUSTERS", 50)
    monkeypatch.setattr(by_search, "MOST_FOR_WARD", 1)
    data = random_data(distinct, groups=5)[np.random.default_rng(0).zipf(1.2, 900) % distinct]
    expected = hierarchy.cophenet(hierarchy.linkage(sw.pdist(data, metric), linkage))
    found = hierarchy.cophenet(sw.hierarchical(data, metric, linkage).merges)
    assert_allclose(found, expected, rtol=1e-9)


@each_linkage
@pytest.mark.parametrize(("factor", "shift"), [(1e-90, 0), (1e90, 0), (1, 1e9)])
def test_the_tree_keeps_its_digits_at_any_magnitude(proved, linkage, factor, shift):
    data = transformed(random_data(400, groups=4), factor, shift)
    expected = hierarchy.linkage(sw.pdist(data, "l2") / factor, linkage)
    assert_allclose(sw.hierarchical(data, "l2", linkage).merges / [1, 1, factor, 1], expected)


@each_linkage
@pytest.mark.parametrize("groups", [1, 40], ids=["all pairs", "by search"])
def test_a_tree_that_is_large_enough_by_itself_is_scipys(linkage, groups):
    data = random_data(3500, 12, groups=groups)
    assert early_merges.useful_neighbors(len(data), 16, builder.default_memory())
    expected = hierarchy.linkage(sw.pdist(data), linkage)
    assert_allclose(sw.hierarchical(data, None, linkage).merges, expected, rtol=1e-9)


@pytest.fixture(params=[2, 40])
def scans(request, proved, monkeypatch):
    """Makes small trees go on with so many nearest clusters. Lists the merges of each such step."""
    counts = []

    def counting(*arguments):
        clusters, pairs, heights = early_merges.merge_further(*arguments)
        counts.append(len(heights))
        return clusters, pairs, heights

    monkeypatch.setattr(
        merges, "further_neighbors", lambda left, _: int(min(request.param, left - 1))
    )
    monkeypatch.setattr(merges, "merge_further", counting)
    monkeypatch.setattr(merges, "_MOST_LEFT", 1)
    return counts


@each_linkage
@pytest.mark.parametrize("metric", ["mu_sigma", "l1", "p_distance"])
def test_merges_that_the_nearest_clusters_prove_are_scipys(scans, linkage, metric):
    data = random_data(400, 4, groups=6, moments=True)
    expected = hierarchy.linkage(sw.pdist(data, metric), linkage)
    assert_allclose(sw.hierarchical(data, metric, linkage).merges, expected, rtol=1e-9)
    assert scans[0] > 5


@each_linkage
@pytest.mark.parametrize("seed", range(3))
def test_ties_among_the_nearest_clusters_give_a_valid_tree(scans, linkage, seed):
    assert_valid_on_ties(200, linkage, seed)


def test_only_clusters_whose_rows_are_far_from_fitting_are_scanned():
    assert early_merges.further_neighbors(400_000, 3 * 10**9) == 128
    assert early_merges.further_neighbors(60_000, 3 * 10**9) == 0
