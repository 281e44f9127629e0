"""Keeps the rows within their memory: cuts out dead columns, and drops small clusters' rows."""

import numpy as np

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.compilation import kernel, lean
from spanwise._engine.threads import Progress, in_parallel
from spanwise.clustering.hierarchical.linkage_state import NONE, Forest, Tally
from spanwise.clustering.hierarchical.row_kernels import replay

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
