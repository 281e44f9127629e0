"""The indices of Davies & Bouldin and of Calinski & Harabasz, which are based on prototypes."""

import math

import numpy as np

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.blocks import LANES, CompiledMetric, aligned_empty, measure, pack, take_roots
from spanwise._engine.compilation import kernel
from spanwise._engine.groups import Groups
from spanwise._engine.intrinsics import square
from spanwise._engine.threads import Progress, in_parallel, paused_at
from spanwise.metrics.matrix import powered_matrix
from spanwise.metrics.members import member_costs
from spanwise.metrics.prepared import PreparedData
from spanwise.quality.sampling import EXACT_UP_TO, SAMPLES, draw, importance, is_sure, ratio

MOST_CLUSTERS = 10_000
"""These indices measure every pair of prototypes."""


def prototype_indices(
    prepared: PreparedData,
    groups: Groups,
    prototypes: Floats,
    are_medoids: bool,
    progress: Progress,
    exact: bool = False,
) -> tuple[float | None, float | None]:
    """Computes Davies & Bouldin's index and Calinski & Harabasz's, from each group's prototype.

    A medoid is off the centre by chance, which would swamp a ratio of variances. So with
    `are_medoids` the second index comes from pairs of objects. It is estimated here if they are
    many and it need not be `exact`. Otherwise it is None, left to `pair_indices`.
    """
    count, k = len(prepared), len(prototypes)
    if k in (1, count) or k > MOST_CLUSTERS:
        return None, None
    costs = member_costs(prepared, groups, prototypes, progress=paused_at(progress, 0))
    distances = np.sqrt(costs) if prepared.metric.power == 2 else costs
    sizes = groups.starts[1:] - groups.starts[:-1]
    scatters = np.add.reduceat(distances, groups.starts[:-1]) / sizes
    blocks = pack(prototypes, np.arange(k))
    found = np.zeros((2, k))

    def work(start: int, stop: int) -> None:
        _compare(prepared.compiled, prototypes, sizes, scatters, blocks, start, stop, found)

    in_parallel(work, len(blocks), k * k * prepared.pair_cost, progress)
    davies_bouldin = ratio(found[0].sum(), k)
    if are_medoids:
        if exact or count <= EXACT_UP_TO:
            return davies_bouldin, None
        return davies_bouldin, sampled_variance_ratio(
            prepared, groups, distances**2, paused_at(progress, 1)
        )
    # Summed over pairs of prototypes, the spread between clusters needs no prototype of them all.
    between = (found[1] * sizes).sum() / count / 2
    within = np.square(distances).sum()
    return davies_bouldin, ratio(between / (k - 1), within / (count - k))


@kernel
def _compare(
    compiled: CompiledMetric,
    prototypes: Floats,
    sizes: Ints,
    scatters: Floats,
    blocks: Floats,
    start: int,
    stop: int,
    found: Floats,
) -> None:
    """Compares the prototypes in blocks `start` to `stop` with all the others.

    Args:
        prototypes: k x p x fields, in working units.
        sizes: k, the clusters' sizes.
        scatters: k, the members' mean D to their prototype.
        blocks: The prototypes, packed.
        found: 2 x k, zeros that are written: each cluster's worst (scatter + scatter') / D, and its
            sum of size' · D².
    """
    distances = aligned_empty(LANES)
    for block in range(start, stop):
        own = range(block * LANES, min((block + 1) * LANES, len(prototypes)))
        worst, squares = found[0, block * LANES :], found[1, block * LANES :]
        for other in range(len(prototypes)):
            measure(compiled, prototypes, other, blocks, block, distances)
            take_roots(compiled, distances)
            for lane, cluster in enumerate(own):
                apart, scatter = distances[lane], scatters[cluster] + scatters[other]
                if cluster != other:
                    worst[lane] = max(worst[lane], scatter / apart if apart else np.inf)
                    squares[lane] += sizes[other] * square(apart)


SIZES = (400, 1200)
"""Of each sample. The larger is for when the smaller leave doubt."""

_FEWEST_MEMBERS = 12  # that a sample has of each cluster, on average
MOST_SAMPLED_CLUSTERS = SIZES[-1] // _FEWEST_MEMBERS


def sampled_variance_ratio(
    prepared: PreparedData, groups: Groups, squares: Floats, progress: Progress
) -> float | None:
    """Estimates Calinski & Harabasz's index from samples, or returns None if they disagree.

    `squares` are the D² of `groups.members` to their prototypes.
    """
    sizes = np.diff(groups.starts)
    count = len(prepared)
    random = np.random.default_rng(0)
    if not squares.any() or len(sizes) > MOST_SAMPLED_CLUSTERS:
        return None
    labels = np.repeat(np.arange(len(sizes)), sizes)
    shares = importance(squares)
    for size in SIZES:
        chances = np.maximum(size * shares, (_FEWEST_MEMBERS / sizes)[labels])
        sums = []
        for _ in range(SAMPLES):
            drawn, weights = draw(chances, random)
            sample = prepared.with_cells(prepared.cells[groups.members[drawn]])
            report = paused_at(progress, 0)
            sums.append(_sums_of_squares(sample, labels[drawn], weights, sizes, report))
        if None in sums:
            continue
        between, within = np.array(sums).T
        estimate = ratio(between.mean(), within.mean())
        if estimate is None:
            return None
        error = ((between - estimate * within) / within.mean()).std(ddof=1) / math.sqrt(SAMPLES)
        if is_sure(estimate, error):
            return estimate * (count - len(sizes)) / (len(sizes) - 1)
    return None


def _sums_of_squares(
    sample: PreparedData, labels: Ints, weights: Floats, sizes: Ints, progress: Progress
) -> tuple[float, float] | None:
    """Estimates the sums of squares between and within clusters of those `sizes`.

    The sample is in order of its `labels`, and each object stands for as many as its weight.
    Returns None if it has too few of some cluster.
    """
    counts = np.bincount(labels, minlength=len(sizes))
    if (counts < np.minimum(sizes, 2)).any():
        return None
    squares = powered_matrix(sample, progress)[:, : len(sample)] ** (2 // sample.metric.power)
    starts = np.cumsum(counts) - counts
    sums = np.add.reduceat(squares * weights, starts, axis=1) * weights[:, None]
    totals = np.add.reduceat(weights, starts)
    pairs = np.outer(totals, totals) - np.diag(np.add.reduceat(weights**2, starts))
    means = np.add.reduceat(sums, starts) / np.where(pairs > 0, pairs, 1)
    whole = means * (np.outer(sizes, sizes) - np.diag(sizes))
    within = float((np.diag(whole) / sizes).sum())
    return float(whole.sum() / sizes.sum()) - within, within
