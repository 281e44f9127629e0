"""How well a tree keeps the distances: their correlation with the heights at which pairs join."""

import math

import numpy as np

from spanwise.arrays import Floats, Ints
from spanwise.compiled import kernel
from spanwise.machine import greater
from spanwise.metrics.space import Space
from spanwise.metrics.sweep import LANES, Gauge, aligned_empty, measure, pack, take_roots
from spanwise.parallel import Progress, in_parallel
from spanwise.quality.sampling import EXACT_UP_TO, sample

# A variance this small, as a share of the squared mean, is only rounding.
_ROUNDING = 1e-28


def cophenetic(space: Space, order: Ints, joins: Floats, progress: Progress) -> float | None:
    """`order` lists the leaves, and `joins` the height at which each joins the next."""
    if len(order) > EXACT_UP_TO:
        places = np.flatnonzero(np.isin(order, sample(len(order), EXACT_UP_TO)))
        order, joins = order[places], np.maximum.reduceat(joins, places)
    joins = np.ldexp(joins, -space.frame.unit)
    blocks, pairs = pack(space.cells, order), math.comb(len(order), 2)
    if pairs < 2:
        return None
    # One pair's values are the origin, so that equal values have a variance of exactly 0.
    origin = _distance(space.gauge, space.cells, order[-1], blocks), joins[:-1].max()
    sums = np.zeros((len(blocks), 5, LANES))

    def work(start: int, stop: int) -> None:
        last = len(blocks) - 1  # the later blocks take longest, so they go first
        _add_up(
            space.gauge, space.cells, order, joins, blocks, last - start, last - stop, origin, sums
        )

    in_parallel(work, len(blocks), pairs * space.pair_cost, progress)
    x, y, xx, yy, xy = (sums.sum(axis=(0, 2)) / pairs).tolist()
    variances = xx - x * x, yy - y * y
    if any(spread <= _ROUNDING * at * at for spread, at in zip(variances, origin, strict=True)):
        return None
    return max(-1.0, min(1.0, (xy - x * y) / math.prod(map(math.sqrt, variances))))


@kernel
def _distance(gauge: Gauge, cells: Floats, row: int, blocks: Floats) -> float:
    """To the first object of `blocks`."""
    distances = aligned_empty(LANES)
    measure(gauge, cells, row, blocks, 0, distances)
    take_roots(gauge, distances)
    return float(distances[0])


@kernel
def _add_up(
    gauge: Gauge,
    cells: Floats,
    order: Ints,
    joins: Floats,
    blocks: Floats,
    start: int,
    stop: int,
    origin: tuple[float, float],
    sums: Floats,
) -> None:
    """Each leaf against those to its left: a pair joins at the highest join between the two."""
    distances, heights = aligned_empty(LANES), aligned_empty(LANES)
    for block in range(start, stop, -1):
        base = block * LANES
        lanes, totals = min(LANES, len(order) - base), sums[block]
        for lane in range(LANES):
            heights[lane] = 0.0
        for left in range(base + lanes - 2, -1, -1):
            measure(gauge, cells, order[left], blocks, block, distances)
            take_roots(gauge, distances)
            join = joins[left]
            for lane in range(LANES):
                counts = 1.0 if (left - base < lane) & (lane < lanes) else 0.0
                heights[lane] = greater(heights[lane], join * counts)
                x, y = (distances[lane] - origin[0]) * counts, (heights[lane] - origin[1]) * counts
                totals[0, lane] += x
                totals[1, lane] += y
                totals[2, lane] += x * x
                totals[3, lane] += y * y
                totals[4, lane] += x * y
