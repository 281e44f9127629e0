"""The state of a tree under construction, which its kernels share.

Each cluster is a column. A cluster may hold a row: its linkage to every column. No merge ever
writes down a column of all the rows; it is logged, and replayed on a row when that is next read.
"""

from enum import IntEnum
from typing import NamedTuple

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.compilation import inlined
from spanwise._engine.intrinsics import greater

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
