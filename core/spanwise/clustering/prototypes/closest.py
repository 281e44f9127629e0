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
from spanwise._engine.compilation import kernel, no_refcount
from spanwise._engine.intrinsics import greater, lesser
from spanwise._engine.threads import Progress, in_parallel
from spanwise.metrics.prepared import PreparedData


class TwoNearest(NamedTuple):
    """A block of objects, and for each its nearest prototype and the two least D^order."""

    block: Floats
    nearest: Ints
    least: Floats
    second: Floats
    scratch: Floats


@kernel
def new_two_nearest(cells: Floats) -> TwoNearest:
    least, second, scratch = aligned_empty(LANES), aligned_empty(LANES), aligned_empty(LANES)
    return TwoNearest(empty_blocks(cells, 1), np.empty(LANES, np.int64), least, second, scratch)


@no_refcount
def find_two_nearest(
    compiled: CompiledMetric,
    cells: Floats,
    objects: Ints,
    prototypes: Floats,
    weight_rows: Ints,
    two_nearest: TwoNearest,
) -> None:
    """Of up to LANES objects. The first prototype wins a tie."""
    block, nearest, least, second, distances = two_nearest
    load_block(cells, objects, block, 0)
    for lane in range(LANES):
        nearest[lane], least[lane], second[lane] = 0, np.inf, np.inf
    for cluster in range(len(prototypes)):
        part = weight_rows[cluster], 0, cells.shape[1]
        measure_part(compiled, part, prototypes, cluster, block, 0, distances)
        for lane in range(LANES):
            distance, before = distances[lane], least[lane]
            nearest[lane] = max(nearest[lane], cluster if distance < before else 0)
            second[lane] = lesser(second[lane], greater(before, distance))
            least[lane] = lesser(before, distance)


def closest(prepared: PreparedData, prototypes: Floats, progress: Progress) -> tuple[Ints, Floats]:
    """Each object's nearest prototype, and its D^order to that."""
    labels, costs = np.empty(len(prepared), np.int64), np.empty(len(prepared))
    weight_rows = np.arange(len(prototypes)) % len(prepared.compiled.weights)

    def work(start: int, stop: int) -> None:
        cells, out = prepared.cells[start:stop], (labels[start:stop], costs[start:stop])
        _closest(prepared.compiled, cells, prototypes, weight_rows, *out)

    in_parallel(
        work, len(prepared), len(prepared) * (len(prototypes) + 4) * prepared.pair_cost, progress
    )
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
    two_nearest = new_two_nearest(cells)
    for base in range(0, len(cells), LANES):
        objects = np.arange(base, min(base + LANES, len(cells)))
        find_two_nearest(compiled, cells, objects, prototypes, weight_rows, two_nearest)
        for lane, index in enumerate(objects):
            labels[index], costs[index] = two_nearest.nearest[lane], two_nearest.least[lane]
