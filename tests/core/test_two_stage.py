import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster.hierarchy import is_valid_linkage

import spanwise as sw
from tests import naive
from tests.samples import each_linkage, each_metric, random_data, transformed


@each_linkage
@pytest.mark.parametrize("name", ["l2", "p_distance"])
def test_groups_of_copies_weigh_as_much_as_the_copies(linkage, name):
    copies = (np.random.default_rng(0).random(2500) ** 3 * 12).astype(int)
    data, metric = transformed(random_data(12), order=copies), sw.Metric(name)
    tree = sw.hierarchical(data, metric, linkage, k=2400, strategy="two_stage")
    assert len(set(tree.labels)) == 2400
    tree = sw.hierarchical(data, metric, linkage, strategy="two_stage")
    assert not tree.approximate
    assert_allclose(
        tree.merges[:, 2], sw.hierarchical(data, metric, linkage).merges[:, 2], atol=1e-9
    )


@pytest.mark.parametrize("linkage", ["complete", "single", "weighted"])
def test_the_second_stage_is_the_twins_tree_of_the_groups_means(linkage, monkeypatch):
    monkeypatch.setattr(
        "spanwise.clustering.hierarchical.tree_method.group_count", lambda count, k: 30
    )
    tree = sw.hierarchical(random_data(400), sw.Metric("l2"), linkage, strategy="two_stage")
    means = [cluster.prototype.tolist() for cluster in tree.cut(k=tree.max_k).clusters]
    expected = naive.tree(naive.matrix(means, means, name="l2"), linkage)
    assert_allclose(tree.merges[1 - tree.max_k :, 2], np.array(expected)[:, 2])
    assert not tree.merges[: 1 - tree.max_k, 2].any()


@each_metric
def test_it_finds_clear_groups_and_says_that_it_is_approximate(spec):
    classes = np.arange(3000) % 4
    data = random_data(3000)
    lower = data.lower + 200 * classes[:, None]
    data = sw.Intervals(lower, lower + 60 + data.upper - data.lower)
    tree = sw.hierarchical(data, sw.Metric(**spec), "average", k=4, strategy="two_stage")
    assert_array_equal(tree.labels, classes)
    assert is_valid_linkage(tree.merges)
    assert 1000 <= tree.max_k < 3000
    assert "approximate" in tree.warnings[0]
    with pytest.raises(sw.InputError, match="groups of this two-stage tree"):
        tree.cut(k=tree.max_k + 1)


def test_a_few_outliers_among_copies_are_not_lost_by_sampling():
    values = np.zeros((60_000, 1))
    values[[7, 30_000, 59_999], 0] = 1, 2, 4
    tree = sw.hierarchical(sw.Intervals(values, values), k=4, strategy="two_stage")
    assert [cluster.size for cluster in tree.clusters] == [59_997, 1, 1, 1]
