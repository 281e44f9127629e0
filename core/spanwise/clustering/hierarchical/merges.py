"""A tree's linkage matrix, exact or in two stages, by whichever way suits the data."""

import numpy as np
from numpy.typing import NDArray

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.groups import first_appearances, group
from spanwise._engine.spatial import WORTH_ORDERING
from spanwise._engine.threads import Progress, stage
from spanwise.clustering.hierarchical.builder import agglomerate, default_memory
from spanwise.clustering.hierarchical.by_search import WORTH_SEARCHING, boruvka_tree, ward_rounds
from spanwise.clustering.hierarchical.early_merges import (
    further_neighbors,
    merge_early,
    merge_further,
    useful_neighbors,
)
from spanwise.clustering.hierarchical.linkage_matrix import to_linkage_matrix
from spanwise.clustering.hierarchical.linkage_state import Linkage, single_objects
from spanwise.clustering.hierarchical.small_groups import small_groups
from spanwise.clustering.hierarchical.spanning import spanning_tree
from spanwise.clustering.prototypes import best_prototypes
from spanwise.metrics.definitions import PrototypeRule
from spanwise.metrics.locality import local_order
from spanwise.metrics.metric import Metric
from spanwise.metrics.prepared import PreparedData

_MOST_LEFT = 0.8  # of the clusters, by one step of early merges, for another to follow


def exact_merges(
    prepared: PreparedData, linkage: Linkage, memory: int | None, progress: Progress
) -> Floats:
    """Builds the linkage matrix of all objects, with at most `memory` bytes of rows."""
    count = len(prepared)
    # No search can skip a copy, so copies become one object first.
    if count >= WORTH_ORDERING and not np.diff(np.sort(fingerprints(prepared.cells))).all():
        rows = prepared.cells.reshape(count, -1)
        as_bytes = rows.view(np.dtype((np.void, rows[0].nbytes))).ravel()
        labels, firsts = first_appearances(np.unique(as_bytes, return_inverse=True)[1])
        if len(firsts) < count:
            distinct = prepared.with_cells(prepared.cells[firsts])
            return _merges_of_groups(distinct, labels, linkage, memory, progress)
    return to_linkage_matrix(*_sorted_merges(prepared, linkage, np.ones(count), memory, progress))


def fingerprints(cells: Floats) -> NDArray[np.uint64]:
    """A hash of each object's `cells`, which copies share and hardly any others do."""
    words = cells.view(np.uint32)
    factors = np.random.default_rng(0).integers(2**64, size=words.shape[1:], dtype=np.uint64)
    hashes: NDArray[np.uint64] = np.einsum("ijk,jk->i", words, factors)
    return hashes


def two_stage_merges(
    prepared: PreparedData, linkage: Linkage, wanted: int, memory: int | None, progress: Progress
) -> tuple[Floats, int]:
    """Builds a linkage matrix from about `wanted` small groups.

    Also returns the most clusters that the tree can tell apart.
    """
    labels, exact = small_groups(prepared, wanted, stage(progress, 0, 0.7))
    merges = merges_of_clusters(prepared, labels, linkage, memory, stage(progress, 0.7, 1))
    return merges, len(prepared) if exact else int(labels.max()) + 1


def merges_of_clusters(
    prepared: PreparedData, labels: Ints, linkage: Linkage, memory: int | None, progress: Progress
) -> Floats:
    """Builds a linkage matrix whose lowest clusters, at height 0, are those of `labels`."""
    groups = group(labels, int(labels.max()) + 1)
    best = best_prototypes(prepared, groups, stage(progress, 0, 0.3))
    prototypes = prepared.with_cells(best.cells)
    return _merges_of_groups(prototypes, labels, linkage, memory, stage(progress, 0.3, 1))


def _merges_of_groups(
    prototypes: PreparedData, labels: Ints, linkage: Linkage, memory: int | None, progress: Progress
) -> Floats:
    """Each group of `labels` merges at height 0, and then the groups merge by their prototypes."""
    members, starts = group(labels, len(prototypes))
    sizes = np.diff(starts).astype(np.float64)
    pairs, heights = _sorted_merges(prototypes, linkage, sizes, memory, progress)
    leaders, followers = members[starts[:-1]], np.delete(members, starts[:-1])
    pairs = np.concatenate([[leaders[labels[followers]], followers], leaders[pairs]], axis=1)
    return to_linkage_matrix(pairs, np.concatenate([np.zeros(len(followers)), heights]))


def _sorted_merges(
    prepared: PreparedData, linkage: Linkage, sizes: Floats, memory: int | None, progress: Progress
) -> tuple[Ints, Floats]:
    """Returns a member of each side of each merge, and its height in the caller's units, sorted.

    Each object counts as so many copies of itself as `sizes` says.
    """
    by_search = may_search(len(prepared), prepared.metric, linkage)
    if linkage == Linkage.SINGLE and not by_search:
        pairs, heights = spanning_tree(prepared, progress)
    elif len(prepared) < WORTH_ORDERING and not by_search:
        pairs, heights = agglomerate(prepared, linkage, single_objects(sizes), memory, progress)
    else:
        # Searches then skip far blocks, and chains finish one region before the next, and so hold
        # far fewer rows.
        objects = local_order(prepared, progress)
        ordered, sizes = prepared.with_cells(prepared.cells[objects]), sizes[objects]
        if linkage == Linkage.SINGLE:
            pairs, heights = boruvka_tree(ordered, progress) or spanning_tree(ordered, progress)
        elif by_search:
            pairs, heights = _ward_by_search(ordered, sizes, memory, progress)
        else:
            pairs, heights = _by_chains(ordered, linkage, sizes, memory, progress)
        pairs = objects[pairs]
    order = np.argsort(heights, kind="stable")
    # These two only compare distances, so they leave the root until now.
    only_ranks = linkage in (Linkage.SINGLE, Linkage.COMPLETE)
    if linkage == Linkage.WARD or (only_ranks and prepared.metric.power == 2):
        heights = np.sqrt(heights)
    return pairs.take(order, axis=1), np.ldexp(heights[order], prepared.normalisation.unit)


def may_search(count: int, metric: Metric, linkage: Linkage) -> bool:
    """Whether a tree of `count` objects can be built by search, and is large enough to gain."""
    if count < WORTH_SEARCHING or not metric.definition.obeys_triangle:
        return False
    is_euclidean = metric.centre == PrototypeRule.MEANS
    return linkage == Linkage.SINGLE or (linkage == Linkage.WARD and is_euclidean)


def _by_chains(
    prepared: PreparedData, linkage: Linkage, sizes: Floats, memory: int | None, progress: Progress
) -> tuple[Ints, Floats]:
    """Merges and heights by chains, after any that neighbours prove."""
    room = default_memory() if memory is None else memory
    neighbors = useful_neighbors(len(prepared), prepared.pair_cost, room)
    if not neighbors:
        return agglomerate(prepared, linkage, single_objects(sizes), memory, progress)
    done = 0.1 if further_neighbors(len(prepared) / 2, room) else 0.3
    steps = [merge_early(prepared, linkage, sizes, neighbors, stage(progress, 0, done))]
    left, before = steps[0][0], len(prepared)
    while len(left.size) < _MOST_LEFT * before and (
        neighbors := further_neighbors(len(left.size), room)
    ):
        report, done = stage(progress, done, (1 + 2 * done) / 3), (1 + 2 * done) / 3
        before = len(left.size)
        steps.append(merge_further(prepared, linkage, left, neighbors, report))
        left = steps[-1][0]
    steps.append((left, *agglomerate(prepared, linkage, left, memory, stage(progress, done, 1))))
    _, pairs, heights = zip(*steps, strict=True)
    return np.concatenate(pairs, axis=1), np.concatenate(heights)


def _ward_by_search(
    prepared: PreparedData, sizes: Floats, memory: int | None, progress: Progress
) -> tuple[Ints, Floats]:
    """Ward's merges and squared heights: first in rounds, and then by chains among what is left."""
    left = ward_rounds(prepared, sizes, progress)
    if left is None:
        return _by_chains(prepared, Linkage.WARD, sizes, memory, progress)
    rest = stage(progress, 1 - (len(left.means) / len(prepared)) ** 2, 1)
    means, start = prepared.with_cells(left.means), single_objects(left.sizes)
    pairs, heights = agglomerate(means, Linkage.WARD, start, memory, rest)
    all_pairs = np.concatenate([*left.pairs, left.members[pairs]], axis=1)
    return all_pairs, np.concatenate([*left.heights, heights])
