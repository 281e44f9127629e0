"""FasterPAM (Schubert & Rousseeuw 2021): swap a medoid for any object that lowers J."""

from typing import NamedTuple

import numpy as np

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.compilation import kernel, no_refcount
from spanwise._engine.threads import Progress, in_parallel, paused_at, stage
from spanwise.clustering.kmeans.runs import share_done
from spanwise.metrics.matrix import MOST_PRECOMPUTED, powered_matrix
from spanwise.metrics.prepared import PreparedData

_SAMPLE, _SAMPLE_PER_CLUSTER = 2048, 3
# A swap must gain more than rounding, as a share of J, or two could undo each other for ever.
_CLEAR_GAIN = 1e-12
TERMS_PER_ENTRY = 10
_ENTRIES_PER_CALL = 2**23


class Swapped(NamedTuple):
    """For each run: its k medoids, its passes over the objects, and whether no swap is left."""

    medoids: Ints
    passes: Ints
    settled: list[bool]


class _Runs(NamedTuple):
    """The first axis of each array is the run."""

    medoids: Ints
    nearest: Ints
    """runs x 2 x n: the clusters of each object's nearest and second nearest medoid."""
    costs: Floats
    """And its D^order to those."""
    tried: Ints
    """How many candidates it has tried."""
    last_swap: Ints
    """How many it had tried when it last made a swap."""


def sample_size(count: int, k: int) -> int:
    """How many objects' distances are held."""
    return count if count <= MOST_PRECOMPUTED else min(count, max(_SAMPLE, _SAMPLE_PER_CLUSTER * k))


def swap_on_a_sample(
    prepared: PreparedData,
    start: Ints,
    max_iter: int,
    random: np.random.Generator,
    progress: Progress,
) -> Ints:
    """Better medoids than `start`. They are in the sample, so small far groups keep theirs."""
    drawn = random.choice(len(prepared), sample_size(len(prepared), len(start)), replace=False)
    sample = np.union1d(drawn, start)
    places = np.searchsorted(sample, start)[None]
    found = swap(prepared.of(prepared.cells[sample]), places, max_iter, progress)
    return sample[found.medoids.ravel()]


def swap(prepared: PreparedData, starts: Ints, max_iter: int, progress: Progress) -> Swapped:
    """Run from each row of `starts`, for `max_iter` passes at most."""
    matrix, count = powered_matrix(prepared, stage(progress, 0, 0.2)), len(prepared)
    shape, (tried, last_swap) = (len(starts), 2, count), np.zeros((2, len(starts)), np.int64)
    runs = _Runs(starts.copy(), np.empty(shape, np.int64), np.empty(shape), tried, last_swap)
    active, step = np.arange(len(starts)), max(1, _ENTRIES_PER_CALL // count)

    def work(start: int, stop: int) -> None:
        for run in active[start:stop]:
            _try_candidates(matrix, runs, run, min(tried[run] + step, max_iter * count))

    while len(active):
        share = share_done(len(active), len(starts), tried.max() // count)
        terms = len(active) * min(step, 3 * count) * count * TERMS_PER_ENTRY
        in_parallel(work, len(active), terms, paused_at(stage(progress, 0.2, 1), share))
        active = np.flatnonzero((tried < last_swap + count) & (tried < max_iter * count))
    return Swapped(runs.medoids, -(-tried // count), (tried == last_swap + count).tolist())


@kernel
def _try_candidates(matrix: Floats, runs: _Runs, run: int, until: int) -> None:
    count, medoids = len(matrix), runs.medoids[run]
    nearest, costs, changes = runs.nearest[run], runs.costs[run], np.empty(len(medoids))
    for index in range(count if runs.tried[run] == 0 else 0):
        _rank(matrix, medoids, index, nearest, costs)
    criterion = costs[0].sum()
    while runs.tried[run] < min(until, runs.last_swap[run] + count):
        candidate = runs.tried[run] % count
        runs.tried[run] += 1
        gain = _weigh_swaps(matrix[candidate], nearest[0], costs, changes)
        leaving = int(changes.argmin())
        if gain - changes[leaving] > _CLEAR_GAIN * criterion:
            medoids[leaving], runs.last_swap[run] = candidate, runs.tried[run]
            for index in range(count):
                if nearest[0, index] == leaving or nearest[1, index] == leaving:
                    _rank(matrix, medoids, index, nearest, costs)
                else:
                    _offer(leaving, matrix[candidate, index], index, nearest, costs)
            criterion = costs[0].sum()


@no_refcount
def _weigh_swaps(row: Floats, own: Ints, costs: Floats, losses: Floats) -> float:
    """What J gains by a new medoid, given its `row`; and what it then loses by each old one."""
    gain = 0.0
    for cluster in range(len(losses)):
        losses[cluster] = 0.0
    for index in range(len(own)):
        served = min(row[index], costs[0, index])
        gain += costs[0, index] - served
        losses[np.uint64(own[index])] += min(row[index], costs[1, index]) - served
    return gain


@no_refcount
def _rank(matrix: Floats, medoids: Ints, index: int, nearest: Ints, costs: Floats) -> None:
    nearest[0, index] = nearest[1, index] = 0
    costs[0, index] = costs[1, index] = np.inf
    for cluster, medoid in enumerate(medoids):
        _offer(cluster, matrix[medoid, index], index, nearest, costs)


@no_refcount
def _offer(cluster: int, cost: float, index: int, nearest: Ints, costs: Floats) -> None:
    if cost < costs[0, index]:
        nearest[1, index], costs[1, index] = nearest[0, index], costs[0, index]
        nearest[0, index], costs[0, index] = cluster, cost
    elif cost < costs[1, index]:
        nearest[1, index], costs[1, index] = cluster, cost
