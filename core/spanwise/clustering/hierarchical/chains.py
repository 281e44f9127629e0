"""The nearest-neighbour chain, run as many chains at once.

A chain follows nearest neighbours and merges mutual ones until it needs a row that does not
exist yet. When every chain is waiting, their rows are computed together, on all cores.
"""

from typing import NamedTuple

import numpy as np

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.blocks import FAR
from spanwise._engine.compilation import inlined, kernel
from spanwise.clustering.hierarchical.linkage_state import (
    NONE,
    Counter,
    Linkage,
    LinkageState,
    find_nearest,
    knows_nearest,
    lance_williams,
    merged_spread,
    replay,
)


class Chains(NamedTuple):
    """Where each chain has paused."""

    cursor: Ints
    """The column that it goes on from, or NONE if it is idle."""
    awaited: Ints
    """The column whose row it waits for, or NONE."""


@kernel
def claim_rows(state: LinkageState, chains: Chains) -> tuple[Ints, Ints]:
    """Gives a slot to each awaited cluster, and starts idle chains on clusters that have no row.

    Writes `state` and `chains`. Returns the columns that got a slot, whose rows are yet to be
    computed, and those that held a row already.
    """
    slot, counters = state.slot, state.counters
    held = np.empty(len(slot) + 1, np.int64)
    count = 0
    for column in range(len(slot)):
        held[count] = column
        count += slot[column] != NONE  # without a branch, which could not be predicted
    wanted = np.empty(len(chains.cursor), np.int64)
    claimed = 0
    for chain in range(len(chains.cursor)):
        column = chains.awaited[chain]
        if chains.cursor[chain] == NONE or (column != NONE and slot[column] != NONE):
            column = chains.cursor[chain] = chains.awaited[chain] = _next_seed(state)
        if column != NONE:
            counters[Counter.FREE_SLOTS.value] -= 1
            slot[column] = state.free_slots[counters[Counter.FREE_SLOTS.value]]
            wanted[claimed] = column
            claimed += 1
    return wanted[:claimed], held[:count]


@inlined
def _next_seed(state: LinkageState) -> int:
    """Moves on to the next living cluster that has no row, and returns its column or NONE."""
    for column in range(state.counters[Counter.NEXT_SEED.value], len(state.size)):
        state.counters[Counter.NEXT_SEED.value] = column + 1
        if state.size[column] > 0 and state.slot[column] == NONE:
            return column
    return NONE


@kernel
def advance(state: LinkageState, chains: Chains, merges: int) -> None:
    """Runs each chain until it has to wait, or until `merges` have been made in all.

    Logs the merges in `state`, and writes where each chain has paused into `chains`.
    """
    width = len(state.size)
    path, scratch = np.empty(width + 1, np.int64), np.empty(width)
    enough = min(state.counters[Counter.LOGGED.value] + merges, width - 1)
    for chain in range(len(chains.cursor)):
        start = chains.cursor[chain]
        if start != NONE and state.size[start] == 0:
            start = NONE  # another chain merged it, and carries on from there
        cursor = awaited = NONE
        if start != NONE:
            cursor, awaited = _follow(state, start, enough, path, scratch)
        chains.cursor[chain], chains.awaited[chain] = cursor, awaited
    # A chain may wait on behalf of a cluster that a later one has merged since.
    for chain in range(len(chains.cursor)):
        if chains.cursor[chain] != NONE and state.size[chains.cursor[chain]] == 0:
            chains.cursor[chain] = chains.awaited[chain]


@inlined
def _follow(
    state: LinkageState, start: int, enough: int, path: Ints, scratch: Floats
) -> tuple[int, int]:
    """Runs one chain from the column `start`, until it needs a row or `enough` merges are logged.

    Args:
        path: One more than the columns, overwritten: the chain, as a stack of columns.
        scratch: One for each column, overwritten.

    Returns:
        The chain's new `cursor` and `awaited`.
    """
    path[0] = start
    depth = 1
    while True:
        top, below = path[depth - 1], path[max(0, depth - 2)]
        if state.slot[top] == NONE:
            return below, top
        if state.counters[Counter.LOGGED.value] == enough:
            return top, NONE
        if not knows_nearest(state, top):
            replay(state, top)
            find_nearest(state, top, scratch)
        # Comparing distances, not identities, ends the chain even on ties and uneven rounding.
        if depth == 1 or state.nearest_distance[top] < state.nearest_distance[below]:
            path[depth] = state.nearest[top]
            depth += 1
            continue
        merged = _merge(state, below, top)
        depth -= 2
        if depth == 0 or _broken(state, path, depth):
            path[0] = merged
            depth = 1


@inlined
def _broken(state: LinkageState, path: Ints, depth: int) -> bool:
    """Returns whether the last link of `path[:depth]` was part of a merge.

    That happens when rounding leads a chain in a circle.
    """
    top, below = path[depth - 1], path[max(0, depth - 2)]
    if state.size[top] == 0 or state.size[below] == 0:
        return True
    return depth > 1 and not knows_nearest(state, below)


@inlined
def _merge(state: LinkageState, first: int, second: int) -> int:
    """Merges `first` with its nearest cluster, `second`, and returns the column of the union.

    Updates the union's row, frees the other's slot, and logs the merge in `state`.
    """
    size, linkage = state.size, state.linkage
    nearest_distance = state.nearest_distance[first]
    kept, absorbed = (first, second) if size[first] >= size[second] else (second, first)
    total = size[kept] + size[absorbed]
    share = 0.5 if linkage == Linkage.WEIGHTED else size[absorbed] / total
    replay(state, kept)
    replay(state, absorbed)
    row, other = state.rows[state.slot[kept]], state.rows[state.slot[absorbed]]
    for column in range(len(row)):
        row[column] = lance_williams(linkage, row[column], other[column], share)
    row[kept] = row[absorbed] = FAR

    state.spread[kept] = merged_spread(size, state.spread, kept, absorbed, nearest_distance)
    size[kept], size[absorbed] = total, 0.0
    # Rounding must not put a merge below the ones that it contains.
    state.height[kept] = max(nearest_distance, state.height[kept], state.height[absorbed])
    state.free_slots[state.counters[Counter.FREE_SLOTS.value]] = state.slot[absorbed]
    state.counters[Counter.FREE_SLOTS.value] += 1
    state.slot[absorbed] = state.nearest[kept] = NONE

    entry = state.counters[Counter.LOGGED.value]
    state.kept[entry], state.absorbed[entry] = kept, absorbed
    state.share[entry], state.merge_height[entry] = share, state.height[kept]
    state.counters[Counter.LOGGED.value] = entry + 1
    state.replayed[kept] = state.changed[kept] = state.changed[absorbed] = entry + 1
    return kept
