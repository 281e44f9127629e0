"""The indices of Davies & Bouldin and of Calinski & Harabasz, which judge by prototypes."""

import numpy as np

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.blocks import LANES, Gauge, aligned_empty, measure, pack, take_roots
from spanwise._engine.compilation import kernel
from spanwise._engine.groups import Groups
from spanwise._engine.threads import Progress, holding, in_parallel
from spanwise.metrics.members import member_costs
from spanwise.metrics.prepared import Space
from spanwise.quality.sampling import EXACT_UP_TO, ratio
from spanwise.quality.variance import sampled_variance_ratio

MOST_CLUSTERS = 10_000
"""These indices measure every pair of prototypes."""


def by_prototypes(
    space: Space, groups: Groups, prototypes: Floats, are_medoids: bool, progress: Progress
) -> tuple[float | None, float | None]:
    """Davies & Bouldin's index, and Calinski & Harabasz's.

    A medoid is off the centre by chance, which would swamp a ratio of variances. With medoids that
    comes from pairs of objects: estimated here if they are many, and else None, left to `by_pairs`.
    """
    count, k = len(space), len(prototypes)
    if k in (1, count) or k > MOST_CLUSTERS:
        return None, None
    costs = member_costs(space, groups, prototypes, progress=holding(progress, 0))
    distances = np.sqrt(costs) if space.metric.power == 2 else costs
    sizes = groups.starts[1:] - groups.starts[:-1]
    scatters = np.add.reduceat(distances, groups.starts[:-1]) / sizes
    blocks, found = pack(prototypes, np.arange(k)), np.zeros((2, k))

    def work(start: int, stop: int) -> None:
        _compare(space.gauge, prototypes, sizes, scatters, blocks, start, stop, found)

    in_parallel(work, len(blocks), k * k * space.pair_cost, progress)
    overlap = ratio(found[0].sum(), k)
    if are_medoids:
        if count <= EXACT_UP_TO:
            return overlap, None
        return overlap, sampled_variance_ratio(space, groups, distances**2, holding(progress, 1))
    # Summed over pairs of prototypes, the spread between clusters needs no prototype of them all.
    between = (found[1] * sizes).sum() / count / 2
    within = np.square(distances).sum()
    return overlap, ratio(between / (k - 1), within / (count - k))


@kernel
def _compare(
    gauge: Gauge,
    prototypes: Floats,
    sizes: Ints,
    scatters: Floats,
    blocks: Floats,
    start: int,
    stop: int,
    found: Floats,
) -> None:
    """For each cluster: its worst ratio of scatter to distance, and its sum of size · D²."""
    distances = aligned_empty(LANES)
    for block in range(start, stop):
        own = range(block * LANES, min((block + 1) * LANES, len(prototypes)))
        worst, squares = found[0, block * LANES :], found[1, block * LANES :]
        for other in range(len(prototypes)):
            measure(gauge, prototypes, other, blocks, block, distances)
            take_roots(gauge, distances)
            for lane, cluster in enumerate(own):
                apart, scatter = distances[lane], scatters[cluster] + scatters[other]
                if cluster != other:
                    worst[lane] = max(worst[lane], scatter / apart if apart else np.inf)
                    squares[lane] += sizes[other] * apart**2
