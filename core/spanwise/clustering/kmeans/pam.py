"""FasterPAM (Schubert & Rousseeuw 2021): swap a medoid for any object that lowers J."""

from typing import NamedTuple

import numpy as np

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.compilation import kernel, subroutine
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
    """Where each run of FasterPAM ended."""

    medoids: Ints
    """runs x k: the medoids' indices."""
    passes: Ints
    """Each run's number of passes over the objects."""
    settled: list[bool]
    """Whether each run has no swap left that lowers J."""


class _Runs(NamedTuple):
    """The state of several runs. The first axis of each array is the run."""

    medoids: Ints
    """runs x k: the medoids' indices."""
    nearest: Ints
    """runs x 2 x n: the clusters of each object's nearest and second nearest medoid."""
    costs: Floats
    """runs x 2 x n: its D^order to those."""
    tried: Ints
    """How many candidates it has tried."""
    last_swap: Ints
    """How many it had tried when it last made a swap."""


def sample_size(count: int, k: int) -> int:
    """Returns how many of `count` objects a run with `k` medoids holds the distances of."""
    return count if count <= MOST_PRECOMPUTED else min(count, max(_SAMPLE, _SAMPLE_PER_CLUSTER * k))


def swap_on_a_sample(
    prepared: PreparedData,
    start: Ints,
    max_iter: int,
    random: np.random.Generator,
    progress: Progress,
) -> Ints:
    """Improves the medoids `start` by FasterPAM on a sample, and returns the new ones.

    The sample includes `start`, so that small far groups keep their medoids.
    """
    drawn = random.choice(len(prepared), sample_size(len(prepared), len(start)), replace=False)
    sample = np.union1d(drawn, start)
    places = np.searchsorted(sample, start)[None]
    found = swap(prepared.with_cells(prepared.cells[sample]), places, max_iter, progress)
    return sample[found.medoids.ravel()]


def swap(prepared: PreparedData, starts: Ints, max_iter: int, progress: Progress) -> Swapped:
    """Runs FasterPAM from each row of `starts`, runs x k, for `max_iter` passes at most."""
    matrix = powered_matrix(prepared, stage(progress, 0, 0.2))
    count = len(prepared)
    shape = (len(starts), 2, count)
    tried, last_swap = np.zeros((2, len(starts)), np.int64)
    runs = _Runs(starts.copy(), np.empty(shape, np.int64), np.empty(shape), tried, last_swap)
    active = np.arange(len(starts))
    step = max(1, _ENTRIES_PER_CALL // count)

    def work(start: int, stop: int) -> None:
        for run in active[start:stop]:
            _try_candidates(matrix, runs, run, min(tried[run] + step, max_iter * count))

    while len(active):
        share = share_done(len(active), len(starts), int(tried.max()) // count)
        terms = len(active) * min(step, 3 * count) * count * TERMS_PER_ENTRY
        in_parallel(work, len(active), terms, paused_at(stage(progress, 0.2, 1), share))
        active = np.flatnonzero((tried < last_swap + count) & (tried < max_iter * count))
    return Swapped(runs.medoids, -(-tried // count), (tried == last_swap + count).tolist())


@kernel
def _try_candidates(matrix: Floats, runs: _Runs, run: int, until: int) -> None:
    """Tries each object in turn as a medoid of one run, and swaps it in if that lowers J.

    Stops once the run has tried `until` candidates, or a whole pass without a swap. `matrix` is
    each pair's D^order, and `runs` is written.
    """
    count = len(matrix)
    medoids, nearest, costs = runs.medoids[run], runs.nearest[run], runs.costs[run]
    removal_costs = np.empty(len(medoids))
    if runs.tried[run] == 0:
        for index in range(count):
            _find_two_nearest(matrix, medoids, index, nearest, costs)
    criterion = costs[0].sum()
    while runs.tried[run] < min(until, runs.last_swap[run] + count):
        candidate = runs.tried[run] % count
        runs.tried[run] += 1
        gain = _swap_gain(matrix[candidate], nearest[0], costs, removal_costs)
        leaving = int(removal_costs.argmin())
        if gain - removal_costs[leaving] > _CLEAR_GAIN * criterion:
            medoids[leaving] = candidate
            runs.last_swap[run] = runs.tried[run]
            for index in range(count):
                if nearest[0, index] == leaving or nearest[1, index] == leaving:
                    _find_two_nearest(matrix, medoids, index, nearest, costs)
                else:
                    _update_two_nearest(leaving, matrix[candidate, index], index, nearest, costs)
            criterion = costs[0].sum()


@subroutine
def _swap_gain(row: Floats, own: Ints, costs: Floats, removal_costs: Floats) -> float:
    """Returns how far J falls if a candidate is added as a medoid.

    Args:
        row: Each object's D^order to the candidate.
        own: n, each object's cluster.
        costs: 2 x n, each object's D^order to its nearest and second nearest medoid.
        removal_costs: k, written: how far J then rises if each old medoid is removed.
    """
    gain = 0.0
    for cluster in range(len(removal_costs)):
        removal_costs[cluster] = 0.0
    for index in range(len(own)):
        served = min(row[index], costs[0, index])
        gain += costs[0, index] - served
        removal_costs[np.uint64(own[index])] += min(row[index], costs[1, index]) - served
    return gain


@subroutine
def _find_two_nearest(
    matrix: Floats, medoids: Ints, index: int, nearest: Ints, costs: Floats
) -> None:
    """Finds the two nearest `medoids` of object `index`, from the D^order in `matrix`.

    Writes their clusters into `nearest`, and their D^order into `costs`. Both are 2 x n.
    """
    nearest[0, index] = nearest[1, index] = 0
    costs[0, index] = costs[1, index] = np.inf
    for cluster, medoid in enumerate(medoids):
        _update_two_nearest(cluster, matrix[medoid, index], index, nearest, costs)


@subroutine
def _update_two_nearest(
    cluster: int, cost: float, index: int, nearest: Ints, costs: Floats
) -> None:
    """Records a medoid at `cost` from object `index`, if it is one of that object's two nearest.

    Writes the 2 x n `nearest` and `costs`, as `_find_two_nearest` does.
    """
    if cost < costs[0, index]:
        nearest[1, index], costs[1, index] = nearest[0, index], costs[0, index]
        nearest[0, index], costs[0, index] = cluster, cost
    elif cost < costs[1, index]:
        nearest[1, index], costs[1, index] = cluster, cost
