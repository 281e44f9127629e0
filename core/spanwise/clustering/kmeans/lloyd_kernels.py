"""The compiled parts of Lloyd's iteration, and the running sums behind its means.

Each serves a batch of runs at once.
"""

import math
from typing import NamedTuple

import numpy as np

from spanwise._engine.arrays import Flags, Floats, Ints
from spanwise._engine.blocks import LANES, UNDERFLOW, Gauge, aligned_empty, measure, pack
from spanwise._engine.compilation import kernel
from spanwise._engine.groups import group_into
from spanwise._engine.intrinsics import flat_view, look_ahead
from spanwise.clustering.prototypes.centres import place, straighten
from spanwise.clustering.prototypes.closest import new_race, run_race
from spanwise.clustering.prototypes.means import SUMS, add_row, add_rows, divide, is_worn
from spanwise.metrics.members import sum_by_feature

# Far more than the rounding in a distance and in a million subtractions from a lead.
_SAFE = 1e-9
_SCAN = 2048


class Batch(NamedTuple):
    """The first axis of each array is the run."""

    prototypes: Floats
    """runs x k x p x fields."""
    weighting: Ints
    """runs x k: each cluster's row of the gauge's weights."""
    labels: Ints
    leads: Floats
    """How much nearer, at least, each object is to its prototype than to any other."""
    losses: Floats
    """runs x k: how much of its members' leads the prototypes' last moves may have used up."""
    altered: Flags
    """runs x k: whether a cluster has gained or lost a member since its prototype was placed."""
    members: Ints
    starts: Ints
    """With `members`, the `Groups` of `labels`, as of the last `regroup`."""


@kernel
def measure_moves(gauge: Gauge, before: Floats, batch: Batch, runs: Ints) -> None:
    """Set the `losses` by the triangle inequality (Hamerly 2010), from the prototypes `before`."""
    distances, k = aligned_empty(LANES), batch.losses.shape[1]
    for run in runs:
        blocks, losses = pack(before[run], np.arange(k)), batch.losses[run]
        longest = second = 0.0
        for cluster in range(k):
            measure(gauge, batch.prototypes[run], cluster, blocks, cluster // LANES, distances)
            move = distances[cluster % LANES]
            losses[cluster] = move = math.sqrt(move) if gauge.order == 2 else move
            longest, second = max(longest, move), max(second, min(longest, move))
        for cluster in range(k):
            losses[cluster] += second if losses[cluster] == longest else longest
            losses[cluster] = losses[cluster] * (1 + _SAFE) + UNDERFLOW


@kernel
def assign(gauge: Gauge, cells: Floats, batch: Batch, runs: Ints, start: int, stop: int) -> None:
    """Give objects `start` to `stop` to their nearest prototypes. One with a lead stays put."""
    race, doubtful = new_race(cells), np.empty(_SCAN + LANES, np.int64)
    for run in runs:
        labels, leads, losses = batch.labels[run], batch.leads[run], batch.losses[run]
        prototypes, weighting = batch.prototypes[run], batch.weighting[run]
        altered, count = batch.altered[run], 0
        for first in range(start, stop, _SCAN):
            for index in range(np.uint64(first), np.uint64(min(first + _SCAN, stop))):
                leads[index] = lead = leads[index] - losses[np.uint64(labels[index])]
                doubtful[np.uint64(count)] = index
                count += lead <= 0
            while count >= (LANES if first + _SCAN < stop else 1):
                objects = doubtful[max(0, count - LANES) : count]
                count -= len(objects)
                run_race(gauge, cells, objects, prototypes, weighting, race)
                for lane in range(LANES):
                    least, second = race.least[lane], min(race.second[lane], 1e300)
                    if gauge.order == 2:
                        least, second = math.sqrt(least), math.sqrt(second)
                    race.scratch[lane] = second * (1 - _SAFE) - least - UNDERFLOW
                for lane in range(len(objects)):
                    at, nearest = np.uint64(objects[lane]), race.nearest[lane]
                    leads[at] = race.scratch[lane]
                    if labels[at] != nearest:
                        altered[labels[at]] = altered[nearest] = True
                        labels[at] = nearest


@kernel
def regroup(batch: Batch, runs: Ints) -> None:
    for run in runs:
        group_into(batch.labels[run], batch.members[run], batch.starts[run])


@kernel
def place_anew(cells: Floats, on_moments: bool, rule: int, batch: Batch, targets: Ints) -> None:
    """Place the prototypes at `targets`, which index the flattened runs x k, from the `members`."""
    for target in targets:
        run, cluster = divmod(target, batch.altered.shape[1])
        members = batch.members[run, batch.starts[run, cluster] : batch.starts[run, cluster + 1]]
        place(cells, on_moments, rule, members, batch.prototypes[run, cluster])


@kernel
def sum_features(gauge: Gauge, cells: Floats, batch: Batch, targets: Ints, sums: Floats) -> None:
    for target in targets:
        run, cluster = divmod(target, batch.altered.shape[1])
        members = batch.members[run, batch.starts[run, cluster] : batch.starts[run, cluster + 1]]
        sum_by_feature(gauge, cells, members, batch.prototypes[run], cluster, sums[run, cluster])


_LABELS_PER_SCAN = 4096


class Ledger(NamedTuple):
    """The first axis of each array is the run."""

    counted: Ints
    """The label under which each object is in the sums, or -1."""
    sizes: Ints
    sums: Floats


def new_ledger(runs: int, k: int, cells: Floats) -> Ledger:
    sums = np.zeros((runs, k, SUMS, cells[0].size))
    return Ledger(np.full((runs, len(cells)), -1), np.zeros((runs, k), np.int64), sums)


@kernel
def post(cells: Floats, labels: Ints, ledger: Ledger, runs: Ints, start: int, stop: int) -> None:
    """Bring the sums of clusters `start` to `stop` up to date, in the objects' order."""
    moved, width = np.empty(_LABELS_PER_SCAN, np.int64), ledger.sums.shape[3]
    for run in runs:
        now, before = labels[run], ledger.counted[run]
        sums, sizes = ledger.sums[run], ledger.sizes[run]
        for first in range(0, len(now), _LABELS_PER_SCAN):
            count = 0
            for index in range(
                np.uint64(first), np.uint64(min(first + _LABELS_PER_SCAN, len(now)))
            ):
                new, old = now[index], before[index]
                moved[np.uint64(count)] = index
                ours = ((start <= new) & (new < stop)) | ((start <= old) & (old < stop))
                count += (new != old) & ours
            objects = moved[:count]
            for position, index in enumerate(objects):
                look_ahead(cells, width, objects, position)
                row = flat_view(cells, index * width, width)
                for cluster, sign in ((now[index], 1), (before[index], -1)):
                    if start <= cluster < stop:
                        add_row(row, float(sign), sums[cluster])
                        sizes[cluster] += sign


@kernel
def place_means(cells: Floats, ledger: Ledger, targets: Ints, prototypes: Floats) -> None:
    """Place the prototypes at `targets`, which index the flattened runs x k."""
    for target in targets:
        run, cluster = divmod(target, ledger.sizes.shape[1])
        sums = ledger.sums[run, cluster]
        if is_worn(sums):
            sums.fill(0.0)
            add_rows(cells, np.flatnonzero(ledger.counted[run] == cluster), sums)
        divide(sums, ledger.sizes[run, cluster], prototypes[run, cluster])
        straighten(prototypes[run, cluster], False)
