"""The state of a tree under construction, and the kernels that compute and search its rows.

Each cluster is a column. A cluster may hold a row: its linkage to every column. No merge ever
writes down a column of all the rows; it is logged, and replayed on a row when that is next read.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.blocks import LANES, Gauge, aligned_empty, measure, take_roots
from spanwise._engine.compilation import inlined, kernel, lean
from spanwise._engine.intrinsics import fetch, greater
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


class Tally(IntEnum):
    """The places in `Forest.tally`."""

    LOGGED = 0
    FREE_SLOTS = 1
    NEXT_SEED = 2


class Forest(NamedTuple):
    linkage: int
    tally: Ints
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
    gap: Floats
    """Its linkage to `nearest`."""
    replayed: Ints
    """How much of the log its row has seen."""
    changed: Ints
    """The log's length when it last took part in a merge."""

    # One entry for each logged merge.
    kept: Ints
    gone: Ints
    share: Floats
    """The weight of `gone` in the merged cluster."""
    merge_height: Floats


class Loose(NamedTuple):
    """The members of the clusters that have no row, sorted by column and packed in blocks."""

    objects: Ints
    columns: Ints
    weights: Floats
    """Each one's weight within its cluster."""
    blocks: Floats
    clusters: int


@inlined
def blend(linkage: int, kept: float, gone: float, share: float) -> float:
    """A third cluster's linkage to the union of two."""
    if linkage == Linkage.COMPLETE:
        return greater(kept, gone)
    return kept + (gone - kept) * share


@inlined
def knows_nearest(forest: Forest, column: int) -> bool:
    """Other merges bring nothing nearer, so `nearest` holds until that cluster itself changes."""
    nearest = forest.nearest[column]
    return bool(nearest != NONE and forest.changed[nearest] <= forest.replayed[column])


_CHUNK = 512
# Reading this many entries in order takes as long as waiting for one merge's, out of order.
_SCATTER = 48
# Members that meet a block while it is in the processor's nearest cache.
_TILE = 16


@inlined
def replay(forest: Forest, column: int) -> None:
    """Apply to a cluster's row the merges that it has not seen."""
    row, logged = forest.rows[forest.slot[column]], forest.tally[Tally.LOGGED.value]
    seen, linkage = forest.replayed[column], forest.linkage
    keeps, goes, shares = forest.kept[seen:logged], forest.gone[seen:logged], forest.share[seen:]
    if len(keeps) * _SCATTER > len(row):
        fetch(row)
    for entry in range(len(keeps)):
        kept, gone = np.uint64(keeps[entry]), np.uint64(goes[entry])
        row[kept] = blend(linkage, row[kept], row[gone], shares[entry])
        row[gone] = FAR
    forest.replayed[column] = logged


@lean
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
def find_nearest(forest: Forest, column: int, scratch: Floats) -> None:
    """Set a cluster's `nearest` and `gap` from its row, which is up to date."""
    values = forest.rows[forest.slot[column]]
    if forest.linkage == Linkage.WARD:
        size, spread = forest.size[column], forest.spread[column]
        for other in range(len(values)):
            between = max(0.0, values[other] - (spread + forest.spread[other]))
            factor = 2 * size * forest.size[other] / (size + forest.size[other])
            scratch[other] = between * factor if factor > 0 else FAR
        values = scratch[: len(values)]
    nearest = place_of_least(values)
    forest.nearest[column], forest.gap[column] = nearest, values[nearest]


@inlined
def _fold(linkage: int, total: float, part: float, weight: float) -> float:
    """Take the distance to one more member into a linkage."""
    return max(total, part) if linkage == Linkage.COMPLETE else total + part * weight


@kernel
def _measure_loose(forest: Forest, loose: Loose, gauge: Gauge, cells: Floats, new: Ints) -> None:
    """Fill in the new rows' entries for the loose clusters, from their members' distances."""
    linkage, columns, weights = forest.linkage, loose.columns, loose.weights
    firsts, lasts = np.searchsorted(columns, new), np.searchsorted(columns, new + 1)
    root = linkage != Linkage.COMPLETE and linkage != Linkage.WARD
    square = gauge.order == 1 and linkage == Linkage.WARD
    distances, totals = aligned_empty(LANES), aligned_empty(LANES)
    for block in range(len(loose.blocks)):
        base = block * LANES
        lanes = min(LANES, len(columns) - base)
        for index in range(len(new)):
            for lane in range(LANES):
                totals[lane] = 0.0
            for member in range(firsts[index], lasts[index]):
                measure(gauge, cells, loose.objects[member], loose.blocks, block, distances)
                if root:
                    take_roots(gauge, distances)
                weight = weights[member]
                for lane in range(LANES):
                    part = distances[lane] ** 2 if square else distances[lane]
                    totals[lane] = _fold(linkage, totals[lane], part, weight)
            slot = np.uint64(forest.slot[new[index]])
            if len(columns) == loose.clusters:
                for lane in range(lanes):
                    forest.rows[slot, np.uint64(columns[np.uint64(base + lane)])] = totals[lane]
                continue
            previous = columns[base - 1] if base else NONE
            for lane in range(lanes):
                at = np.uint64(base + lane)
                column = np.uint64(columns[at])
                total = forest.rows[slot, column] if columns[at] == previous else 0.0
                forest.rows[slot, column] = _fold(linkage, total, totals[lane], weights[at])
                previous = columns[at]


@kernel
def fill_rows(
    forest: Forest, loose: Loose, gauge: Gauge, cells: Floats, wanted: Ints, held: Ints
) -> None:
    """Compute the rows of the clusters `wanted`. The clusters `held` had theirs before.

    A held row already has its entry for each of these, so no pair is measured twice.
    """
    rows, logged = forest.rows, forest.tally[Tally.LOGGED.value]
    scratch = np.empty(len(forest.size))
    for start in range(0, len(wanted), _TILE):
        new = wanted[start : start + _TILE]
        _measure_loose(forest, loose, gauge, cells, new)
        for column in new:
            row = rows[forest.slot[column]]
            for index in range(len(held)):
                other = np.uint64(held[index])
                row[other] = rows[np.uint64(forest.slot[other]), np.uint64(column)]
            for entry in range(logged):
                row[np.uint64(forest.gone[entry])] = FAR
            row[column] = FAR
            forest.replayed[column] = logged
            find_nearest(forest, column, scratch)
