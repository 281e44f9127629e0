"""Finds the prototype that is nearest to each object."""

from typing import NamedTuple

import numpy as np

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.blocks import (
    LANES,
    CompiledMetric,
    aligned_empty,
    empty_blocks,
    load_block,
    measure_part,
)
from spanwise._engine.compilation import kernel, subroutine
from spanwise._engine.intrinsics import greater, lesser, prefetch_row
from spanwise._engine.threads import Progress, in_parallel
from spanwise.metrics.prepared import PreparedData


class TwoNearest(NamedTuple):
    """The buffers of `find_two_nearest`. All but `block` have one entry for each lane."""

    block: Floats
    """1 x p x fields x LANES: the objects."""
    nearest: Ints
    """Each one's nearest prototype."""
    least: Floats
    """Its D^order to that."""
    second: Floats
    """Its D^order to the second nearest."""
    scratch: Floats
    """Free for the caller between calls."""


@kernel
def new_two_nearest(cells: Floats) -> TwoNearest:
    """Allocates the buffers for objects like the n x p x fields `cells`."""
    least, second, scratch = aligned_empty(LANES), aligned_empty(LANES), aligned_empty(LANES)
    return TwoNearest(empty_blocks(cells, 1), np.empty(LANES, np.int64), least, second, scratch)


@subroutine
def find_two_nearest(
    compiled: CompiledMetric,
    cells: Floats,
    objects: Ints,
    upcoming: Ints,
    prototypes: Floats,
    weight_rows: Ints,
    two_nearest: TwoNearest,
) -> None:
    """Finds the two nearest prototypes of up to LANES objects. The first prototype wins a tie.

    Args:
        cells: n x p x fields, the objects in working units.
        objects: The rows of `cells` to measure.
        upcoming: Those of the next call. They are fetched from memory while these are measured.
        prototypes: k x p x fields, in working units.
        weight_rows: k, each prototype's row of `compiled.weights`.
        two_nearest: Written.
    """
    block, nearest, least, second, distances = two_nearest
    load_block(cells, objects, block, 0)
    for lane in range(LANES):
        nearest[lane], least[lane], second[lane] = 0, np.inf, np.inf
    for cluster in range(len(prototypes)):
        share = -(-len(upcoming) // len(prototypes))
        for row in upcoming[cluster * share : (cluster + 1) * share]:
            prefetch_row(cells, cells.shape[1] * cells.shape[2], row)
        part = weight_rows[cluster], 0, cells.shape[1]
        measure_part(compiled, part, prototypes, cluster, block, 0, distances)
        for lane in range(LANES):
            distance, before = distances[lane], least[lane]
            # Clusters come in rising order, so `max` can select, which vectorises.
            nearest[lane] = max(nearest[lane], cluster if distance < before else 0)
            second[lane] = lesser(second[lane], greater(before, distance))
            least[lane] = lesser(before, distance)


def nearest_prototypes(
    prepared: PreparedData, prototypes: Floats, progress: Progress
) -> tuple[Ints, Floats]:
    """Returns each object's nearest prototype, and its D^order to that."""
    labels, costs = np.empty(len(prepared), np.int64), np.empty(len(prepared))
    weight_rows = np.arange(len(prototypes)) % len(prepared.compiled.weights)

    def work(start: int, stop: int) -> None:
        part = slice(start, stop)
        cells = prepared.cells[part]
        _closest(prepared.compiled, cells, prototypes, weight_rows, labels[part], costs[part])

    terms = len(prepared) * (len(prototypes) + 4) * prepared.pair_cost
    in_parallel(work, len(prepared), terms, progress)
    return labels, costs


@kernel
def _closest(
    compiled: CompiledMetric,
    cells: Floats,
    prototypes: Floats,
    weight_rows: Ints,
    labels: Ints,
    costs: Floats,
) -> None:
    """Finds each object's nearest prototype.

    Args:
        cells: n x p x fields, the objects in working units.
        prototypes: k x p x fields, in working units.
        weight_rows: k, each prototype's row of `compiled.weights`.
        labels: n, written: the nearest prototype.
        costs: n, written: the D^order to it.
    """
    two_nearest = new_two_nearest(cells)
    for base in range(0, len(cells), LANES):
        both = np.arange(base, min(base + 2 * LANES, len(cells)))
        objects, upcoming = both[:LANES], both[LANES:]
        find_two_nearest(compiled, cells, objects, upcoming, prototypes, weight_rows, two_nearest)
        for lane, index in enumerate(objects):
            labels[index], costs[index] = two_nearest.nearest[lane], two_nearest.least[lane]
