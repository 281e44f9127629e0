"""Kernels on a cluster's row: compute it, bring it up to date, and find its least entry."""

import numpy as np

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.blocks import LANES, Gauge, aligned_empty, measure, take_roots
from spanwise._engine.compilation import inlined, kernel, lean
from spanwise._engine.intrinsics import fetch
from spanwise._engine.reductions import least
from spanwise.clustering.hierarchical.linkage_state import (
    FAR,
    NONE,
    Forest,
    Linkage,
    Loose,
    Tally,
    blend,
)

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
