"""The loop that builds a tree: compute the rows that the chains wait for, then let them run.

To stay within its memory it cuts out the columns of absorbed clusters, and drops small clusters'
rows. `linkage_state` explains rows and columns.
"""

import math

import numpy as np

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.blocks import LANES
from spanwise._engine.compilation import kernel
from spanwise._engine.groups import group
from spanwise._engine.threads import Progress, in_parallel, paused_at
from spanwise.clustering.hierarchical.chains import Chains, advance, claim_rows
from spanwise.clustering.hierarchical.linkage_state import (
    NONE,
    Clusters,
    Counter,
    Linkage,
    LinkageState,
    fill_rows,
    replay,
)
from spanwise.clustering.hierarchical.stacks import stack_members
from spanwise.errors import MemoryLimitError
from spanwise.metrics.prepared import PreparedData
from spanwise.resources import available_memory

_MOST_MEMORY = 3 * 10**9
_FEWEST_ROWS = 16
_ROW_BYTES_PER_SQUARE = 8 / 6  # of the number of clusters: the rows want a sixth of the matrix
_CLUSTERS_PER_CHAIN = 64
# Rows get a sixth of the square matrix, which pure noise just fills; or this many entries if more.
_SMALL_BUFFER = 2**19
_ENTRIES_PER_ROUND = 2**26
# Columns and uncached members are cleared out once they are this many, and this share is stale.
_WORTH_CLEARING = 512
_DEAD_COLUMNS = 0.35
_STALE_UNCACHED = 0.06
_MERGED_BEFORE_RESEEDING = 0.2
# Rows computed for each merge: under the first, chains are added; over the second, removed.
_FEW_ROWS_PER_MERGE, _MANY_ROWS_PER_MERGE = 3, 6
# Rows for each object that may be wasted before that, since a short slope ends by itself.
_WASTE_ALLOWED = 0.5
_TERMS_PER_ENTRY = 6
_FEWEST_STACKS = 8  # a larger cluster takes several lanes, or the others would be mostly padding


def default_memory() -> int:
    """Returns the memory that a tree's rows of distances may take, unless a limit is given.

    Returns:
        Bytes: 3 GB, or half of the available memory if that is less.

    Examples:
        >>> from spanwise.methods import default_memory
        >>> default_memory() <= 3 * 10**9
        True
    """
    return min(_MOST_MEMORY, available_memory() // 2)


def least_memory(count: int) -> int:
    """Returns the fewest bytes of rows with which a tree of `count` objects can be built."""
    return 8 * count * min(count, _FEWEST_ROWS)


def repeats(clusters: float, memory: int) -> float:
    """About how often each pair is measured, with `memory` bytes for the rows of `clusters`."""
    return math.sqrt(clusters**2 * _ROW_BYTES_PER_SQUARE / memory)


def agglomerate(
    prepared: PreparedData,
    linkage: Linkage,
    start: Clusters,
    memory: int | None,
    progress: Progress,
) -> tuple[Ints, Floats]:
    """Merges the clusters `start` into one cluster, by the nearest-neighbour chain.

    Args:
        memory: The most bytes for rows, or None for the default.

    Returns:
        2 x merges, a member of each side of every merge; and each merge's height, as the rows hold
        it.
    """
    builder = _Builder(
        prepared, linkage, start, _row_buffer(len(prepared), len(start.size), memory)
    )
    while builder.clusters > 1:
        share = builder.share_done()
        progress(share)
        builder.run_round(paused_at(progress, share))
    return builder.merges()


def _row_buffer(count: int, clusters: int, memory: int | None) -> Floats:
    entries = min(clusters * clusters, max(count * count // 6, _SMALL_BUFFER))
    if memory is None:
        memory = default_memory() if count * count > _SMALL_BUFFER else 8 * _SMALL_BUFFER
    if memory < least_memory(count):
        raise MemoryLimitError(
            f"A tree of {count:,} objects needs at least {least_memory(count):,} bytes of working "
            f"memory, and the limit is {memory:,}. Allow more, or cluster fewer objects."
        )
    return np.empty(min(entries, memory // 8))


class _Builder:
    """A tree under construction, with its chains and the memory for its rows."""

    def __init__(
        self, prepared: PreparedData, linkage: Linkage, start: Clusters, row_buffer: Floats
    ) -> None:
        self._count = count = len(start.size)
        self._prepared, self._row_buffer = prepared, row_buffer
        self._state = new_linkage_state(linkage.value, count, row_buffer)
        self._state.size[:], self._state.spread[:] = start.size, start.spread
        self._state.height[:] = start.height
        # The number of chains depends on the data alone, so the tree is the same on any threads.
        slots = len(self._state.rows)
        chains = min(
            max(count // _CLUSTERS_PER_CHAIN, 32), 256, slots if slots == count else slots // 4
        )
        self._chains = Chains(np.full(chains, NONE), np.full(chains, NONE))
        self._most_chains = chains
        self._fetched = 0  # rows computed since the number of chains was last adjusted
        self._waste = 0  # rows computed beyond what the merges so far should need
        self._owner = start.owner  # each object's column, as of the last compaction
        self._weight = start.weight  # each object's weight within that cluster
        self._member = start.representatives()  # one object of each column, which stands for it
        self._groups = group(start.owner, count)
        self._past: list[tuple[Ints, Floats]] = []
        self._seeded_at = count
        self._pack_uncached()

    @property
    def clusters(self) -> int:
        """The number of clusters that are left."""
        return len(self._state.size) - int(self._state.counters[Counter.LOGGED])

    def share_done(self) -> float:
        """Estimates the share done. The work left shrinks with the square of the clusters left."""
        return 1 - (self.clusters / self._count) ** 2

    def run_round(self, progress: Progress) -> None:
        """Computes the rows that the chains wait for, and runs the chains until they wait again."""
        self._make_room(progress)
        state, uncached, prepared = self._state, self._uncached, self._prepared
        wanted, held = claim_rows(state, self._chains)
        groups, weights = self._groups, self._weight
        members = int((groups.starts[wanted + 1] - groups.starts[wanted]).sum())
        self._stale += members
        self._fetched += len(wanted)

        def fill(start: int, stop: int) -> None:
            new = wanted[start:stop]
            fill_rows(
                state, uncached, prepared.compiled, prepared.cells, groups, weights, new, held
            )

        terms = members * uncached.weights.size * prepared.pair_cost + 20 * len(wanted) * len(held)
        in_parallel(fill, len(wanted), terms, progress)
        advance(state, self._chains, max(1, _ENTRIES_PER_ROUND // len(state.size)))

    def merges(self) -> tuple[Ints, Floats]:
        """Returns the merges so far, as `agglomerate` does."""
        pairs, heights = zip(*self._past, self._logged(), strict=True)
        return np.concatenate(pairs, axis=1), np.concatenate(heights)

    def _logged(self) -> tuple[Ints, Floats]:
        state = self._state
        count = state.counters[Counter.LOGGED]
        pairs = self._member[[state.kept[:count], state.absorbed[:count]]]
        return pairs, state.merge_height[:count].copy()

    def _make_room(self, progress: Progress) -> None:
        state = self._state
        uncached = self._uncached.weights.size
        slots, width = state.rows.shape
        full = slots < width and state.counters[Counter.FREE_SLOTS] < len(self._chains.cursor)
        sparse = width > 2 * _WORTH_CLEARING and self.clusters < width * (1 - _DEAD_COLUMNS)
        if full or sparse:
            self._adjust_chain_count(full)
            self._compact(progress)
        stale = uncached > _WORTH_CLEARING and self._stale > uncached * _STALE_UNCACHED
        if full or sparse or stale:
            self._pack_uncached()

    def _adjust_chain_count(self, full: bool) -> None:
        """Halves the chains while most rows are dropped unused, and doubles them when few are.

        Rows are wasted when, for example, all chains follow one long slope of shrinking distances.
        """
        state = self._state
        cursor, awaited = self._chains
        merges = state.counters[Counter.LOGGED]
        count = len(cursor)
        self._waste += self._fetched - _FEW_ROWS_PER_MERGE * merges
        if (
            full
            and self._fetched > _MANY_ROWS_PER_MERGE * merges
            and self._waste > _WASTE_ALLOWED * self._count
        ):
            nearest_the_end = np.argsort(
                np.where(cursor == NONE, np.inf, state.nearest_distance[cursor]), kind="stable"
            )
            kept = nearest_the_end[: max(1, count // 2)]
            self._chains = Chains(cursor[kept], awaited[kept])
        elif self._fetched < _FEW_ROWS_PER_MERGE * merges:
            idle = np.full(min(count, self._most_chains - count), NONE)
            self._chains = Chains(np.concatenate([cursor, idle]), np.concatenate([awaited, idle]))
        self._fetched = 0

    def _compact(self, progress: Progress) -> None:
        old, cursor = self._state, self._chains.cursor
        self._past.append(self._logged())
        pinned = cursor[cursor != NONE]
        self._state, alive = compact(old, self._row_buffer, pinned, len(cursor), progress)
        survivor, weight = resolve_merges(old)
        self._weight *= weight[self._owner]
        self._owner = np.searchsorted(alive, survivor)[self._owner]
        self._member, self._groups = self._member[alive], group(self._owner, len(alive))
        # Clusters that lost their rows start chains again only after real progress, or chains
        # could fetch and drop the same rows for ever.
        if len(alive) < self._seeded_at * (1 - _MERGED_BEFORE_RESEEDING):
            self._seeded_at = len(alive)
        else:
            self._state.counters[Counter.NEXT_SEED] = np.searchsorted(
                alive, old.counters[Counter.NEXT_SEED]
            )
        for columns in self._chains:
            columns[:] = np.where(columns == NONE, NONE, np.searchsorted(alive, columns))

    def _pack_uncached(self) -> None:
        # A cluster without a row has not changed since the last compaction, so `_owner` holds.
        rowless = np.flatnonzero((self._state.slot == NONE) & (self._state.size > 0))
        cells, groups = self._prepared.cells, self._groups
        members = int((groups.starts[rowless + 1] - groups.starts[rowless]).sum())
        deepest = 1 + members // (_FEWEST_STACKS * LANES)
        self._uncached = stack_members(cells, groups, self._weight, rowless, deepest)
        self._stale = 0.0


def new_linkage_state(linkage: int, width: int, row_buffer: Floats, held: int = 0) -> LinkageState:
    """Makes a state of `width` single objects, with its rows in `row_buffer`.

    The first `held` slots count as taken.
    """
    slots = min(width, len(row_buffer) // width)
    size, spread, height, nearest_distance, share, merge_height = np.zeros((6, width))
    slot, nearest, replayed, changed, kept, absorbed = np.zeros((6, width), np.int64)
    size[:] = 1
    slot[:] = nearest[:] = NONE
    counters = np.zeros(len(Counter), np.int64)
    counters[Counter.FREE_SLOTS] = slots - held
    return LinkageState(
        linkage=linkage,
        counters=counters,
        rows=row_buffer[: slots * width].reshape(slots, width),
        free_slots=np.arange(slots - 1, -1, -1),  # taken from the end: low slots first
        size=size,
        spread=spread,
        height=height,
        slot=slot,
        nearest=nearest,
        nearest_distance=nearest_distance,
        replayed=replayed,
        changed=changed,
        kept=kept,
        absorbed=absorbed,
        share=share,
        merge_height=merge_height,
    )


def compact(
    old: LinkageState, row_buffer: Floats, pinned: Ints, spare_slots: int, progress: Progress
) -> tuple[LinkageState, Ints]:
    """Cuts out the columns of absorbed clusters, and drops rows until `spare_slots` are free.

    The `pinned` columns keep their rows. Returns the new state, whose log is empty, and each of its
    clusters' columns in `old`.
    """
    alive = np.flatnonzero(old.size)
    room = len(row_buffer) // len(alive)
    most = room - min(room // 2, max(spare_slots, room // 4))
    held = np.flatnonzero(old.slot != NONE)
    if len(held) > most and room < len(alive):
        # A row costs its cluster's size to compute again, and a far cluster is needed last.
        worth = old.size.copy()
        worth[pinned] = np.inf
        held = held[np.lexsort((old.nearest_distance[held], -worth[held]))[:most]]
    held = held[np.argsort(old.slot[held])]

    new = new_linkage_state(old.linkage, len(alive), row_buffer, len(held))
    new.size[:] = old.size[alive]
    new.spread[:] = old.spread[alive]
    new.height[:] = old.height[alive]
    new.nearest_distance[:] = old.nearest_distance[alive]
    column = np.full(len(old.size), NONE)
    column[alive] = np.arange(len(alive))
    new.slot[column[held]] = np.arange(len(held))
    nearest = old.nearest[held]
    known = (nearest != NONE) & (old.changed[nearest] <= old.replayed[held])
    new.nearest[column[held[known]]] = column[nearest[known]]

    # In waves, since a row's new place may overlap the old places of those before it.
    free_until = old.slot[held] * len(old.size) // len(alive)
    start = 0
    while start < len(held):
        stop = max(start + 1, free_until[start])
        _move_rows(old, held[start:stop], alive, new.rows[start:stop], progress)
        start = stop
    return new, alive


def _move_rows(
    state: LinkageState, columns: Ints, alive: Ints, rows: Floats, progress: Progress
) -> None:
    def work(start: int, stop: int) -> None:
        _copy_live_columns(state, columns[start:stop], alive, rows[start:stop])

    in_parallel(work, len(columns), len(columns) * len(state.size) * _TERMS_PER_ENTRY, progress)


@kernel
def _copy_live_columns(state: LinkageState, columns: Ints, alive: Ints, rows: Floats) -> None:
    """Brings some clusters' rows up to date, and copies them without the dead columns.

    Args:
        columns: The clusters whose rows to copy.
        alive: The columns to keep.
        rows: len(columns) x len(alive), written.
    """
    for place, column in enumerate(columns):
        replay(state, column)
        row, target = state.rows[state.slot[column]], rows[place]
        for index in range(len(alive)):
            target[index] = row[np.uint64(alive[index])]


@kernel
def resolve_merges(state: LinkageState) -> tuple[Ints, Floats]:
    """Returns for each column the living column that it is now part of, and its weight there."""
    owner, weight = np.arange(len(state.size)), np.ones(len(state.size))
    for entry in range(state.counters[Counter.LOGGED.value] - 1, -1, -1):
        kept, absorbed, share = state.kept[entry], state.absorbed[entry], state.share[entry]
        owner[absorbed] = owner[kept]
        weight[absorbed] = weight[kept] * share
        weight[kept] *= 1 - share
    return owner, weight
