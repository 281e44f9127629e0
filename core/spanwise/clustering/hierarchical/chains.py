"""The nearest-neighbour chain, run as many chains at once.

A chain follows nearest neighbours and merges mutual ones until it needs a row that does not
exist yet. When every chain is waiting, their rows are computed together, on all cores.
"""

from typing import NamedTuple

import numpy as np

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.compilation import inlined, kernel
from spanwise.clustering.hierarchical.linkage_state import (
    FAR,
    NONE,
    Forest,
    Linkage,
    Tally,
    blend,
    find_nearest,
    knows_nearest,
    replay,
)


class Chains(NamedTuple):
    """For each chain: the column that it goes on from, and the one whose row it waits for."""

    cursor: Ints
    awaited: Ints


@kernel
def claim_rows(forest: Forest, chains: Chains) -> tuple[Ints, Ints]:
    """Give a slot to each awaited cluster, and start idle chains on clusters that have no row.

    Returns those clusters, and the ones that held a row already.
    """
    slot, tally = forest.slot, forest.tally
    held, count = np.empty(len(slot) + 1, np.int64), 0
    for column in range(len(slot)):
        held[count] = column
        count += slot[column] != NONE
    wanted, claimed = np.empty(len(chains.cursor), np.int64), 0
    for chain in range(len(chains.cursor)):
        column = chains.awaited[chain]
        if chains.cursor[chain] == NONE or (column != NONE and slot[column] != NONE):
            column = chains.cursor[chain] = chains.awaited[chain] = _next_seed(forest)
        if column != NONE:
            tally[Tally.FREE_SLOTS.value] -= 1
            slot[column] = forest.free_slots[tally[Tally.FREE_SLOTS.value]]
            wanted[claimed] = column
            claimed += 1
    return wanted[:claimed], held[:count]


@inlined
def _next_seed(forest: Forest) -> int:
    for column in range(forest.tally[Tally.NEXT_SEED.value], len(forest.size)):
        forest.tally[Tally.NEXT_SEED.value] = column + 1
        if forest.size[column] > 0 and forest.slot[column] == NONE:
            return column
    return NONE


@kernel
def advance(forest: Forest, chains: Chains, merges: int) -> None:
    """Run each chain until it has to wait, or until `merges` have been made in all."""
    width = len(forest.size)
    path, scratch = np.empty(width + 1, np.int64), np.empty(width)
    enough = min(forest.tally[Tally.LOGGED.value] + merges, width - 1)
    for chain in range(len(chains.cursor)):
        start = chains.cursor[chain]
        if start != NONE and forest.size[start] == 0:
            start = NONE  # another chain merged it, and carries on from there
        cursor = awaited = NONE
        if start != NONE:
            cursor, awaited = _follow(forest, start, enough, path, scratch)
        chains.cursor[chain], chains.awaited[chain] = cursor, awaited
    # A chain may wait on behalf of a cluster that a later one has merged since.
    for chain in range(len(chains.cursor)):
        if chains.cursor[chain] != NONE and forest.size[chains.cursor[chain]] == 0:
            chains.cursor[chain] = chains.awaited[chain]


@inlined
def _follow(
    forest: Forest, start: int, enough: int, path: Ints, scratch: Floats
) -> tuple[int, int]:
    path[0], depth = start, 1
    while True:
        top, below = path[depth - 1], path[max(0, depth - 2)]
        if forest.slot[top] == NONE:
            return below, top
        if forest.tally[Tally.LOGGED.value] == enough:
            return top, NONE
        if not knows_nearest(forest, top):
            replay(forest, top)
            find_nearest(forest, top, scratch)
        # Comparing gaps, not identities, ends the chain even on ties and uneven rounding.
        if depth == 1 or forest.gap[top] < forest.gap[below]:
            path[depth] = forest.nearest[top]
            depth += 1
            continue
        merged = _merge(forest, below, top)
        depth -= 2
        if depth == 0 or _broken(forest, path, depth):
            path[0], depth = merged, 1


@inlined
def _broken(forest: Forest, path: Ints, depth: int) -> bool:
    """Whether the path's last link was part of a merge, as when rounding led it in a circle."""
    top, below = path[depth - 1], path[max(0, depth - 2)]
    if forest.size[top] == 0 or forest.size[below] == 0:
        return True
    return depth > 1 and not knows_nearest(forest, below)


@inlined
def _merge(forest: Forest, first: int, second: int) -> int:
    """Merge a cluster with its nearest, and return the column of the union."""
    size, gap, linkage = forest.size, forest.gap[first], forest.linkage
    kept, gone = (first, second) if size[first] >= size[second] else (second, first)
    total = size[kept] + size[gone]
    share = 0.5 if linkage == Linkage.WEIGHTED else size[gone] / total
    replay(forest, kept)
    replay(forest, gone)
    row, other = forest.rows[forest.slot[kept]], forest.rows[forest.slot[gone]]
    for column in range(len(row)):
        row[column] = blend(linkage, row[column], other[column], share)
    row[kept] = row[gone] = FAR

    within = size[kept] * forest.spread[kept] + size[gone] * forest.spread[gone]
    forest.spread[kept] = (within + gap / 2) / total
    size[kept], size[gone] = total, 0.0
    # Rounding must not put a merge below the ones that it contains.
    forest.height[kept] = max(gap, forest.height[kept], forest.height[gone])
    forest.free_slots[forest.tally[Tally.FREE_SLOTS.value]] = forest.slot[gone]
    forest.tally[Tally.FREE_SLOTS.value] += 1
    forest.slot[gone] = forest.nearest[kept] = NONE

    entry = forest.tally[Tally.LOGGED.value]
    forest.kept[entry], forest.gone[entry] = kept, gone
    forest.share[entry], forest.merge_height[entry] = share, forest.height[kept]
    forest.tally[Tally.LOGGED.value] = entry + 1
    forest.replayed[kept] = forest.changed[kept] = forest.changed[gone] = entry + 1
    return kept
