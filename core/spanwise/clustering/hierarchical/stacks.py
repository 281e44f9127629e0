"""The members of the clusters that have no row, packed so that a lane stays with one cluster.

A *stack* is a few blocks, which hold the first, second and later members of up to LANES clusters.
Linkages to those clusters are then summed down the stack, across all lanes at once.
"""

from typing import NamedTuple

import numpy as np

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.blocks import LANES, pack
from spanwise._engine.compilation import kernel
from spanwise._engine.groups import Groups, group


class Stacks(NamedTuple):
    """Some clusters' members. A lane is padded with copies of its last member, of weight 0."""

    columns: Ints
    """The cluster in each lane of each stack."""
    starts: Ints
    """Where each stack starts in `blocks`, and then their number."""
    blocks: Floats
    """The members' cells, packed."""
    weights: Floats
    """blocks x LANES: each one's weight within its cluster."""


@kernel
def stack_members(
    cells: Floats, groups: Groups, weights: Floats, columns: Ints, deepest: int
) -> Stacks:
    """Packs the members of the clusters `columns`, with those of like size side by side.

    Args:
        cells: n x p x fields, the objects in working units.
        groups: Every cluster's members.
        weights: n, each object's weight within its cluster.
        deepest: The most members in a lane. A larger cluster takes several.
    """
    members, starts = groups
    count = 0
    for column in columns:
        count += starts[column + 1] - starts[column]
    # For each lane: its cluster, where its members start, and how many fewer it has than `deepest`.
    owners, firsts = np.empty(count, np.int64), np.empty(count, np.int64)
    lacking, lanes = np.empty(count, np.int64), 0
    for column in columns:
        for first in range(starts[column], starts[column + 1], deepest):
            owners[lanes], firsts[lanes] = column, first
            lacking[lanes] = max(0, first + deepest - starts[column + 1])
            lanes += 1
    order = group(lacking[:lanes], deepest).members
    tops = np.zeros(1 + -(-lanes // LANES), np.int64)
    for stack in range(len(tops) - 1):
        tops[stack + 1] = tops[stack] + deepest - lacking[order[stack * LANES]]
    objects, shares = np.empty(tops[-1] * LANES, np.int64), np.empty((tops[-1], LANES))
    for stack in range(len(tops) - 1):
        for lane in range(LANES):
            own = order[min(stack * LANES + lane, lanes - 1)]
            last = deepest - lacking[own] - 1
            for layer, block in enumerate(range(tops[stack], tops[stack + 1])):
                objects[block * LANES + lane] = member = members[firsts[own] + min(layer, last)]
                shares[block, lane] = weights[member] if layer <= last else 0.0
    for place in range(lanes):
        order[place] = owners[order[place]]
    return Stacks(order, tops, pack(cells, objects), shares)
