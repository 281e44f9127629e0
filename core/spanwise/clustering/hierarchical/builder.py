"""The loop that builds a tree: compute the rows that the chains wait for, then let them run.

To stay within its memory it cuts out dead columns, and drops small clusters' rows.
"""

import numpy as np

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.blocks import pack
from spanwise._engine.compilation import kernel, lean
from spanwise._engine.threads import Progress, holding, in_parallel
from spanwise.clustering.hierarchical.chains import Chains, advance, claim_rows
from spanwise.clustering.hierarchical.linkage_state import (
    NONE,
    Forest,
    Linkage,
    Loose,
    Tally,
    fill_rows,
    replay,
)
from spanwise.errors import MemoryLimitError
from spanwise.metrics.prepared import Space
from spanwise.resources import available_memory

_MOST_MEMORY = 3 * 10**9
_FEWEST_ROWS = 16
# Rows get a sixth of the square matrix at most, which pure noise just fills, and this if more.
_SMALL_ARENA = 2**19
_ENTRIES_PER_ROUND = 2**26
# Columns and loose objects are cleared out once they are this many, and this share is stale.
_WORTH_CLEARING = 512
_DEAD_COLUMNS = 0.35
_STALE_LOOSE = 0.1
_MERGED_BEFORE_RESEEDING = 0.2
# In rows computed for each merge.
_THRIFTY, _WASTEFUL = 3, 6
_GRACE = 0.5  # rows for each object that may be wasted first, since a short slope ends by itself


def default_memory() -> int:
    """The bytes that a tree's rows may take unless told: 3 GB, or half of what is available."""
    return min(_MOST_MEMORY, available_memory() // 2)


def least_memory(count: int) -> int:
    """The bytes of rows without which a tree of `count` objects cannot be built."""
    return 8 * count * min(count, _FEWEST_ROWS)


def agglomerate(
    space: Space, linkage: Linkage, sizes: Ints | None, memory: int | None, progress: Progress
) -> tuple[Ints, Floats]:
    """A member of each side of every merge, and its height as the rows hold it.

    With `sizes`, each object counts as that many copies of itself.
    """
    builder = _Builder(space, linkage, sizes, _arena(len(space), memory))
    while builder.clusters > 1:
        share = builder.share_done()
        progress(share)
        builder.run_round(holding(progress, share))
    return builder.merges()


def _arena(count: int, memory: int | None) -> Floats:
    entries = min(count * count, max(count * count // 6, _SMALL_ARENA))
    if memory is None:
        memory = default_memory() if entries > _SMALL_ARENA else 8 * entries
    if memory < least_memory(count):
        raise MemoryLimitError(
            f"A tree of {count:,} objects needs at least {least_memory(count):,} bytes of working "
            f"memory, and the limit is {memory:,}. Allow more, or cluster fewer objects."
        )
    return np.empty(min(entries, memory // 8))


class _Builder:
    def __init__(self, space: Space, linkage: Linkage, sizes: Ints | None, arena: Floats) -> None:
        count = len(space)
        self._space, self._arena = space, arena
        self._forest = new_forest(linkage.value, count, arena)
        if sizes is not None:
            self._forest.size[:] = sizes
        # The number of chains depends on the data alone, so the tree is the same on any threads.
        slots = len(self._forest.rows)
        chains = min(max(count // 256, 32), 256, slots if slots == count else slots // 4)
        self._chains = Chains(np.full(chains, NONE), np.full(chains, NONE))
        self._most_chains, self._fetched, self._waste = chains, 0, 0
        self._owner, self._weight = np.arange(count), np.ones(count)
        self._member = np.arange(count)  # one object of each column, which stands for it
        self._past: list[tuple[Ints, Floats]] = []
        self._seeded_at = count
        self._pack_loose()

    @property
    def clusters(self) -> int:
        return len(self._forest.size) - int(self._forest.tally[Tally.LOGGED])

    def share_done(self) -> float:
        """Both the merging and the measuring shrink with the square of what is left."""
        return 1 - (self.clusters / len(self._space)) ** 2

    def run_round(self, progress: Progress) -> None:
        self._make_room(progress)
        forest, loose, space = self._forest, self._loose, self._space
        wanted, held = claim_rows(forest, self._chains)
        members = len(wanted)
        if len(loose.objects) > loose.clusters:
            members = np.diff(loose.columns.searchsorted([wanted, wanted + 1]), axis=0).sum()
        self._stale += members
        self._fetched += len(wanted)

        def fill(start: int, stop: int) -> None:
            fill_rows(forest, loose, space.gauge, space.cells, wanted[start:stop], held)

        terms = members * len(loose.objects) * space.pair_cost + 20 * len(wanted) * len(held)
        in_parallel(fill, len(wanted), terms, progress)
        advance(forest, self._chains, max(1, _ENTRIES_PER_ROUND // len(forest.size)))

    def merges(self) -> tuple[Ints, Floats]:
        pairs, heights = zip(*self._past, self._logged(), strict=True)
        return np.concatenate(pairs, axis=1), np.concatenate(heights)

    def _logged(self) -> tuple[Ints, Floats]:
        forest, count = self._forest, self._forest.tally[Tally.LOGGED]
        pairs = self._member[[forest.kept[:count], forest.gone[:count]]]
        return pairs, forest.merge_height[:count].copy()

    def _make_room(self, progress: Progress) -> None:
        forest, loose = self._forest, len(self._loose.objects)
        slots, width = forest.rows.shape
        full = slots < width and forest.tally[Tally.FREE_SLOTS] < len(self._chains.cursor)
        sparse = width > 2 * _WORTH_CLEARING and self.clusters < width * (1 - _DEAD_COLUMNS)
        if full or sparse:
            self._fit_chains(full)
            self._compact(progress)
        if full or sparse or (loose > _WORTH_CLEARING and self._stale > loose * _STALE_LOOSE):
            self._pack_loose()

    def _fit_chains(self, full: bool) -> None:
        """Fewer chains while most rows are dropped unused, as when all follow one long slope."""
        forest, (cursor, awaited) = self._forest, self._chains
        merges, count = forest.tally[Tally.LOGGED], len(cursor)
        self._waste += self._fetched - _THRIFTY * merges
        if full and self._fetched > _WASTEFUL * merges and self._waste > _GRACE * len(self._space):
            nearest_the_end = np.argsort(
                np.where(cursor == NONE, np.inf, forest.gap[cursor]), kind="stable"
            )
            kept = nearest_the_end[: max(1, count // 2)]
            self._chains = Chains(cursor[kept], awaited[kept])
        elif self._fetched < _THRIFTY * merges:
            idle = np.full(min(count, self._most_chains - count), NONE)
            self._chains = Chains(np.concatenate([cursor, idle]), np.concatenate([awaited, idle]))
        self._fetched = 0

    def _compact(self, progress: Progress) -> None:
        old, cursor = self._forest, self._chains.cursor
        self._past.append(self._logged())
        pinned = cursor[cursor != NONE]
        self._forest, alive = compact(old, self._arena, pinned, len(cursor), progress)
        survivor, weight = trace_log(old)
        self._weight *= weight[self._owner]
        self._owner = np.searchsorted(alive, survivor)[self._owner]
        self._member = self._member[alive]
        # Clusters that lost their rows start chains again only after real progress, or chains
        # could fetch and drop the same rows for ever.
        if len(alive) < self._seeded_at * (1 - _MERGED_BEFORE_RESEEDING):
            self._seeded_at = len(alive)
        else:
            self._forest.tally[Tally.NEXT_SEED] = np.searchsorted(alive, old.tally[Tally.NEXT_SEED])
        for columns in self._chains:
            columns[:] = np.where(columns == NONE, NONE, np.searchsorted(alive, columns))

    def _pack_loose(self) -> None:
        # A cluster without a row has not changed since the last compaction, so `_owner` holds.
        rowless = (self._forest.slot == NONE) & (self._forest.size > 0)
        objects = np.flatnonzero(rowless[self._owner])
        objects = objects[np.argsort(self._owner[objects], kind="stable")]
        blocks = pack(self._space.cells, objects)
        clusters = int(np.count_nonzero(rowless))
        self._loose = Loose(objects, self._owner[objects], self._weight[objects], blocks, clusters)
        self._stale = 0.0


_TERMS_PER_ENTRY = 6


def new_forest(linkage: int, width: int, arena: Floats, held: int = 0) -> Forest:
    """A forest of `width` single objects, whose first `held` slots are taken."""
    slots = min(width, len(arena) // width)
    size, spread, height, gap, share, merge_height = np.zeros((6, width))
    slot, nearest, replayed, changed, kept, gone = np.zeros((6, width), np.int64)
    size[:], slot[:], nearest[:] = 1, NONE, NONE
    tally = np.zeros(len(Tally), np.int64)
    tally[Tally.FREE_SLOTS] = slots - held
    return Forest(
        linkage=linkage,
        tally=tally,
        rows=arena[: slots * width].reshape(slots, width),
        free_slots=np.arange(slots - 1, -1, -1),  # taken from the end: low slots first
        size=size,
        spread=spread,
        height=height,
        slot=slot,
        nearest=nearest,
        gap=gap,
        replayed=replayed,
        changed=changed,
        kept=kept,
        gone=gone,
        share=share,
        merge_height=merge_height,
    )


def compact(
    old: Forest, arena: Floats, pinned: Ints, spare_slots: int, progress: Progress
) -> tuple[Forest, Ints]:
    """The living clusters, with an empty log and `spare_slots` free; and their old columns.

    The `pinned` columns keep their rows.
    """
    alive = np.flatnonzero(old.size)
    room = len(arena) // len(alive)
    most = room - min(room // 2, max(spare_slots, room // 4))
    held = np.flatnonzero(old.slot != NONE)
    if len(held) > most and room < len(alive):
        # A row costs its cluster's size to compute again, and a far cluster is needed last.
        worth = old.size.copy()
        worth[pinned] = np.inf
        held = held[np.lexsort((old.gap[held], -worth[held]))[:most]]
    held = held[np.argsort(old.slot[held])]

    new = new_forest(old.linkage, len(alive), arena, len(held))
    new.size[:], new.spread[:] = old.size[alive], old.spread[alive]
    new.height[:], new.gap[:] = old.height[alive], old.gap[alive]
    column = np.full(len(old.size), NONE)
    column[alive] = np.arange(len(alive))
    new.slot[column[held]] = np.arange(len(held))
    nearest = old.nearest[held]
    known = (nearest != NONE) & (old.changed[nearest] <= old.replayed[held])
    new.nearest[column[held[known]]] = column[nearest[known]]

    # In waves, since a row's new place may overlap the old places of those before it.
    free_until, done = old.slot[held] * len(old.size) // len(alive), 0
    while done < len(held):
        wave = slice(done, done := max(done + 1, free_until[done]))
        _move(old, held[wave], alive, new.rows[wave], progress)
    return new, alive


def _move(forest: Forest, columns: Ints, alive: Ints, rows: Floats, progress: Progress) -> None:
    def work(start: int, stop: int) -> None:
        _squeeze(forest, columns[start:stop], alive, rows[start:stop])

    in_parallel(work, len(columns), len(columns) * len(forest.size) * _TERMS_PER_ENTRY, progress)


@lean
def _squeeze(forest: Forest, columns: Ints, alive: Ints, rows: Floats) -> None:
    """Bring rows up to date, and copy their entries for living columns into `rows`."""
    for place, column in enumerate(columns):
        replay(forest, column)
        row, target = forest.rows[forest.slot[column]], rows[place]
        for index in range(len(alive)):
            target[index] = row[np.uint64(alive[index])]


@kernel
def trace_log(forest: Forest) -> tuple[Ints, Floats]:
    """For each column, the living column that it is now part of, and its weight in that."""
    owner, weight = np.arange(len(forest.size)), np.ones(len(forest.size))
    for entry in range(forest.tally[Tally.LOGGED.value] - 1, -1, -1):
        kept, gone, share = forest.kept[entry], forest.gone[entry], forest.share[entry]
        owner[gone] = owner[kept]
        weight[gone] = weight[kept] * share
        weight[kept] *= 1 - share
    return owner, weight
