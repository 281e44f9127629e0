"""How well a tree keeps the distances: their correlation with the heights at which pairs join."""

import math

import numpy as np

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.blocks import LANES, CompiledMetric, aligned_empty, measure, pack, take_roots
from spanwise._engine.compilation import kernel
from spanwise._engine.groups import Groups
from spanwise._engine.intrinsics import greater
from spanwise._engine.threads import Progress, in_parallel, paused_at
from spanwise.metrics.members import member_costs
from spanwise.metrics.prepared import PreparedData
from spanwise.quality.sampling import EXACT_UP_TO, NEAR_ZERO, SAMPLES, draw, importance, is_sure

# A variance this small, as a share of the squared mean, is only rounding.
_ROUNDING = 1e-28
_SIZES = (700, 3000)  # of each sample. The larger is for when the smaller leave doubt


def cophenetic(
    prepared: PreparedData, order: Ints, joins: Floats, progress: Progress
) -> float | None:
    """Computes the cophenetic correlation of a tree.

    `order` lists the leaves, and `joins` the height at which each joins the next. Of many leaves
    the result is an estimate, or None if independent samples disagree on it.
    """
    if len(order) < 3:
        return None
    joins = np.ldexp(joins, -prepared.normalisation.unit)
    # One pair's values are the origin, so that equal values have a variance of exactly 0.
    first = pack(prepared.cells, order[:1])
    origin = _distance(prepared.compiled, prepared.cells, order[-1], first), joins[:-1].max()
    if len(order) <= EXACT_UP_TO:
        return _correlation(
            _means(prepared, order, joins, np.ones(len(order)), origin, progress), origin
        )
    shares = importance(_remoteness(prepared, order, paused_at(progress, 0)))
    random = np.random.default_rng(0)
    for size in _SIZES:
        samples = []
        for _ in range(SAMPLES):
            places, weights = draw(size * shares, random)
            own_joins = np.maximum.reduceat(joins, places)
            report = paused_at(progress, 0)
            samples.append(_means(prepared, order[places], own_joins, weights, origin, report))
        estimate = _correlation(np.mean(samples, axis=0), origin)
        each = [_correlation(means, origin) or 0 for means in samples]
        error = float(np.std(each, ddof=1)) / math.sqrt(SAMPLES)
        if estimate is None or is_sure(max(abs(estimate), NEAR_ZERO), error):
            return estimate
    return None


def _remoteness(prepared: PreparedData, order: Ints, progress: Progress) -> Floats:
    """Each leaf's D² to the one in the middle, which a dendrogram does not give to an outlier."""
    all_in_one, middle = Groups(order, np.array([0, len(order)])), order[len(order) // 2]
    costs = member_costs(prepared, all_in_one, prepared.cells[[middle]], progress=progress)
    return costs ** (2 // prepared.metric.power)


def _means(
    prepared: PreparedData,
    order: Ints,
    joins: Floats,
    weights: Floats,
    origin: tuple[float, float],
    progress: Progress,
) -> Floats:
    """Computes the weighted means of x, y, x², y² and xy over all pairs of leaves.

    x is a pair's distance and y the height at which it joins, each less its `origin`.
    """
    blocks = pack(prepared.cells, order)
    sums = np.zeros((len(blocks), 5, LANES))
    padded = np.pad(weights, (0, LANES))

    def work(start: int, stop: int) -> None:
        last = len(blocks) - 1  # the later blocks take longest, so they go first
        _add_up(
            prepared.compiled,
            prepared.cells,
            order,
            joins,
            padded,
            blocks,
            last - start,
            last - stop,
            origin,
            sums,
        )

    in_parallel(work, len(blocks), math.comb(len(order), 2) * prepared.pair_cost, progress)
    means: Floats = sums.sum(axis=(0, 2)) / ((weights.sum() ** 2 - weights @ weights) / 2)
    return means


def _correlation(means: Floats, origin: tuple[float, float]) -> float | None:
    x, y, xx, yy, xy = map(float, means)
    variances = xx - x * x, yy - y * y
    if any(spread <= _ROUNDING * at * at for spread, at in zip(variances, origin, strict=True)):
        return None
    return max(-1.0, min(1.0, (xy - x * y) / math.prod(map(math.sqrt, variances))))


@kernel
def _distance(compiled: CompiledMetric, cells: Floats, row: int, blocks: Floats) -> float:
    """Computes D from `cells[row]` to the first object packed in `blocks`."""
    distances = aligned_empty(LANES)
    measure(compiled, cells, row, blocks, 0, distances)
    take_roots(compiled, distances)
    return float(distances[0])


@kernel
def _add_up(
    compiled: CompiledMetric,
    cells: Floats,
    order: Ints,
    joins: Floats,
    weights: Floats,
    blocks: Floats,
    start: int,
    stop: int,
    origin: tuple[float, float],
    sums: Floats,
) -> None:
    """Sums over the pairs of each leaf with those to its left, in blocks `start` down to `stop`.

    A pair joins at the highest join between the two.

    Args:
        cells: n x p x fields, the objects in working units.
        order: The leaves from left to right, as rows of `cells`.
        joins: The height at which each leaf joins the next.
        weights: Each leaf's weight, padded with LANES zeros.
        blocks: The leaves, packed.
        origin: Subtracted from each distance and each height.
        sums: blocks x 5 x LANES, added to: each leaf's sums for `_means`.
    """
    distances, heights = aligned_empty(LANES), aligned_empty(LANES)
    for block in range(start, stop, -1):
        base = block * LANES
        lanes = min(LANES, len(order) - base)
        totals = sums[block]
        for lane in range(LANES):
            heights[lane] = 0.0
        for left in range(base + lanes - 2, -1, -1):
            measure(compiled, cells, order[left], blocks, block, distances)
            take_roots(compiled, distances)
            join, own, others = joins[left], weights[left], weights[base:]
            for lane in range(LANES):
                # 0 for a lane that is no pair. Multiplying by it vectorises, and an `if` would not.
                counts = 1.0 if (left - base < lane) & (lane < lanes) else 0.0
                heights[lane] = greater(heights[lane], join * counts)
                x, y = (distances[lane] - origin[0]) * counts, (heights[lane] - origin[1]) * counts
                weight = own * others[lane]
                totals[0, lane] += weight * x
                totals[1, lane] += weight * y
                totals[2, lane] += weight * x * x
                totals[3, lane] += weight * y * y
                totals[4, lane] += weight * x * y
