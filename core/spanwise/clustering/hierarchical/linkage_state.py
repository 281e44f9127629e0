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
    """Rows hold the greatest or a mean of the distances between members; single has no rows.

    Ward's rows hold the mean squared distance, from which `spread` gives the criterion.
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
    linkage: int
    counters: Ints
    rows: Floats
    """slots x columns."""
    free_slots: Ints

    # One entry for each column.
    size: Floats
    """0 once it has been merged into another."""
    spread: Floats
    """Half the mean squared distance between its members."""
    height: Floats
    slot: Ints
    """Where its row is, or NONE."""
    nearest: Ints
    nearest_distance: Floats
    """Its linkage to `nearest`."""
    replayed: Ints
    """How much of the log its row has seen."""
    changed: Ints
    """The log's length when it last took part in a merge."""

    # One entry for each logged merge.
    kept: Ints
    absorbed: Ints
    share: Floats
    """The weight of `absorbed` in the merged cluster."""
    merge_height: Floats


class UncachedMembers(NamedTuple):
    """The members of the clusters that have no row, sorted by column and packed in blocks."""

    objects: Ints
    columns: Ints
    weights: Floats
    """Each one's weight within its cluster."""
    blocks: Floats
    clusters: int


@inlined
def lance_williams(linkage: int, kept: float, absorbed: float, share: float) -> float:
    """A third cluster's linkage to the union of two."""
    if linkage == Linkage.COMPLETE:
        return greater(kept, absorbed)
    return kept + (absorbed - kept) * share


@inlined
def knows_nearest(state: LinkageState, column: int) -> bool:
    """Other merges bring nothing nearer, so `nearest` holds until that cluster itself changes."""
    nearest = state.nearest[column]
    return bool(nearest != NONE and state.changed[nearest] <= state.replayed[column])


_CHUNK = 512
# Reading this many entries in order takes as long as waiting for one merge's, out of order.
_SCATTER = 48
# Members that meet a block while it is in the processor's nearest cache.
_TILE = 16


@inlined
def replay(state: LinkageState, column: int) -> None:
    """Apply to a cluster's row the merges that it has not seen."""
    row, logged = state.rows[state.slot[column]], state.counters[Counter.LOGGED.value]
    seen, linkage = state.replayed[column], state.linkage
    keeps, goes, shares = state.kept[seen:logged], state.absorbed[seen:logged], state.share[seen:]
    if len(keeps) * _SCATTER > len(row):
        prefetch_all(row)
    for entry in range(len(keeps)):
        kept, absorbed = np.uint64(keeps[entry]), np.uint64(goes[entry])
        row[kept] = lance_williams(linkage, row[kept], row[absorbed], shares[entry])
        row[absorbed] = FAR
    state.replayed[column] = logged


@no_refcount
def place_of_least(values: Floats) -> int:
    """The first least value. A loop that tracks the place as it goes does not vectorise."""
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
    """Set a cluster's `nearest` and `nearest_distance` from its row, which is up to date."""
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
def _fold(linkage: int, total: float, part: float, weight: float) -> float:
    """Take the distance to one more member into a linkage."""
    return max(total, part) if linkage == Linkage.COMPLETE else total + part * weight


@kernel
def _measure_uncached(
    state: LinkageState,
    uncached: UncachedMembers,
    compiled: CompiledMetric,
    cells: Floats,
    new: Ints,
) -> None:
    """Fill in the new rows' entries for the loose clusters, from their members' distances."""
    linkage, columns, weights = state.linkage, uncached.columns, uncached.weights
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
                    totals[lane] = _fold(linkage, totals[lane], part, weight)
            slot = np.uint64(state.slot[new[index]])
            if len(columns) == uncached.clusters:
                for lane in range(lanes):
                    state.rows[slot, np.uint64(columns[np.uint64(base + lane)])] = totals[lane]
                continue
            previous = columns[base - 1] if base else NONE
            for lane in range(lanes):
                at = np.uint64(base + lane)
                column = np.uint64(columns[at])
                total = state.rows[slot, column] if columns[at] == previous else 0.0
                state.rows[slot, column] = _fold(linkage, total, totals[lane], weights[at])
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
    """Compute the rows of the clusters `wanted`. The clusters `held` had theirs before.

    A held row already has its entry for each of these, so no pair is measured twice.
    """
    rows, logged = state.rows, state.counters[Counter.LOGGED.value]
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
