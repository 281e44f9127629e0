"""The member that stands for a cluster, under a metric that has no computed prototype."""

import numpy as np

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.blocks import LANES, CompiledMetric, aligned_empty, measure, pack
from spanwise._engine.compilation import kernel
from spanwise._engine.groups import Groups
from spanwise._engine.reductions import total
from spanwise._engine.threads import Progress, in_parallel, paused_at
from spanwise.metrics.prepared import PreparedData

EXACT_UP_TO = 1000
_FIRST_SAMPLE = 128
_SHRINK_FACTOR = 4


def find_medoids(prepared: PreparedData, groups: Groups, progress: Progress) -> Ints:
    """Finds in each group the member with the least sum of D^order to the rest.

    In a group of over `EXACT_UP_TO` members, it is the best of a shortlist chosen on samples.
    """
    sizes = np.diff(groups.starts)
    medoids = np.empty(len(sizes), np.int64)
    small = np.flatnonzero(sizes <= EXACT_UP_TO)

    def work(start: int, stop: int) -> None:
        _find_exactly(prepared.compiled, prepared.cells, groups, small[start:stop], medoids)

    terms = sizes[small] @ (sizes[small] + LANES) * prepared.pair_cost
    in_parallel(work, len(small), terms, paused_at(progress, 0))
    for index in np.flatnonzero(sizes > EXACT_UP_TO):
        start, stop = groups.starts[index : index + 2]
        report = paused_at(progress, start / len(prepared))
        medoids[index] = _find_by_sampling(prepared, groups.members[start:stop], report)
    return medoids


@kernel
def _find_exactly(
    compiled: CompiledMetric, cells: Floats, groups: Groups, which: Ints, medoids: Ints
) -> None:
    """Finds the medoids of some groups, from all their pairs.

    Args:
        cells: n x p x fields, the objects in working units.
        which: The groups to search.
        medoids: One for each of `groups`, written at `which`.
    """
    for index in which:
        members = groups.members[groups.starts[index] : groups.starts[index + 1]]
        sums = _sums(compiled, cells, members, pack(cells, members), len(members))
        medoids[index] = members[sums.argmin()]


def _find_by_sampling(prepared: PreparedData, members: Ints, progress: Progress) -> int:
    """Scores ever fewer candidates against ever larger samples, and the last against all."""
    shuffled = np.random.default_rng(0).permutation(members)
    candidates = members
    sample_size = _FIRST_SAMPLE
    while True:
        ranked = _rank(prepared, candidates, shuffled[:sample_size], progress)
        if sample_size >= len(members):
            return int(ranked[0])
        candidates = ranked[: len(ranked) // _SHRINK_FACTOR]
        sample_size *= _SHRINK_FACTOR


def _rank(
    prepared: PreparedData, candidates: Ints, reference_sample: Ints, progress: Progress
) -> Ints:
    """Sorts `candidates` by their sums of D^order to `reference_sample`."""
    blocks = pack(prepared.cells, reference_sample)
    sums = np.empty(len(candidates))

    def work(start: int, stop: int) -> None:
        sums[start:stop] = _sums(
            prepared.compiled, prepared.cells, candidates[start:stop], blocks, len(reference_sample)
        )

    terms = len(candidates) * len(reference_sample) * prepared.pair_cost
    in_parallel(work, len(candidates), terms, progress)
    return candidates[np.argsort(sums, kind="stable")]


@kernel
def _sums(
    compiled: CompiledMetric, cells: Floats, candidates: Ints, blocks: Floats, count: int
) -> Floats:
    """Returns each candidate's sum of D^order to the `count` objects packed in `blocks`.

    `candidates` are rows of the n x p x fields `cells`.
    """
    sums, distances = np.zeros(len(candidates)), aligned_empty(LANES)
    for block in range(len(blocks)):
        for index, candidate in enumerate(candidates):
            measure(compiled, cells, candidate, blocks, block, distances)
            sums[index] += total(distances[: min(LANES, count - block * LANES)])
    return sums
