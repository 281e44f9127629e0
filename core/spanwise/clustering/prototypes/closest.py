"""Finds the prototype that is nearest to each object."""

from typing import NamedTuple

import numpy as np

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.blocks import (
    LANES,
    Gauge,
    aligned_empty,
    empty_blocks,
    load_block,
    measure_part,
)
from spanwise._engine.compilation import kernel, lean
from spanwise._engine.intrinsics import greater, lesser
from spanwise._engine.threads import Progress, in_parallel
from spanwise.metrics.prepared import Space


class Race(NamedTuple):
    """A block of objects, and for each its nearest prototype and the two least D^order."""

    block: Floats
    nearest: Ints
    least: Floats
    second: Floats
    scratch: Floats


@kernel
def new_race(cells: Floats) -> Race:
    least, second, scratch = aligned_empty(LANES), aligned_empty(LANES), aligned_empty(LANES)
    return Race(empty_blocks(cells, 1), np.empty(LANES, np.int64), least, second, scratch)


@lean
def run_race(
    gauge: Gauge, cells: Floats, objects: Ints, prototypes: Floats, weighting: Ints, race: Race
) -> None:
    """Of up to LANES objects. The first prototype wins a tie."""
    block, nearest, least, second, distances = race
    load_block(cells, objects, block, 0)
    for lane in range(LANES):
        nearest[lane], least[lane], second[lane] = 0, np.inf, np.inf
    for cluster in range(len(prototypes)):
        part = weighting[cluster], 0, cells.shape[1]
        measure_part(gauge, part, prototypes, cluster, block, 0, distances)
        for lane in range(LANES):
            distance, before = distances[lane], least[lane]
            nearest[lane] = max(nearest[lane], cluster if distance < before else 0)
            second[lane] = lesser(second[lane], greater(before, distance))
            least[lane] = lesser(before, distance)


def closest(space: Space, prototypes: Floats, progress: Progress) -> tuple[Ints, Floats]:
    """Each object's nearest prototype, and its D^order to that."""
    labels, costs = np.empty(len(space), np.int64), np.empty(len(space))
    weighting = np.arange(len(prototypes)) % len(space.gauge.weights)

    def work(start: int, stop: int) -> None:
        cells, out = space.cells[start:stop], (labels[start:stop], costs[start:stop])
        _closest(space.gauge, cells, prototypes, weighting, *out)

    in_parallel(work, len(space), len(space) * (len(prototypes) + 4) * space.pair_cost, progress)
    return labels, costs


@kernel
def _closest(
    gauge: Gauge, cells: Floats, prototypes: Floats, weighting: Ints, labels: Ints, costs: Floats
) -> None:
    race = new_race(cells)
    for base in range(0, len(cells), LANES):
        objects = np.arange(base, min(base + LANES, len(cells)))
        run_race(gauge, cells, objects, prototypes, weighting, race)
        for lane, index in enumerate(objects):
            labels[index], costs[index] = race.nearest[lane], race.least[lane]
