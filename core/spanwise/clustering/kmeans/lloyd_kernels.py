"""The compiled parts of Lloyd's iteration, and the running sums behind its means.

Each serves a batch of runs at once.
"""

import math
from typing import NamedTuple

import numpy as np

from spanwise._engine.arrays import Flags, Floats, Ints
from spanwise._engine.blocks import (
    FAR,
    LANES,
    SAFE,
    UNDERFLOW,
    CompiledMetric,
    aligned_empty,
    measure,
    pack,
)
from spanwise._engine.compilation import kernel
from spanwise._engine.groups import group_into
from spanwise._engine.intrinsics import flat_view, prefetch_ahead
from spanwise.clustering.prototypes.centres import keep_bounds_ordered
from spanwise.clustering.prototypes.closest import find_two_nearest, new_two_nearest
from spanwise.clustering.prototypes.means import SUMS, add_row, add_rows, divide, has_lost_precision
from spanwise.metrics.members import sum_by_feature

_SCAN = 2048


class Batch(NamedTuple):
    """The state of several runs of k-means. The first axis of each array is the run."""

    prototypes: Floats
    """runs x k x p x fields."""
    weight_rows: Ints
    """runs x k: each cluster's row of the compiled metric's weights."""
    labels: Ints
    """runs x n: each object's cluster."""
    hamerly_bounds: Floats
    """runs x n: how much nearer, at least, each object is to its prototype than to any other."""
    centre_shifts: Floats
    """runs x k: how far the prototypes' last moves may have lowered its members' bounds."""
    changed: Flags
    """runs x k: whether a cluster has gained or lost a member since its prototype was placed."""
    members: Ints
    starts: Ints
    """With `members`, the `Groups` of `labels`, as of the last `regroup`."""


@kernel
def measure_centre_shifts(
    compiled: CompiledMetric, before: Floats, batch: Batch, runs: Ints
) -> None:
    """Writes `batch.centre_shifts` for each of `runs` (Hamerly 2010).

    A cluster's shift is its own prototype's move plus the longest move of any other. `before` is
    runs x k x p x fields: the prototypes before they moved.
    """
    distances = aligned_empty(LANES)
    k = batch.centre_shifts.shape[1]
    for run in runs:
        blocks = pack(before[run], np.arange(k))
        centre_shifts = batch.centre_shifts[run]
        longest = second = 0.0
        for cluster in range(k):
            measure(compiled, batch.prototypes[run], cluster, blocks, cluster // LANES, distances)
            move = distances[cluster % LANES]
            if compiled.order == 2:
                move = math.sqrt(move)
            centre_shifts[cluster] = move
            longest, second = max(longest, move), max(second, min(longest, move))
        for cluster in range(k):
            centre_shifts[cluster] += second if centre_shifts[cluster] == longest else longest
            centre_shifts[cluster] = centre_shifts[cluster] / SAFE + UNDERFLOW


@kernel
def assign(
    compiled: CompiledMetric, cells: Floats, batch: Batch, runs: Ints, start: int, stop: int
) -> None:
    """Labels objects `start` to `stop` with their nearest prototypes, in each of `runs`.

    An object whose Hamerly bound stays above 0 keeps its label, and is not measured.

    Args:
        cells: n x p x fields, the objects in working units.
        batch: Its `labels`, `hamerly_bounds` and `changed` are written.
    """
    two_nearest = new_two_nearest(cells)
    doubtful = np.empty(_SCAN + 2 * LANES, np.int64)  # the objects that wait to be measured
    for run in runs:
        labels, changed = batch.labels[run], batch.changed[run]
        hamerly_bounds, centre_shifts = batch.hamerly_bounds[run], batch.centre_shifts[run]
        prototypes, weight_rows = batch.prototypes[run], batch.weight_rows[run]
        count = 0
        for first in range(start, stop, _SCAN):
            for index in range(np.uint64(first), np.uint64(min(first + _SCAN, stop))):
                bound = hamerly_bounds[index] - centre_shifts[np.uint64(labels[index])]
                hamerly_bounds[index] = bound
                doubtful[np.uint64(count)] = index
                count += bound <= 0  # without a branch, which could not be predicted
            # Until the last scan, a block is measured only once the next one is full too.
            while count >= (2 * LANES if first + _SCAN < stop else 1):
                objects = doubtful[max(0, count - LANES) : count]
                count -= len(objects)
                upcoming = doubtful[max(0, count - LANES) : count]
                find_two_nearest(
                    compiled, cells, objects, upcoming, prototypes, weight_rows, two_nearest
                )
                for lane in range(LANES):
                    least, second = two_nearest.least[lane], min(two_nearest.second[lane], FAR)
                    if compiled.order == 2:
                        least, second = math.sqrt(least), math.sqrt(second)
                    two_nearest.scratch[lane] = second * SAFE - least - UNDERFLOW
                for lane in range(len(objects)):
                    at, nearest = np.uint64(objects[lane]), two_nearest.nearest[lane]
                    hamerly_bounds[at] = two_nearest.scratch[lane]
                    if labels[at] != nearest:
                        changed[labels[at]] = changed[nearest] = True
                        labels[at] = nearest


@kernel
def regroup(batch: Batch, runs: Ints) -> None:
    """Writes `batch.members` and `batch.starts` from the labels of each of `runs`."""
    for run in runs:
        group_into(batch.labels[run], batch.members[run], batch.starts[run])


@kernel
def sum_features(
    compiled: CompiledMetric, cells: Floats, batch: Batch, targets: Ints, sums: Floats
) -> None:
    """Computes some clusters' sums of weight · d^order to their prototypes, for each feature.

    Args:
        cells: n x p x fields, the objects in working units.
        targets: The clusters, as indices into the flattened runs x k.
        sums: runs x k x p, written.
    """
    for target in targets:
        run, cluster = divmod(target, batch.changed.shape[1])
        members = batch.members[run, batch.starts[run, cluster] : batch.starts[run, cluster + 1]]
        sum_by_feature(compiled, cells, members, batch.prototypes[run], cluster, sums[run, cluster])


_LABELS_PER_SCAN = 4096


class RunningSums(NamedTuple):
    """Each cluster's sum of its members' cells, updated as objects join and leave."""

    counted: Ints
    """runs x n: the label under which each object is in the sums, or -1."""
    sizes: Ints
    """runs x k: each cluster's number of members."""
    sums: Floats
    """runs x k x SUMS x 2p: each cluster's compensated sums, as `add_row` keeps them."""


def new_running_sums(runs: int, k: int, cells: Floats) -> RunningSums:
    """Makes empty sums for `runs` runs of `k` clusters of `cells`."""
    sums = np.zeros((runs, k, SUMS, cells[0].size))
    return RunningSums(np.full((runs, len(cells)), -1), np.zeros((runs, k), np.int64), sums)


@kernel
def update_sums(
    cells: Floats, labels: Ints, running: RunningSums, runs: Ints, start: int, stop: int
) -> None:
    """Moves relabelled objects in and out of the sums of clusters `start` to `stop`, in order.

    Args:
        cells: n x p x fields, the objects in working units.
        labels: runs x n, the new labels.
        running: Its `sums` and `sizes` are written. The caller updates `counted`.
        runs: The runs to update.
    """
    moved = np.empty(_LABELS_PER_SCAN, np.int64)
    width = running.sums.shape[3]
    for run in runs:
        now, before = labels[run], running.counted[run]
        sums, sizes = running.sums[run], running.sizes[run]
        for first in range(0, len(now), _LABELS_PER_SCAN):
            count = 0
            last = min(first + _LABELS_PER_SCAN, len(now))
            for index in range(np.uint64(first), np.uint64(last)):
                new, old = now[index], before[index]
                moved[np.uint64(count)] = index
                ours = ((start <= new) & (new < stop)) | ((start <= old) & (old < stop))
                count += (new != old) & ours  # without a branch, which could not be predicted
            objects = moved[:count]
            for position, index in enumerate(objects):
                prefetch_ahead(cells, width, objects, position)
                row = flat_view(cells, index * width, width)
                for cluster, sign in ((now[index], 1), (before[index], -1)):
                    if start <= cluster < stop:
                        add_row(row, float(sign), sums[cluster])
                        sizes[cluster] += sign


@kernel
def place_means(
    cells: Floats, on_moments: bool, running: RunningSums, targets: Ints, prototypes: Floats
) -> None:
    """Computes some prototypes as means, from the running sums.

    Args:
        cells: n x p x 2, the objects, from which a sum that has lost precision is written anew.
        targets: The prototypes, as indices into the flattened runs x k.
        prototypes: runs x k x p x 2, written.
    """
    for target in targets:
        run, cluster = divmod(target, running.sizes.shape[1])
        sums = running.sums[run, cluster]
        if has_lost_precision(sums):
            sums.fill(0.0)
            add_rows(cells, np.flatnonzero(running.counted[run] == cluster), sums)
        divide(sums, running.sizes[run, cluster], prototypes[run, cluster])
        keep_bounds_ordered(prototypes[run, cluster], on_moments)
