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
    """For each group, the member with the least sum of D^order to the rest."""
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
        medoids[index] = _find_by_halving(prepared, groups.members[start:stop], report)
    return medoids


@kernel
def _find_exactly(
    compiled: CompiledMetric, cells: Floats, groups: Groups, which: Ints, medoids: Ints
) -> None:
    for index in which:
        members = groups.members[groups.starts[index] : groups.starts[index + 1]]
        sums = _sums(compiled, cells, members, pack(cells, members), len(members))
        medoids[index] = members[sums.argmin()]


def _find_by_halving(prepared: PreparedData, members: Ints, progress: Progress) -> int:
    """Ever fewer candidates are judged by ever larger samples, and the last ones by everyone."""
    shuffled = np.random.default_rng(0).permutation(members)
    candidates, sample_size = members, _FIRST_SAMPLE
    while True:
        ranked = _rank(prepared, candidates, shuffled[:sample_size], progress)
        if sample_size >= len(members):
            return int(ranked[0])
        candidates, sample_size = (
            ranked[: len(ranked) // _SHRINK_FACTOR],
            sample_size * _SHRINK_FACTOR,
        )


def _rank(
    prepared: PreparedData, candidates: Ints, reference_sample: Ints, progress: Progress
) -> Ints:
    blocks, sums = pack(prepared.cells, reference_sample), np.empty(len(candidates))

    def work(start: int, stop: int) -> None:
        sums[start:stop] = _sums(
            prepared.compiled, prepared.cells, candidates[start:stop], blocks, len(reference_sample)
        )

    in_parallel(
        work,
        len(candidates),
        len(candidates) * len(reference_sample) * prepared.pair_cost,
        progress,
    )
    return candidates[np.argsort(sums, kind="stable")]


@kernel
def _sums(
    compiled: CompiledMetric, cells: Floats, candidates: Ints, blocks: Floats, count: int
) -> Floats:
    """Each candidate's sum of D^order to the `count` objects in `blocks`."""
    sums, distances = np.zeros(len(candidates)), aligned_empty(LANES)
    for block in range(len(blocks)):
        for index, candidate in enumerate(candidates):
            measure(compiled, cells, candidate, blocks, block, distances)
            sums[index] += total(distances[: min(LANES, count - block * LANES)])
    return sums
