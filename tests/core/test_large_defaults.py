"""What k-means and trees do differently on large data, tried on data that twins can still take."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

import spanwise as sw
from spanwise.clustering.hierarchical import by_search, merges
from tests.core.test_hierarchical import assert_greedy
from tests.samples import METRICS, each_kmeans_metric, name_of, points, random_data, transformed

TRIANGULAR = [spec for spec in METRICS if sw.Metric(**spec).definition.obeys_triangle]
BY_SEARCH = [pytest.param("single", spec, id=f"single-{name_of(spec)}") for spec in TRIANGULAR]
BY_SEARCH += [
    pytest.param("ward", {"name": name}, id=f"ward-{name}") for name in ("l2", "wasserstein")
]


def assert_valid_on_ties(count, linkage, seed):
    lower = np.random.default_rng(seed).integers(0, 1 + seed, (count, 1 + seed // 2)) / 10
    data = sw.Intervals(lower, lower)
    tree = sw.hierarchical(data, "l2", linkage)
    assert_greedy(tree.merges, squareform(sw.pdist(data, "l2")), linkage)


@pytest.fixture
def searches(monkeypatch):
    """Makes small trees search, however little that skips. Lists how many each search is for."""
    sizes, search = [], by_search.search
    monkeypatch.setattr(merges, "WORTH_SEARCHING", 2)
    for name, value in {"MOST_FOR_SINGLE": 1, "MOST_FOR_WARD": 1, "_FEWEST_CLUSTERS": 2}.items():
        monkeypatch.setattr(by_search, name, value)

    def counting(prepared, sources, *others):
        sizes.append(len(sources.objects))
        return search(prepared, sources, *others)

    monkeypatch.setattr(by_search, "search", counting)
    return sizes


@pytest.mark.parametrize(("linkage", "spec"), BY_SEARCH)
@pytest.mark.parametrize(("count", "features", "groups"), [(2100, 2, 40), (300, 6, 9), (2, 1, 1)])
def test_a_tree_by_search_is_scipys(searches, linkage, spec, count, features, groups):
    data = random_data(count, features, groups=groups, moments=True)
    metric = sw.Metric(**spec, scale="range", weights=range(1, features + 1))
    expected = hierarchy.linkage(sw.pdist(data, metric), linkage)
    assert_allclose(sw.hierarchical(data, metric, linkage).merges, expected, rtol=1e-9)
    assert searches[0] == count


@pytest.mark.parametrize("linkage", ["single", "ward"])
@pytest.mark.parametrize("seed", range(8))
def test_ties_and_copies_give_a_valid_tree(searches, linkage, seed):
    assert_valid_on_ties(300, linkage, seed)
    assert searches


@pytest.mark.parametrize("linkage", ["single", "ward"])
@pytest.mark.parametrize(("factor", "shift"), [(1e-90, 0), (1e90, 0), (1, 1e9)])
def test_a_search_keeps_its_digits_at_any_magnitude(searches, linkage, factor, shift):
    data = transformed(random_data(400, groups=4), factor, shift)
    expected = hierarchy.linkage(sw.pdist(data, "l2") / factor, linkage)
    assert_allclose(sw.hierarchical(data, "l2", linkage).merges / [1, 1, factor, 1], expected)


@pytest.mark.parametrize("apart", [1e3, 1e9, 1e12])
def test_ward_keeps_its_digits_in_groups_that_lie_far_apart(searches, apart):
    lower = np.random.default_rng(0).normal(size=(600, 2)) + apart * (np.arange(600) % 2)[:, None]
    data = sw.Intervals(lower, lower)
    expected = hierarchy.linkage(sw.pdist(data, "l2"), "ward")
    assert_allclose(sw.hierarchical(data, "l2", "ward").merges, expected, rtol=1e-8)


def test_a_slope_is_left_to_the_chains(searches):
    data = points(*np.sqrt(np.arange(500)))
    expected = hierarchy.linkage(sw.pdist(data, "l2"), "ward")
    assert_allclose(sw.hierarchical(data, "l2", "ward").merges, expected)
    assert searches == [500]


@pytest.mark.parametrize("linkage", ["single", "ward"])
@pytest.mark.parametrize(("features", "searched"), [(2, True), (20, False)])
def test_large_trees_search_only_where_that_skips_much(linkage, features, searched, monkeypatch):
    calls, search = [], by_search.search
    monkeypatch.setattr(by_search, "search", lambda *given: calls.append(1) or search(*given))
    sw.hierarchical(random_data(by_search.WORTH_SEARCHING, features), "l2", linkage)
    assert bool(calls) == searched


@each_kmeans_metric
def test_restarts_on_a_sample_come_near_those_on_all(spec):
    data, metric = random_data(10_000, 2, moments=True), sw.Metric(**spec)
    quick, thorough = (sw.kmeans(data, 5, metric, n_init=4, tol=tol) for tol in (None, 0))
    assert quick.criterion == pytest.approx(thorough.criterion, rel=0.015)
    assert (quick.stop_reason, quick.warnings) == ("converged", [])
    labels, distances, _ = sw.assign(data, quick.model)
    assert_array_equal(labels, quick.labels)
    assert quick.criterion == pytest.approx((distances**metric.power).sum())
    assert quick.quality == sw.evaluate(data, quick.labels, metric)


@pytest.mark.parametrize("n_init", [1, 2, 3, 40])
def test_a_far_group_that_no_sample_holds_gets_its_cluster(n_init):
    bounds = random_data(100_000, 1, groups=3).bounds.copy()
    bounds[-2:] += 1e5
    labels = sw.kmeans(sw.Intervals.from_pairs(bounds), 4, n_init=n_init).labels
    assert np.flatnonzero(labels == labels[-1]).tolist() == [99_998, 99_999]


@pytest.mark.parametrize("k", [1, 2, 3])
def test_a_sample_with_too_few_distinct_objects_does_no_harm(k):
    labels = sw.kmeans(points(*[0] * 50_000, 1, 5), k).labels
    assert labels[-3:].tolist() == [[0, 0, 0], [0, 0, 1], [0, 1, 2]][k - 1]


@pytest.mark.parametrize("options", [{}, {"fuzziness": 1.5}, {"adaptive": "global"}], ids=str)
def test_a_run_stops_at_the_first_iteration_that_gains_less_than_tol(options):
    def run(**more):
        return sw.kmeans(random_data(3000), 6, "l2", init=range(6), **options, **more)

    stopped = run(tol=1e-3)
    assert stopped.stop_reason == "converged"
    assert 2 < stopped.iterations < run().iterations
    earlier, before, last = (
        run(max_iter=stopped.iterations - back).criterion for back in (2, 1, 0)
    )
    assert last == stopped.criterion
    assert before - last < 1e-3 * last < earlier - before


DRAWS = {
    "normal": lambda random, count: random.normal(size=(2, count)),
    "skewed": lambda random, count: random.lognormal(0, 2, (2, count)),
    "rounded": lambda random, count: random.poisson(3, (2, count)),
    "on a line": lambda random, count: np.tile(random.lognormal(size=count), (2, 1)),
    "unlike sizes": lambda random, count: random.gamma(1, size=(2, count)) * [[1e4], [1]],
    "mostly zero": lambda random, count: random.random((2, count)) * (random.random(count) < 0.1),
}


@pytest.mark.parametrize("draw", DRAWS.values(), ids=DRAWS)
@pytest.mark.parametrize("count", [1000, 1027, 30_000])
def test_a_large_clusters_prototype_is_where_the_slopes_meet_zero(draw, count):
    centres, radii = draw(np.random.default_rng(count), count)
    radii = abs(radii)
    data = sw.Intervals((centres - radii)[:, None], (centres + radii)[:, None])
    ((lower, upper),) = sw.kmeans(data, 1, "hausdorff").clusters[0].prototype
    apart = np.array([(lower + upper) / 2 - centres, (upper - lower) / 2 - radii])
    step = 1e-9 * abs(apart).sum(axis=0).mean()
    for along, across in (apart, apart[::-1]):
        before, after = (
            (at + np.sign(at) * abs(across)).sum() for at in (along - step, along + step)
        )
        assert before <= 0 <= after
