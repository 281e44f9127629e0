"""A tree's linkage matrix: exact, or in two stages.

The first of two stages (Peng & Li 2006) is k-means into many small groups. One k-means with
thousands of clusters would cost thousands of distances an object. So groups are split into at most
`BRANCHING` parts, and those again, by short runs.
"""

import math

import numpy as np
from numpy.typing import NDArray

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.groups import Groups, first_appearances, group
from spanwise._engine.spatial import WORTH_ORDERING
from spanwise._engine.threads import Progress, in_parallel, no_progress, paused_at, stage
from spanwise.clustering.hierarchical.builder import agglomerate, default_memory
from spanwise.clustering.hierarchical.by_search import WORTH_SEARCHING, boruvka_tree, ward_rounds
from spanwise.clustering.hierarchical.early_merges import merge_early, useful_neighbors
from spanwise.clustering.hierarchical.linkage_matrix import to_linkage_matrix
from spanwise.clustering.hierarchical.linkage_state import Linkage, single_objects
from spanwise.clustering.hierarchical.spanning import spanning_tree
from spanwise.clustering.prototypes import best_prototypes
from spanwise.clustering.prototypes.closest import nearest_prototypes
from spanwise.clustering.prototypes.seeding import choose_starts
from spanwise.metrics.definitions import PrototypeRule
from spanwise.metrics.locality import local_order
from spanwise.metrics.metric import Metric
from spanwise.metrics.prepared import PreparedData


def exact_merges(
    prepared: PreparedData, linkage: Linkage, memory: int | None, progress: Progress
) -> Floats:
    """Builds the linkage matrix of all objects, with at most `memory` bytes of rows."""
    count = len(prepared)
    # No search can skip a copy, so copies become one object first. Their sums show them quickly.
    if count >= WORTH_ORDERING and not np.diff(np.sort(prepared.cells.sum(axis=(1, 2)))).all():
        labels, firsts = first_appearances(
            np.unique(as_bytes(prepared.cells), return_inverse=True)[1]
        )
        if len(firsts) < count:
            distinct = prepared.with_cells(prepared.cells[firsts])
            return _merges_of_groups(distinct, labels, linkage, memory, progress)
    return to_linkage_matrix(*_sorted_merges(prepared, linkage, np.ones(count), memory, progress))


def as_bytes(cells: Floats) -> NDArray[np.void]:
    """Each object's `cells` as one value, which is equal only to a copy's."""
    rows = np.ascontiguousarray(cells).reshape(len(cells), -1)
    return rows.view(np.dtype((np.void, rows[0].nbytes))).ravel()


def two_stage_merges(
    prepared: PreparedData, linkage: Linkage, wanted: int, memory: int | None, progress: Progress
) -> tuple[Floats, int]:
    """Builds a linkage matrix from about `wanted` small groups.

    Also returns the most clusters that the tree can tell apart.
    """
    labels, exact = small_groups(prepared, wanted, stage(progress, 0, 0.7))
    groups = group(labels, int(labels.max()) + 1)
    prototypes = prepared.with_cells(
        best_prototypes(prepared, groups, stage(progress, 0.7, 0.8)).cells
    )
    merges = _merges_of_groups(prototypes, labels, linkage, memory, stage(progress, 0.8, 1))
    return merges, len(prepared) if exact else len(prototypes)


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
    left, early_pairs, early_heights = merge_early(
        prepared, linkage, sizes, neighbors, stage(progress, 0, 0.3)
    )
    pairs, heights = agglomerate(prepared, linkage, left, memory, stage(progress, 0.3, 1))
    return np.concatenate([early_pairs, pairs], axis=1), np.concatenate([early_heights, heights])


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


BRANCHING = 128
UPDATES = 3
_FEWEST_GROUPS = 2000
# Starts and prototypes are found on about this many objects for each part.
SAMPLE_PER_PART = 200


def group_count(count: int, k: int | None) -> int:
    """Returns about how many small groups `count` objects get, if they are to be cut at `k`."""
    return min(count, max(_FEWEST_GROUPS, 10 * math.isqrt(count), 4 * int(k or 0)))


def small_groups(prepared: PreparedData, wanted: int, progress: Progress) -> tuple[Ints, bool]:
    """Splits the objects into at least half as many groups as `wanted`.

    Returns each object's group, and whether the tree will be exact. It is exact where each group
    holds only copies of one object, and there may then be fewer groups.
    """
    if wanted == len(prepared):
        return np.arange(wanted), True
    open_groups = [np.arange(len(prepared))]
    closed: list[Ints] = []  # those that cannot be split
    done = 0.0
    while open_groups and len(open_groups) + len(closed) < wanted / 2:
        spare = wanted - len(open_groups) - len(closed)
        splits = _split_all(prepared, open_groups, spare, stage(progress, done, (1 + done) / 2))
        closed += [parts[0] for parts in splits if len(parts) == 1]
        open_groups = [part for parts in splits if len(parts) > 1 for part in parts]
        done = (1 + done) / 2
    labels = np.empty(len(prepared), np.int64)
    for label, members in enumerate(closed + open_groups):
        labels[members] = label
    return labels, not open_groups


def _split_all(
    prepared: PreparedData, groups: list[Ints], spare: int, progress: Progress
) -> list[list[Ints]]:
    """Splits each group into parts. Each gets a share of the `spare` groups by its size."""
    objects = sum(map(len, groups))
    splits = {}

    def work(start: int, stop: int) -> None:
        report = progress if len(groups) == 1 else no_progress
        for at in range(start, stop):
            parts = min(
                BRANCHING, len(groups[at]), 1 + math.ceil(spare * len(groups[at]) / objects)
            )
            splits[at] = _split(prepared, groups[at], parts, report)

    in_parallel(work, len(groups), objects * BRANCHING * 10 * prepared.pair_cost, progress)
    return [splits[at] for at in range(len(groups))]


def _split(prepared: PreparedData, members: Ints, parts: int, progress: Progress) -> list[Ints]:
    """Splits `members` by a short run of k-means. Gives one part only if they are all copies."""
    whole = (
        prepared if len(members) == len(prepared) else prepared.with_cells(prepared.cells[members])
    )
    report = paused_at(progress, 0)
    random = np.random.default_rng(members[0])
    size = min(len(members), SAMPLE_PER_PART * parts)
    sample = whole
    if size < len(members):
        # With the objects that a sample serves worst, so that a small far group is not missed.
        drawn = random.choice(len(members), size, replace=False)
        _, costs = nearest_prototypes(whole, whole.cells[drawn[:parts]], report)
        sample = prepared.with_cells(
            whole.cells[np.union1d(drawn, np.argpartition(costs, -parts)[-parts:])]
        )
    prototypes = sample.cells[choose_starts(sample, 1, parts, random, report)[0]]
    for _ in range(UPDATES):
        prototypes = best_prototypes(
            sample, _group_by_nearest(sample, prototypes, report), report
        ).cells
    places, starts = _group_by_nearest(whole, prototypes, report)
    return np.split(members[places], starts[1:-1])


def _group_by_nearest(prepared: PreparedData, prototypes: Floats, progress: Progress) -> Groups:
    """Groups the objects by their nearest prototype. One that is nearest to none has no group."""
    labels, firsts = first_appearances(nearest_prototypes(prepared, prototypes, progress)[0])
    return group(labels, len(firsts))
