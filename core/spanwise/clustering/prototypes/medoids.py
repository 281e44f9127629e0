"""The member that stands for a cluster, under a metric that has no computed prototype."""

import numpy as np

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.blocks import LANES, Gauge, aligned_empty, measure, pack
from spanwise._engine.compilation import kernel
from spanwise._engine.groups import Groups
from spanwise._engine.reductions import total
from spanwise._engine.threads import Progress, holding, in_parallel
from spanwise.metrics.prepared import Space

EXACT_UP_TO = 1000
_FIRST_JURY = 128
_CULL = 4


def find_medoids(space: Space, groups: Groups, progress: Progress) -> Ints:
    """For each group, the member with the least sum of D^order to the rest."""
    sizes = np.diff(groups.starts)
    medoids = np.empty(len(sizes), np.int64)
    small = np.flatnonzero(sizes <= EXACT_UP_TO)

    def work(start: int, stop: int) -> None:
        _find_exactly(space.gauge, space.cells, groups, small[start:stop], medoids)

    terms = sizes[small] @ (sizes[small] + LANES) * space.pair_cost
    in_parallel(work, len(small), terms, holding(progress, 0))
    for index in np.flatnonzero(sizes > EXACT_UP_TO):
        start, stop = groups.starts[index : index + 2]
        report = holding(progress, start / len(space))
        medoids[index] = _find_by_culling(space, groups.members[start:stop], report)
    return medoids


@kernel
def _find_exactly(gauge: Gauge, cells: Floats, groups: Groups, which: Ints, medoids: Ints) -> None:
    for index in which:
        members = groups.members[groups.starts[index] : groups.starts[index + 1]]
        sums = _sums(gauge, cells, members, pack(cells, members), len(members))
        medoids[index] = members[sums.argmin()]


def _find_by_culling(space: Space, members: Ints, progress: Progress) -> int:
    """Ever fewer candidates are judged by ever larger samples, and the last ones by everyone."""
    shuffled = np.random.default_rng(0).permutation(members)
    candidates, jurors = members, _FIRST_JURY
    while True:
        ranked = _rank(space, candidates, shuffled[:jurors], progress)
        if jurors >= len(members):
            return int(ranked[0])
        candidates, jurors = ranked[: len(ranked) // _CULL], jurors * _CULL


def _rank(space: Space, candidates: Ints, jury: Ints, progress: Progress) -> Ints:
    blocks, sums = pack(space.cells, jury), np.empty(len(candidates))

    def work(start: int, stop: int) -> None:
        sums[start:stop] = _sums(
            space.gauge, space.cells, candidates[start:stop], blocks, len(jury)
        )

    in_parallel(work, len(candidates), len(candidates) * len(jury) * space.pair_cost, progress)
    return candidates[np.argsort(sums, kind="stable")]


@kernel
def _sums(gauge: Gauge, cells: Floats, candidates: Ints, blocks: Floats, count: int) -> Floats:
    """Each candidate's sum of D^order to the `count` objects in `blocks`."""
    sums, distances = np.zeros(len(candidates)), aligned_empty(LANES)
    for block in range(len(blocks)):
        for index, candidate in enumerate(candidates):
            measure(gauge, cells, candidate, blocks, block, distances)
            sums[index] += total(distances[: min(LANES, count - block * LANES)])
    return sums
