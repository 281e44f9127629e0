"""What building a tree will take, by each of the ways in `merges`."""

import numpy as np

from spanwise._engine.arrays import Ints
from spanwise._engine.spatial import WORTH_ORDERING
from spanwise._engine.threads import get_threads
from spanwise.clustering.clustering_method import prototypes_cost
from spanwise.clustering.hierarchical.builder import default_memory, least_memory, repeats
from spanwise.clustering.hierarchical.by_search import CANDIDATES, MOST_FOR_SINGLE, MOST_FOR_WARD
from spanwise.clustering.hierarchical.early_merges import further_neighbors, useful_neighbors
from spanwise.clustering.hierarchical.linkage_state import Linkage
from spanwise.clustering.hierarchical.merges import fingerprints, may_search
from spanwise.clustering.hierarchical.small_groups import BRANCHING, UPDATES
from spanwise.clustering.prototypes.seeding import candidate_count
from spanwise.costs import Cost, pairs_cost
from spanwise.data.intervals import Intervals
from spanwise.distances.neighbors import nearest
from spanwise.distances.search_cost import SearchCosts
from spanwise.metrics.metric import Metric
from spanwise.metrics.prepared import pair_cost

_ROW_SECONDS_PER_PAIR = 5e-9  # a tree's scans and merges, which use one core
_SECONDS_PER_MERGE = 2e-6
_SURELY_FITS, _MOVES_PER_REPEAT = 5000, 3
# The early merges leave this share of the objects as clusters, times this power of the share that
# a search measures: both fall with the data's dimensions.
_MOST_LEFT_TO_CHAINS, _LEFT_BY_SHARE = 0.55, 0.15
# A search for each cluster's nearest measures this share of the matrix, and leaves this of them.
_SHARE_SCANNED = {
    Linkage.COMPLETE: 0.3,
    Linkage.AVERAGE: 0.8,
    Linkage.WEIGHTED: 0.8,
    Linkage.WARD: 0.6,
}
_LEFT_BY_A_SCAN = 0.4
_SECONDS_TO_FIND_COPIES = 0.5e-6  # for each object
_SLOPE_SAMPLE, _WIDEST_SLOPE = 128, 1000
_DISTANCES_PER_NEIGHBOR = 70  # to prove the early merges
_SEARCHES_FOR_SINGLE, _SEARCHES_FOR_WARD, _ORDERINGS_FOR_WARD = 1.5, 3, 6


def two_stage_cost(data: Intervals, metric: Metric, linkage: Linkage, groups: int) -> Cost:
    """The cost of making so many `groups`, and of their tree."""
    passes = candidate_count(BRANCHING) + UPDATES + 4
    cost = pairs_cost(data, metric, len(data) * BRANCHING * passes)
    cost = cost.then(prototypes_cost(data, metric, groups), UPDATES + 1)
    return cost.then(_all_pairs_cost(data, metric, linkage, groups, groups))


def exact_cost(data: Intervals, metric: Metric, linkage: Linkage) -> Cost:
    """The cost of the tree of all objects."""
    if len(data) < WORTH_ORDERING:
        return _all_pairs_cost(data, metric, linkage, len(data), len(data))
    sorting = Cost(len(data) * _SECONDS_TO_FIND_COPIES)
    if data.is_placeholder:  # the real objects may be copies of a few
        return sorting
    _, distinct = np.unique(fingerprints(metric.pairs(data)), return_index=True)
    count = len(distinct)
    if (
        linkage != Linkage.SINGLE
        and count >= WORTH_ORDERING
        and _is_a_slope(data, metric, distinct)
    ):
        # Its one chain outgrows the rows sooner, and each time they are all moved.
        moving = Cost(count**2 / 2 * _ROW_SECONDS_PER_PAIR)
        cost = sorting.then(moving, max(0, _MOVES_PER_REPEAT * (_repeats(count) - 1)))
        return cost.then(_all_pairs_cost(data, metric, linkage, count, count))
    return sorting.then(_distinct_cost(data, metric, linkage, count))


def _distinct_cost(data: Intervals, metric: Metric, linkage: Linkage, count: int) -> Cost:
    """The cost of the tree of `count` objects like those of `data`."""
    searching = SearchCosts(data, metric, count)
    if may_search(count, metric, linkage):
        ordering = searching.ordering()
        if linkage == Linkage.SINGLE and searching.share <= MOST_FOR_SINGLE:
            return ordering.then(searching.nearest(CANDIDATES), _SEARCHES_FOR_SINGLE)
        if linkage == Linkage.WARD and searching.share <= MOST_FOR_WARD:
            cost = Cost(0, least_memory(count)).then(ordering, _ORDERINGS_FOR_WARD)
            return cost.then(searching.nearest(1), _SEARCHES_FOR_WARD)
    neighbors = 0
    if linkage != Linkage.SINGLE and count >= WORTH_ORDERING:
        neighbors = useful_neighbors(count, pair_cost(data, metric), default_memory())
    if not neighbors:
        return _all_pairs_cost(data, metric, linkage, count, count)
    proving = pairs_cost(data, metric, count * neighbors * _DISTANCES_PER_NEIGHBOR)
    # With less memory there are fewer neighbours, so they need none.
    early = Cost(searching.nearest(neighbors).seconds).then(searching.ordering()).then(proving)
    left = count * _MOST_LEFT_TO_CHAINS * searching.share**_LEFT_BY_SHARE
    while further_neighbors(left, default_memory()):
        early = early.then(pairs_cost(data, metric, count**2 * _SHARE_SCANNED[linkage]))
        left *= _LEFT_BY_A_SCAN
    return early.then(_all_pairs_cost(data, metric, linkage, count, left))


def _is_a_slope(data: Intervals, metric: Metric, distinct: Ints) -> bool:
    """Whether the `distinct` objects lie along a line, with gaps that steadily grow or shrink.

    Hardly any objects are then each other's nearest, so merges come one at a time.
    """
    first = np.arange(_SLOPE_SAMPLE)
    if not metric.definition.obeys_triangle or data.n_features > _WIDEST_SLOPE:
        return False
    in_order = distinct[np.einsum("ijk->i", metric.pairs(data))[distinct].argsort()]
    closest = nearest(data.take(in_order[len(in_order) // 2 + first]), 1, metric).indices[:, 0]
    return bool(
        (abs(closest - first) == 1).mean() > 0.9 and (closest[closest] == first).mean() < 0.1
    )


def _all_pairs_cost(
    data: Intervals, metric: Metric, linkage: Linkage, leaves: int, clusters: float
) -> Cost:
    """The cost of measuring every pair of `leaves`, which start as so many `clusters`."""
    measuring, merging = pairs_cost(data, metric, leaves**2 / 2), leaves * _SECONDS_PER_MERGE
    if linkage == Linkage.SINGLE:
        return Cost().then(measuring, 1.5 * get_threads())
    merging += clusters**2 / 2 * _ROW_SECONDS_PER_PAIR
    return Cost(merging, least_memory(leaves)).then(measuring, max(1.3, _repeats(clusters)))


def _repeats(clusters: float) -> float:
    """About how often the rows of so many `clusters` are dropped, for want of memory."""
    return 0 if clusters < _SURELY_FITS else repeats(clusters, default_memory())
