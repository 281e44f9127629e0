"""A last look for groups in what seems to be one cloud: a dip in one feature, or parted shapes."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.threads import Progress
from spanwise.clustering.auto.traits import Traits
from spanwise.clustering.auto.views import POSITION
from spanwise.clustering.points import Points
from spanwise.clustering.spectral.embedding import Embedding

_BIN, _FARTHEST = 0.125, 6  # in deviations
_WINDOWS = (3, 6)  # in bins
_DEEP, _DEEPER = 3.4, 0.25  # in standard errors. Among more columns, chance digs deeper
_LINKS = 15  # With ten, objects along a line would often fall apart by chance
_FEWEST_LINKED = 4 * _LINKS


class FaintGroups(NamedTuple):
    """A partition, how it was found in words, and the same steps for some of the rows."""

    labels: Ints
    method: str
    again: Callable[[Ints, Progress], Ints]


def find_faint_groups(traits: Traits, progress: Progress) -> FaintGroups | None:
    """The partition into connected pieces, or else by the deepest dips, if there is one."""
    positions = traits.of_kind(POSITION)
    return _by_pieces(positions, progress) or _by_dips(positions)


def _by_pieces(positions: Floats, progress: Progress) -> FaintGroups | None:
    if positions.shape[1] < 2 or len(positions) < _FEWEST_LINKED:
        return None

    def again(rows: Ints, progress: Progress) -> Ints:
        return _pieces(positions[rows], round(_LINKS * len(rows) / len(positions)), progress)

    pieces = _pieces(positions, _LINKS, progress)
    method = "Groups that are not round: no chain of nearest neighbours leads from one to another."
    return FaintGroups(pieces, method, again) if pieces.any() else None


def _by_dips(positions: Floats) -> FaintGroups | None:
    if not positions.size:
        return None
    column = max(positions.T, key=_deepest_dip)
    deep = _DEEP + _DEEPER * math.log(positions.shape[1])

    def again(rows: Ints, progress: Progress) -> Ints:
        # A dip's depth in standard errors falls with the root of the number of objects.
        least = deep * math.sqrt(len(rows) / len(column))
        labels: Ints = np.digitize(column[rows], _cuts(column[rows], least))
        return labels

    cuts = _cuts(column, deep)
    method = "Groups that touch, and differ in the position of one feature: cut where few lie."
    return FaintGroups(np.digitize(column, cuts), method, again) if cuts else None


def _pieces(points: Floats, links: int, progress: Progress) -> Ints:
    return Embedding(Points(points, progress).nearest(links).indices, 1, progress).pieces


def _cuts(column: Floats, least: float) -> list[float]:
    """The places of all dips that are deeper than `least`, in rising order."""
    depth, place = _deepest_dip(column)
    if depth <= least:
        return []
    return [*_cuts(column[column < place], least), place, *_cuts(column[column >= place], least)]


def _deepest_dip(column: Floats) -> tuple[float, float]:
    """How far the emptiest window lies below the fullest on either side of it, and where."""
    edges = column.mean() + column.std() * np.arange(-_FARTHEST, _FARTHEST, _BIN)
    below = np.searchsorted(np.sort(column), edges)
    deepest = 0.0, 0.0
    for width in _WINDOWS:
        counts = below[width:] - below[:-width]
        left = np.maximum.accumulate(counts)[: -2 * width]
        right = np.maximum.accumulate(counts[::-1])[::-1][2 * width :]
        sides, middles = np.minimum(left, right), counts[width:-width]
        depths = (sides - middles) / np.sqrt(sides + middles + 1)
        at = int(depths.argmax())
        deepest = max(deepest, (depths[at], (edges[at + width] + edges[at + 2 * width]) / 2))
    return deepest
