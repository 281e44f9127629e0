"""The one scan of rough leaders (after Asharaf, Murty & Shevade 2006).

Objects come in chunks. Each chunk first meets the leaders so far, on all cores. If that leaves some
objects uncovered, it is gone through again in order, to make new leaders and meet only those.
"""

import math
from typing import NamedTuple

import numpy as np

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.blocks import (
    FAR,
    LANES,
    CompiledMetric,
    aligned_empty,
    empty_blocks,
    load_block,
    measure,
)
from spanwise._engine.compilation import kernel
from spanwise._engine.intrinsics import lesser
from spanwise._engine.threads import Progress, in_parallel, paused_at
from spanwise._engine.vectors import MASK_BITS, lowest_bit, mask_at_most
from spanwise.metrics.prepared import PreparedData

_FIRST_BLOCKS, _MOST_BLOCKS = 8, 512  # in a chunk
_FEWEST_ADDED = 64  # to the room for leaders
_TERMS_PER_CALL = 40_000_000  # of the kernel, so that the scan can be stopped
_WORDS = LANES // MASK_BITS
BYTES_PER_LEADER = 3 * 8 * _WORDS * _MOST_BLOCKS


class Thresholds(NamedTuple):
    """Within `lower` of a leader an object joins it for certain. Beyond `upper` of all it leads."""

    lower: float
    upper: float

    def as_costs(self, prepared: PreparedData) -> Thresholds:
        """The greatest D^order, in working units, whose distance is within each."""
        return Thresholds(*(_greatest_cost(prepared, distance) for distance in self))


def _greatest_cost(prepared: PreparedData, distance: float) -> float:
    with np.errstate(over="ignore"):
        working = np.ldexp(distance, -prepared.normalisation.unit)
        cost = float(min(working**prepared.metric.power, FAR / 2))
    while prepared.metric.power == 2 and cost < FAR / 2:  # a root is the same for a few floats
        if math.sqrt(following := math.nextafter(cost, math.inf)) > working:
            break
        cost = following
    return cost


class Scanned(NamedTuple):
    """What a scan found. If it ran out of room, it has fewer `labels` than objects."""

    leaders: Floats
    """k x p x fields, in working units."""
    founders: Ints
    """The objects that became leaders."""
    labels: Ints
    boundary_sizes: Ints
    """For each object, the number of other clusters that it may belong to."""
    boundaries: Ints
    """Those clusters, object after object."""


class _Chunk(NamedTuple):
    """Some objects, and what is known of them. `labels` and `costs` are padded to whole blocks."""

    cells: Floats
    labels: Ints
    costs: Floats
    """Each one's D^order to its nearest leader so far."""
    near: Ints
    """leaders x blocks x words: a bit for each object that is within the upper threshold."""
    met: Ints
    """For each block, how many leaders it has met."""


def scan(
    prepared: PreparedData,
    limits: Thresholds,
    earlier: Floats,
    most_new: int,
    most_boundaries: float,
    progress: Progress,
) -> Scanned:
    """Labels the objects in their order.

    Args:
        limits: The thresholds, as costs.
        earlier: The cells of the leaders that there are already.
        most_new: The room for further leaders.
        most_boundaries: The room for entries in all boundaries together.
    """
    total, known = len(prepared), _Leaders(prepared, earlier, most_new, limits.upper)
    labels, sizes = np.zeros((2, total + LANES), np.int64)
    boundaries, done, step = [np.empty(0, np.int64)], 0, _FIRST_BLOCKS * LANES
    while done < total:
        rows = slice(done, min(done + step, total))
        chunk = known.label(rows, labels, paused_at(progress, done / total))
        if chunk is None:
            break
        _list_boundaries(chunk, limits.lower, sizes[rows], boundaries[0])
        ends = np.cumsum(sizes[rows])
        if (most_boundaries := most_boundaries - ends[-1]) < 0:
            break
        if ends[-1]:
            boundaries.append(np.empty(ends[-1], np.int64))
            _list_boundaries(chunk, limits.lower, ends - sizes[rows], boundaries[-1])
        done, step = rows.stop, min(4 * step, _MOST_BLOCKS * LANES)
    founders = known.founders[len(earlier) :]
    return Scanned(known.cells, founders, labels[:done], sizes[:done], np.concatenate(boundaries))


class _Leaders:
    """The leaders so far. `upper` is the upper threshold, as a cost."""

    def __init__(
        self, prepared: PreparedData, earlier: Floats, most_new: int, upper: float
    ) -> None:
        self._prepared, self._most, self._upper = prepared, len(earlier) + most_new, upper
        self.cells, self.founders = earlier, np.zeros(len(earlier), np.int64)

    def label(self, rows: slice, labels: Ints, progress: Progress) -> _Chunk | None:
        """Writes the `labels` of those `rows`. Returns None if they need too many new leaders."""
        compiled, cells, upper = self._prepared.compiled, self._prepared.cells[rows], self._upper
        blocks, count = -(-len(cells) // LANES), len(self.cells)
        costs = np.zeros(blocks * LANES)  # so that no padding seems uncovered
        costs[: len(cells)] = FAR
        near, met = np.empty((count, blocks, _WORDS), np.int64), np.zeros(blocks, np.int64)
        chunk = _Chunk(cells, labels[rows.start :], costs, near, met)

        def meet_all(start: int, stop: int) -> None:
            _meet(compiled, chunk, start, stop, self.cells, count, False, upper, self.founders)

        in_parallel(meet_all, blocks, len(cells) * (count + 4) * self._prepared.pair_cost, progress)
        if costs.max() <= upper:
            return chunk
        return self._add(chunk, int((costs > upper).argmax()) // LANES, rows.start, progress)

    def _add(self, chunk: _Chunk, block: int, offset: int, progress: Progress) -> _Chunk | None:
        """Goes through the `chunk` in order from that `block`. Its first object is at `offset`."""
        compiled, cells, founders = self._prepared.compiled, self.cells, self.founders
        count = before = len(cells)
        while block < len(chunk.met):
            if count == len(cells) < self._most:
                room = min(self._most, count + max(_FEWEST_ADDED, count - before))
                cells, founders = _grown(cells, room), _grown(founders, room)
                chunk = chunk._replace(near=_grown(chunk.near, room))
            terms = (count - before + _FEWEST_ADDED) * LANES * self._prepared.pair_cost
            stop, was_full = (
                min(len(chunk.met), block + 1 + int(_TERMS_PER_CALL / terms)),
                count == self._most,
            )
            block, count = _meet(
                compiled, chunk, block, stop, cells, count, True, self._upper, founders
            )
            progress(0)
            if was_full and block < stop:
                break
        founders[before:count] += offset
        self.cells, self.founders = cells[:count], founders[:count]
        return None if block < len(chunk.met) else chunk


def _grown(array: np.ndarray, rows: int) -> np.ndarray:
    """A copy of `array`, with room for so many `rows`."""
    grown = np.empty_like(array, shape=(rows, *array.shape[1:]))
    grown[: len(array)] = array
    return grown


@kernel
def _meet(
    compiled: CompiledMetric,
    chunk: _Chunk,
    start: int,
    stop: int,
    leaders: Floats,
    count: int,
    may_lead: bool,
    upper: float,
    founders: Ints,
) -> tuple[int, int]:
    """Has blocks `start` to `stop` of the `chunk` meet the leaders that they have not yet met.

    Args:
        leaders: The first `count` are known. Uncovered objects fill the rest, if they `may_lead`.
        upper: The upper threshold, as a cost.
        founders: Written for each new leader: its place in the chunk.

    Returns:
        The first block that lacked room for a leader, or `stop`; and the number of leaders.
    """
    cells, labels, costs, near, met = chunk
    packed, distances = empty_blocks(cells, 1), aligned_empty(LANES)
    for block in range(start, stop):
        base = block * LANES
        load_block(cells, np.arange(base, min(base + LANES, len(cells))), packed, 0)
        nearest, least, begin = labels[base : base + LANES], costs[base : base + LANES], 0
        while True:
            leader = met[block]
            if leader == count:
                while may_lead and begin < LANES and least[begin] <= upper:
                    begin += 1
                if not may_lead or begin == LANES:
                    break
                if count == len(leaders):
                    return block, count
                founders[count] = base + begin
                for j in range(cells.shape[1]):
                    for field in range(cells.shape[2]):
                        leaders[count, j, field] = cells[base + begin, j, field]
                count += 1
            measure(compiled, leaders, leader, packed, 0, distances)
            for lane in range(begin):  # these came before this leader
                distances[lane] = FAR
            for lane in range(LANES):
                distance, before = distances[lane], least[lane]
                # Leaders come in rising order, so `max` can select, which vectorises.
                nearest[lane] = max(nearest[lane], leader if distance < before else 0)
                least[lane] = lesser(before, distance)
            for word in range(_WORDS):
                near[leader, block, word] = mask_at_most(distances, upper, word * MASK_BITS)
            met[block] += 1
    return stop, count


@kernel
def _list_boundaries(chunk: _Chunk, lower: float, cursors: Ints, out: Ints) -> None:
    """Lists the other near leaders of each object of `chunk` that is not within `lower` of one.

    Args:
        cursors: For each object, where in `out` its next entry goes. Each entry advances it.
        out: Written, unless it is empty, so that the `cursors` only count.
    """
    for block, met in enumerate(chunk.met):
        for word in range(_WORDS):
            base = block * LANES + word * MASK_BITS
            unsure = ~mask_at_most(chunk.costs, lower, base)
            for leader in range(met if unsure else 0):
                bits = chunk.near[leader, block, word] & unsure
                while bits:
                    index = base + lowest_bit(bits)
                    bits &= bits - 1
                    if chunk.labels[index] != leader:
                        if len(out):
                            out[cursors[index]] = leader
                        cursors[index] += 1
