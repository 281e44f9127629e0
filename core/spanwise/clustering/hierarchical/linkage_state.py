"""The state of a tree under construction, and the kernels that compute and search its rows.

Each cluster is a column. A cluster may hold a row: its linkage to every column. No merge ever
writes down a column of all the rows; it is logged, and replayed on a row when that is next read.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.blocks import LANES, CompiledMetric, aligned_empty, measure, take_roots
from spanwise._engine.compilation import inlined, kernel, no_refcount
from spanwise._engine.intrinsics import greater, prefetch_all
from spanwise._engine.reductions import least

NONE = -1
FAR = 1e290
"""A row's entry for itself and for dead columns. Finite, so that blending two gives no NaN."""


class Linkage(IntEnum):
    """How the distance between two clusters follows from those between their members.

    Rows hold the greatest or a mean of those distances; single linkage has no rows. Ward's rows
    hold the mean squared distance, from which `spread` gives the criterion.
    """

    COMPLETE = 0
    SINGLE = 1
    AVERAGE = 2
    WEIGHTED = 3
    WARD = 4


class Counter(IntEnum):
    """The places in `LinkageState.counters`."""

    LOGGED = 0
    FREE_SLOTS = 1
    NEXT_SEED = 2


class LinkageState(NamedTuple):
    """The clusters so far, their cached rows, and the log of merges."""

    linkage: int
    counters: Ints
    """One for each `Counter`: merges logged, slots free, and the next column to start from."""
    rows: Floats
    """slots x columns: the cached rows. A slot is the room for one."""
    free_slots: Ints
    """A stack of the slots that hold no row."""

    # One entry for each column.
    size: Floats
    """Its number of objects, or 0 once it has been absorbed into another."""
    spread: Floats
    """Half the mean squared distance between its members."""
    height: Floats
    """The height of the merge that made it."""
    slot: Ints
    """Where its row is, or NONE."""
    nearest: Ints
    """The column of its nearest cluster, or NONE. See `knows_nearest`."""
    nearest_distance: Floats
    """Its linkage to `nearest`."""
    replayed: Ints
    """How much of the log its row has seen."""
    changed: Ints
    """The log's length when it last took part in a merge."""

    # One entry for each logged merge.
    kept: Ints
    """The column that the union took over."""
    absorbed: Ints
    """The column that the merge left dead."""
    share: Floats
    """The weight of `absorbed` in the merged cluster."""
    merge_height: Floats


class UncachedMembers(NamedTuple):
    """The members of the clusters that have no row, sorted by column and packed in blocks."""

    objects: Ints
    """Their indices in the data."""
    columns: Ints
    """Each one's cluster."""
    weights: Floats
    """Each one's weight within its cluster."""
    blocks: Floats
    """Their cells, packed."""
    clusters: int
    """How many clusters they make up."""


@inlined
def lance_williams(linkage: int, kept: float, absorbed: float, share: float) -> float:
    """Computes a third cluster's linkage to a union, from those to its `kept` and `absorbed` part.

    `share` is the weight of the absorbed part.
    """
    if linkage == Linkage.COMPLETE:
        return greater(kept, absorbed)
    return kept + (absorbed - kept) * share


@inlined
def knows_nearest(state: LinkageState, column: int) -> bool:
    """Returns whether a cluster's `nearest` still holds.

    Other merges bring nothing nearer, so it holds until that neighbour itself changes.
    """
    nearest = state.nearest[column]
    return bool(nearest != NONE and state.changed[nearest] <= state.replayed[column])


_CHUNK = 512
# Reading this many entries in order takes as long as waiting for one merge's, out of order.
_SCATTER = 48
# Members that meet a block while it is in the processor's nearest cache.
_TILE = 16


@inlined
def replay(state: LinkageState, column: int) -> None:
    """Applies to a cluster's row, in place, the logged merges that it has not seen."""
    row = state.rows[state.slot[column]]
    linkage = state.linkage
    seen, logged = state.replayed[column], state.counters[Counter.LOGGED.value]
    kept_columns, absorbed_columns = state.kept[seen:logged], state.absorbed[seen:logged]
    shares = state.share[seen:]
    if len(kept_columns) * _SCATTER > len(row):
        prefetch_all(row)
    for entry in range(len(kept_columns)):
        kept, absorbed = np.uint64(kept_columns[entry]), np.uint64(absorbed_columns[entry])
        row[kept] = lance_williams(linkage, row[kept], row[absorbed], shares[entry])
        row[absorbed] = FAR
    state.replayed[column] = logged


@no_refcount
def place_of_least(values: Floats) -> int:
    """Returns the index of the first minimum of `values`.

    It takes the minimum of each chunk, since a loop that tracks the index does not vectorise.
    """
    lowest, place = FAR, 0
    for start in range(0, len(values), _CHUNK):
        candidate = least(values[start : start + _CHUNK])
        if candidate < lowest:
            lowest, place = candidate, start
    while values[place] != lowest:
        place += 1
    return place


@inlined
def find_nearest(state: LinkageState, column: int, scratch: Floats) -> None:
    """Sets a cluster's `nearest` and `nearest_distance` from its row, which must be up to date.

    `scratch`, with one entry for each column, is overwritten.
    """
    values = state.rows[state.slot[column]]
    if state.linkage == Linkage.WARD:
        size, spread = state.size[column], state.spread[column]
        for other in range(len(values)):
            between = max(0.0, values[other] - (spread + state.spread[other]))
            factor = 2 * size * state.size[other] / (size + state.size[other])
            scratch[other] = between * factor if factor > 0 else FAR
        values = scratch[: len(values)]
    nearest = place_of_least(values)
    state.nearest[column], state.nearest_distance[column] = nearest, values[nearest]


@inlined
def _accumulate(linkage: int, total: float, part: float, weight: float) -> float:
    """Adds `part`, the distance to one more member, to the linkage `total`."""
    return max(total, part) if linkage == Linkage.COMPLETE else total + part * weight


@kernel
def _measure_uncached(
    state: LinkageState,
    uncached: UncachedMembers,
    compiled: CompiledMetric,
    cells: Floats,
    new: Ints,
) -> None:
    """Writes some rows' entries for the clusters that have no row, from their members' distances.

    Args:
        cells: n x p x fields, the objects in working units.
        new: The columns whose rows in `state.rows` are written.
    """
    linkage = state.linkage
    columns, weights = uncached.columns, uncached.weights
    firsts, lasts = np.searchsorted(columns, new), np.searchsorted(columns, new + 1)
    root = linkage != Linkage.COMPLETE and linkage != Linkage.WARD
    square = compiled.order == 1 and linkage == Linkage.WARD
    distances, totals = aligned_empty(LANES), aligned_empty(LANES)
    for block in range(len(uncached.blocks)):
        base = block * LANES
        lanes = min(LANES, len(columns) - base)
        for index in range(len(new)):
            for lane in range(LANES):
                totals[lane] = 0.0
            for member in range(firsts[index], lasts[index]):
                measure(
                    compiled, cells, uncached.objects[member], uncached.blocks, block, distances
                )
                if root:
                    take_roots(compiled, distances)
                weight = weights[member]
                for lane in range(LANES):
                    part = distances[lane] ** 2 if square else distances[lane]
                    totals[lane] = _accumulate(linkage, totals[lane], part, weight)
            slot = np.uint64(state.slot[new[index]])
            if len(columns) == uncached.clusters:  # each is a single object
                for lane in range(lanes):
                    state.rows[slot, np.uint64(columns[np.uint64(base + lane)])] = totals[lane]
                continue
            previous = columns[base - 1] if base else NONE
            for lane in range(lanes):
                at = np.uint64(base + lane)
                column = np.uint64(columns[at])
                total = state.rows[slot, column] if columns[at] == previous else 0.0
                state.rows[slot, column] = _accumulate(linkage, total, totals[lane], weights[at])
                previous = columns[at]


@kernel
def fill_rows(
    state: LinkageState,
    uncached: UncachedMembers,
    compiled: CompiledMetric,
    cells: Floats,
    wanted: Ints,
    held: Ints,
) -> None:
    """Computes some clusters' rows in `state`, and finds each one's nearest cluster.

    Args:
        cells: n x p x fields, the objects in working units.
        wanted: The columns whose rows are written.
        held: The columns that had a row before. Such a row already has its entry for each of
            `wanted`, so no pair is measured twice.
    """
    rows = state.rows
    logged = state.counters[Counter.LOGGED.value]
    scratch = np.empty(len(state.size))
    for start in range(0, len(wanted), _TILE):
        new = wanted[start : start + _TILE]
        _measure_uncached(state, uncached, compiled, cells, new)
        for column in new:
            row = rows[state.slot[column]]
            for index in range(len(held)):
                other = np.uint64(held[index])
                row[other] = rows[np.uint64(state.slot[other]), np.uint64(column)]
            for entry in range(logged):
                row[np.uint64(state.absorbed[entry])] = FAR
            row[column] = FAR
            state.replayed[column] = logged
            find_nearest(state, column, scratch)
