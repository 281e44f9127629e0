"""Measures objects against the prototype of their own group."""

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
from spanwise._engine.compilation import kernel
from spanwise._engine.groups import Groups
from spanwise._engine.reductions import total
from spanwise._engine.threads import Progress, in_parallel, no_progress
from spanwise.metrics.prepared import PreparedData

GATHERING = 12
"""The work of fetching a scattered object, in distances."""


def member_costs(
    prepared: PreparedData,
    groups: Groups,
    prototypes: Floats,
    weight_rows: Ints | None = None,
    progress: Progress = no_progress,
) -> Floats:
    """Computes the D^order from each of `groups.members` to its own group's prototype.

    `weight_rows` is each group's row of the weights, by default the first.
    """
    rows = np.zeros(len(prototypes), np.int64) if weight_rows is None else weight_rows
    costs = np.empty(len(groups.members))

    def work(start: int, stop: int) -> None:
        _costs(prepared.compiled, prepared.cells, groups, prototypes, rows, start, stop, costs)

    in_parallel(work, len(costs), len(costs) * GATHERING * prepared.pair_cost, progress)
    return costs


@kernel
def _costs(
    compiled: CompiledMetric,
    cells: Floats,
    groups: Groups,
    prototypes: Floats,
    weight_rows: Ints,
    start: int,
    stop: int,
    costs: Floats,
) -> None:
    """Computes the D^order from `groups.members[start:stop]` to their own prototypes.

    Args:
        cells: n x p x fields, the objects in working units.
        prototypes: k x p x fields, in working units.
        weight_rows: k, each prototype's row of `compiled.weights`.
        costs: One for each of `groups.members`, written.
    """
    block, distances = empty_blocks(cells, 1), aligned_empty(LANES)
    own = 0  # the group of the member at `place`
    for base in range(start, stop, LANES):
        place, end = base, min(base + LANES, stop)
        load_block(cells, groups.members[base:end], block, 0)
        while place < end:
            while groups.starts[own + 1] <= place:
                own += 1
            part = weight_rows[own], 0, cells.shape[1]
            measure_part(compiled, part, prototypes, own, block, 0, distances)
            while place < min(end, groups.starts[own + 1]):
                costs[place] = distances[place - base]
                place += 1


@kernel
def sum_by_feature(
    compiled: CompiledMetric,
    cells: Floats,
    members: Ints,
    prototypes: Floats,
    own: int,
    sums: Floats,
) -> None:
    """Computes for each feature the members' sum of weight · d^order to `prototypes[own]`.

    Args:
        cells: n x p x fields, the objects in working units.
        members: The rows of `cells` to sum over.
        prototypes: k x p x fields, in working units.
        sums: p, written.
    """
    block, terms = empty_blocks(cells, 1), aligned_empty(LANES)
    for j in range(len(sums)):
        sums[j] = 0.0
    for base in range(0, len(members), LANES):
        objects = members[base : base + LANES]
        load_block(cells, objects, block, 0)
        for j in range(len(sums)):
            measure_part(compiled, (0, j, 1), prototypes, own, block, 0, terms)
            sums[j] += total(terms[: len(objects)])
