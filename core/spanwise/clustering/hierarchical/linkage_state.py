"""The state of a tree under construction, and the kernels that compute and search its rows.

Each cluster is a column. A cluster may hold a row: its linkage to every column. No merge ever
writes down a column of all the rows; it is logged, and replayed on a row when that is next read.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.blocks import FAR, LANES, CompiledMetric, aligned_empty, measure, take_roots
from spanwise._engine.compilation import inlined, kernel, subroutine
from spanwise._engine.groups import Groups
from spanwise._engine.intrinsics import greater, prefetch_all, square
from spanwise._engine.reductions import least
from spanwise._engine.spatial.search import ward_factor
from spanwise.clustering.hierarchical.stacks import Stacks

NONE = -1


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


class Clusters(NamedTuple):
    """The clusters that a tree goes on from."""

    owner: Ints
    """n: each object's cluster."""
    weight: Floats
    """n: its weight within that cluster."""
    size: Floats
    spread: Floats
    height: Floats
    """These have one entry for each cluster, as in `LinkageState`."""

    def representatives(self) -> Ints:
        """One member of each cluster."""
        members = np.empty(len(self.size), np.int64)
        members[self.owner] = np.arange(len(self.owner))
        return members

    def living(self) -> "Clusters":
        """The same without the clusters that were absorbed, and numbered anew."""
        alive = np.flatnonzero(self.size)
        owner = np.searchsorted(alive, self.owner)
        return Clusters(
            owner, self.weight, self.size[alive], self.spread[alive], self.height[alive]
        )


def single_objects(sizes: Floats) -> Clusters:
    """Makes a cluster of each object, which counts as so many copies of itself as `sizes` says."""
    count = len(sizes)
    return Clusters(np.arange(count), np.ones(count), sizes, np.zeros(count), np.zeros(count))


class LinkageState(NamedTuple):
    """The clusters so far, their cached rows, and the log of merges."""

    linkage: int
    counters: Ints
    """One for each `Counter`: merges logged, slots free, and the next column to start from."""
    rows: Floats
    """slots x columns: the cached rows. A slot is the room for one. A row's entry for itself, and
    for each dead column, is `FAR`."""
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


@inlined
def lance_williams(linkage: int, kept: float, absorbed: float, share: float) -> float:
    """Computes a third cluster's linkage to a union, from those to its `kept` and `absorbed` part.

    `share` is the weight of the absorbed part.
    """
    if linkage == Linkage.COMPLETE:
        return greater(kept, absorbed)
    return kept + (absorbed - kept) * share


@inlined
def ward_criterion(mean_square: float, spreads: float, size: float, other_size: float) -> float:
    """Computes Ward's linkage of two clusters, from the mean D² between their members.

    `spreads` is the sum of their two. It gives `FAR` if the other one is dead.
    """
    factor = ward_factor(size, other_size)
    return max(0.0, mean_square - spreads) * factor if factor > 0 else FAR


@inlined
def merged_spread(size: Floats, spread: Floats, kept: int, absorbed: int, apart: float) -> float:
    """Computes the spread of two clusters' union, whose Ward's linkage is `apart`."""
    within = size[kept] * spread[kept] + size[absorbed] * spread[absorbed]
    return float((within + apart / 2) / (size[kept] + size[absorbed]))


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


@subroutine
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
            spreads = spread + state.spread[other]
            scratch[other] = ward_criterion(values[other], spreads, size, state.size[other])
        values = scratch[: len(values)]
    nearest = place_of_least(values)
    state.nearest[column], state.nearest_distance[column] = nearest, values[nearest]


@inlined
def accumulate(linkage: int, total: float, part: float, weight: float) -> float:
    """Adds `part`, the distance to one more member, to the linkage `total`."""
    return greater(total, part) if linkage == Linkage.COMPLETE else total + part * weight


@subroutine
def link_to_block(
    compiled: CompiledMetric,
    linkage: int,
    cells: Floats,
    members: Ints,
    weights: Floats,
    blocks: Floats,
    block: int,
    scratch: Floats,
) -> None:
    """Computes what a cluster's row would hold for each object of `blocks[block]`.

    Args:
        cells: n x p x fields, the objects in working units.
        members: The cluster's rows of `cells`.
        weights: n, each object's weight within its cluster.
        scratch: 2 x LANES, written. The first row gets the result.
    """
    totals, distances = scratch[0], scratch[1]
    squared = compiled.order == 1 and linkage == Linkage.WARD
    for lane in range(LANES):
        totals[lane] = 0.0
    for member in members:
        measure(compiled, cells, member, blocks, block, distances)
        if linkage != Linkage.COMPLETE and linkage != Linkage.WARD:
            take_roots(compiled, distances)
        weight = weights[member]
        for lane in range(LANES):
            part = square(distances[lane]) if squared else distances[lane]
            totals[lane] = accumulate(linkage, totals[lane], part, weight)


@kernel
def fill_rows(
    state: LinkageState,
    uncached: Stacks,
    compiled: CompiledMetric,
    cells: Floats,
    groups: Groups,
    weights: Floats,
    wanted: Ints,
    held: Ints,
) -> None:
    """Computes some clusters' rows in `state`, and finds each one's nearest cluster.

    Args:
        uncached: The members of the clusters that have no row.
        cells: n x p x fields, the objects in working units.
        groups: Each column's members.
        weights: n, each object's weight within its cluster.
        wanted: The columns whose rows are written.
        held: The columns that had a row before. Such a row already has its entry for each of
            `wanted`, so no pair is measured twice.
    """
    rows, linkage = state.rows, state.linkage
    logged = state.counters[Counter.LOGGED.value]
    scratch = np.empty(len(state.size))
    parts = aligned_empty(2 * LANES).reshape(2, LANES)
    totals = aligned_empty(_TILE * LANES).reshape(_TILE, LANES)
    for start in range(0, len(wanted), _TILE):
        new = wanted[start : start + _TILE]
        for column in new:
            rows[state.slot[column]].fill(0.0)
        for stack in range(len(uncached.starts) - 1):
            totals.fill(0.0)
            for block in range(uncached.starts[stack], uncached.starts[stack + 1]):
                for index, column in enumerate(new):
                    own = groups.members[groups.starts[column] : groups.starts[column + 1]]
                    link_to_block(
                        compiled, linkage, cells, own, weights, uncached.blocks, block, parts
                    )
                    for lane in range(LANES):
                        totals[index, lane] = accumulate(
                            linkage,
                            totals[index, lane],
                            parts[0, lane],
                            uncached.weights[block, lane],
                        )
            others = uncached.columns[stack * LANES : (stack + 1) * LANES]
            for index, column in enumerate(new):
                row = rows[state.slot[column]]
                for lane in range(len(others)):
                    other = np.uint64(others[lane])
                    row[other] = accumulate(linkage, row[other], totals[index, lane], 1.0)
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
