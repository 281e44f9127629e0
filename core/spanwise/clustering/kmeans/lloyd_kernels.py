"""The compiled parts of Lloyd's iteration, and the running sums behind its means.

Each serves a batch of runs at once.
"""

import math
from typing import NamedTuple

import numpy as np

from spanwise._engine.arrays import Flags, Floats, Ints
from spanwise._engine.blocks import LANES, UNDERFLOW, CompiledMetric, aligned_empty, measure, pack
from spanwise._engine.compilation import kernel
from spanwise._engine.groups import group_into
from spanwise._engine.intrinsics import flat_view, prefetch_row
from spanwise.clustering.prototypes.centres import keep_bounds_ordered, place
from spanwise.clustering.prototypes.closest import find_two_nearest, new_two_nearest
from spanwise.clustering.prototypes.means import SUMS, add_row, add_rows, divide, has_lost_precision
from spanwise.metrics.members import sum_by_feature

# Far more than the rounding in a distance and in a million subtractions from a lead.
_SAFE = 1e-9
_SCAN = 2048


class Batch(NamedTuple):
    """The first axis of each array is the run."""

    prototypes: Floats
    """runs x k x p x fields."""
    weight_rows: Ints
    """runs x k: each cluster's row of the gauge's weights."""
    labels: Ints
    hamerly_bounds: Floats
    """How much nearer, at least, each object is to its prototype than to any other."""
    centre_shifts: Floats
    """runs x k: how much of its members' leads the prototypes' last moves may have used up."""
    changed: Flags
    """runs x k: whether a cluster has gained or lost a member since its prototype was placed."""
    members: Ints
    starts: Ints
    """With `members`, the `Groups` of `labels`, as of the last `regroup`."""


@kernel
def measure_centre_shifts(
    compiled: CompiledMetric, before: Floats, batch: Batch, runs: Ints
) -> None:
    """Sets `centre_shifts` from the prototypes `before` their last move (Hamerly 2010)."""
    distances, k = aligned_empty(LANES), batch.centre_shifts.shape[1]
    for run in runs:
        blocks, centre_shifts = pack(before[run], np.arange(k)), batch.centre_shifts[run]
        longest = second = 0.0
        for cluster in range(k):
            measure(compiled, batch.prototypes[run], cluster, blocks, cluster // LANES, distances)
            move = distances[cluster % LANES]
            centre_shifts[cluster] = move = math.sqrt(move) if compiled.order == 2 else move
            longest, second = max(longest, move), max(second, min(longest, move))
        for cluster in range(k):
            centre_shifts[cluster] += second if centre_shifts[cluster] == longest else longest
            centre_shifts[cluster] = centre_shifts[cluster] * (1 + _SAFE) + UNDERFLOW


@kernel
def assign(
    compiled: CompiledMetric, cells: Floats, batch: Batch, runs: Ints, start: int, stop: int
) -> None:
    """Give objects `start` to `stop` to their nearest prototypes. One with a lead stays put."""
    two_nearest, doubtful = new_two_nearest(cells), np.empty(_SCAN + LANES, np.int64)
    for run in runs:
        labels, hamerly_bounds, centre_shifts = (
            batch.labels[run],
            batch.hamerly_bounds[run],
            batch.centre_shifts[run],
        )
        prototypes, weight_rows = batch.prototypes[run], batch.weight_rows[run]
        changed, count = batch.changed[run], 0
        for first in range(start, stop, _SCAN):
            for index in range(np.uint64(first), np.uint64(min(first + _SCAN, stop))):
                hamerly_bounds[index] = bound = (
                    hamerly_bounds[index] - centre_shifts[np.uint64(labels[index])]
                )
                doubtful[np.uint64(count)] = index
                count += bound <= 0
            while count >= (LANES if first + _SCAN < stop else 1):
                objects = doubtful[max(0, count - LANES) : count]
                count -= len(objects)
                find_two_nearest(compiled, cells, objects, prototypes, weight_rows, two_nearest)
                for lane in range(LANES):
                    least, second = two_nearest.least[lane], min(two_nearest.second[lane], 1e300)
                    if compiled.order == 2:
                        least, second = math.sqrt(least), math.sqrt(second)
                    two_nearest.scratch[lane] = second * (1 - _SAFE) - least - UNDERFLOW
                for lane in range(len(objects)):
                    at, nearest = np.uint64(objects[lane]), two_nearest.nearest[lane]
                    hamerly_bounds[at] = two_nearest.scratch[lane]
                    if labels[at] != nearest:
                        changed[labels[at]] = changed[nearest] = True
                        labels[at] = nearest


@kernel
def regroup(batch: Batch, runs: Ints) -> None:
    for run in runs:
        group_into(batch.labels[run], batch.members[run], batch.starts[run])


@kernel
def recompute_prototypes(
    cells: Floats, on_moments: bool, rule: int, batch: Batch, targets: Ints
) -> None:
    """Place the prototypes at `targets`, which index the flattened runs x k, from the `members`."""
    for target in targets:
        run, cluster = divmod(target, batch.changed.shape[1])
        members = batch.members[run, batch.starts[run, cluster] : batch.starts[run, cluster + 1]]
        place(cells, on_moments, rule, members, batch.prototypes[run, cluster])


@kernel
def sum_features(
    compiled: CompiledMetric, cells: Floats, batch: Batch, targets: Ints, sums: Floats
) -> None:
    for target in targets:
        run, cluster = divmod(target, batch.changed.shape[1])
        members = batch.members[run, batch.starts[run, cluster] : batch.starts[run, cluster + 1]]
        sum_by_feature(compiled, cells, members, batch.prototypes[run], cluster, sums[run, cluster])


_LABELS_PER_SCAN = 4096


class RunningSums(NamedTuple):
    """The first axis of each array is the run."""

    counted: Ints
    """The label under which each object is in the sums, or -1."""
    sizes: Ints
    sums: Floats


def new_running_sums(runs: int, k: int, cells: Floats) -> RunningSums:
    sums = np.zeros((runs, k, SUMS, cells[0].size))
    return RunningSums(np.full((runs, len(cells)), -1), np.zeros((runs, k), np.int64), sums)


@kernel
def update_sums(
    cells: Floats, labels: Ints, running: RunningSums, runs: Ints, start: int, stop: int
) -> None:
    """Bring the sums of clusters `start` to `stop` up to date, in the objects' order."""
    moved, width = np.empty(_LABELS_PER_SCAN, np.int64), running.sums.shape[3]
    for run in runs:
        now, before = labels[run], running.counted[run]
        sums, sizes = running.sums[run], running.sizes[run]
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
                prefetch_row(cells, width, objects, position)
                row = flat_view(cells, index * width, width)
                for cluster, sign in ((now[index], 1), (before[index], -1)):
                    if start <= cluster < stop:
                        add_row(row, float(sign), sums[cluster])
                        sizes[cluster] += sign


@kernel
def place_means(cells: Floats, running: RunningSums, targets: Ints, prototypes: Floats) -> None:
    """Place the prototypes at `targets`, which index the flattened runs x k."""
    for target in targets:
        run, cluster = divmod(target, running.sizes.shape[1])
        sums = running.sums[run, cluster]
        if has_lost_precision(sums):
            sums.fill(0.0)
            add_rows(cells, np.flatnonzero(running.counted[run] == cluster), sums)
        divide(sums, running.sizes[run, cluster], prototypes[run, cluster])
        keep_bounds_ordered(prototypes[run, cluster], False)
