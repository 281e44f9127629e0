"""A tree's linkage matrix: exact, or in two stages."""

import numpy as np

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.groups import group
from spanwise._engine.threads import Progress, stage
from spanwise.clustering.hierarchical.builder import agglomerate
from spanwise.clustering.hierarchical.linkage_matrix import to_linkage_matrix
from spanwise.clustering.hierarchical.linkage_state import Linkage
from spanwise.clustering.hierarchical.spanning import spanning_tree
from spanwise.clustering.hierarchical.two_stage import small_groups
from spanwise.clustering.prototypes import best_prototypes
from spanwise.metrics.locality import WORTH_ORDERING, local_order
from spanwise.metrics.prepared import Space


def exact_merges(space: Space, linkage: Linkage, memory: int | None, progress: Progress) -> Floats:
    return to_linkage_matrix(*_in_order(space, linkage, None, memory, progress))


def two_stage_merges(
    space: Space, linkage: Linkage, wanted: int, memory: int | None, progress: Progress
) -> tuple[Floats, int]:
    """Each small group merges at height 0, and then the groups by their prototypes.

    Also returns the most clusters that the tree can tell apart.
    """
    labels, exact = small_groups(space, wanted, stage(progress, 0, 0.7))
    members, starts = groups = group(labels, int(labels.max()) + 1)
    prototypes = space.of(best_prototypes(space, groups, stage(progress, 0.7, 0.8)).cells)
    pairs, heights = _in_order(
        prototypes, linkage, np.diff(starts), memory, stage(progress, 0.8, 1)
    )
    leaders, followers = members[starts[:-1]], np.delete(members, starts[:-1])
    pairs = np.concatenate([[leaders[labels[followers]], followers], leaders[pairs]], axis=1)
    merges = to_linkage_matrix(pairs, np.concatenate([np.zeros(len(followers)), heights]))
    return merges, len(space) if exact else len(leaders)


def _in_order(
    space: Space, linkage: Linkage, sizes: Ints | None, memory: int | None, progress: Progress
) -> tuple[Ints, Floats]:
    """A member of each side of every merge, and its height in the caller's units: lowest first."""
    if linkage == Linkage.SINGLE:
        pairs, heights = spanning_tree(space, progress)
    elif len(space) < WORTH_ORDERING:
        pairs, heights = agglomerate(space, linkage, sizes, memory, progress)
    else:  # chains then finish one region before the next, and so hold far fewer rows
        objects = local_order(space, progress)
        ordered, sizes = space.of(space.cells[objects]), None if sizes is None else sizes[objects]
        pairs, heights = agglomerate(ordered, linkage, sizes, memory, progress)
        pairs = objects[pairs]
    order = np.argsort(heights, kind="stable")
    # These two only compare distances, so they leave the root until now.
    only_ranks = linkage in (Linkage.SINGLE, Linkage.COMPLETE)
    if linkage == Linkage.WARD or (only_ranks and space.metric.power == 2):
        heights = np.sqrt(heights)
    return pairs.take(order, axis=1), np.ldexp(heights[order], space.frame.unit)
