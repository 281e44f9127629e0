"""Prototypes that are computed from a cluster's members, one feature at a time.

A cell is two numbers: its bounds, or with `on_moments` its centre μ and its spread √3 σ.
"""

import math

import numpy as np

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.blocks import aligned_empty, gather
from spanwise._engine.compilation import kernel, subroutine
from spanwise._engine.groups import Groups
from spanwise._engine.reductions import is_constant, mean, median, moment_about
from spanwise._engine.threads import Progress, in_parallel
from spanwise._engine.vectors import MASK_BITS, TILE
from spanwise.clustering.prototypes.descent import descend
from spanwise.clustering.prototypes.means import SUMS, add_rows, divide
from spanwise.metrics.definitions import PrototypeRule
from spanwise.metrics.prepared import PreparedData

POOLED = len(PrototypeRule)
"""The rule of Guo, Chen & Li (2013), beside those that minimise the criterion."""
MEDOID = POOLED + 1

TERMS_PER_CELL = {
    PrototypeRule.MEANS: 5,
    PrototypeRule.MEDIANS: 80,
    PrototypeRule.MEDIAN_CENTRE_AND_SPREAD: 80,
    PrototypeRule.DESCENT: 60,
    POOLED: 20,
    MEDOID: 1500,
}

# Features gathered in one pass over the members: three cache lines of each.
_FEATURES_AT_ONCE = 12


def best_centres(
    prepared: PreparedData, groups: Groups, centre: PrototypeRule, progress: Progress
) -> Floats:
    """Computes each group's prototype by the rule `centre`: k x p x 2, in working units."""
    cells = prepared.cells
    count = len(groups.starts) - 1
    centres = np.zeros((count, cells.shape[1], 2))

    def work(start: int, stop: int) -> None:
        own = np.arange(start, stop)
        extents = groups.starts[own], groups.starts[own + 1]
        place_each(cells, prepared.on_moments, centre.value, groups.members, extents, own, centres)

    in_parallel(work, count, cells.size / 2 * TERMS_PER_CELL[centre], progress)
    return centres


@kernel
def place_each(
    cells: Floats,
    on_moments: bool,
    rule: int,
    members: Ints,
    extents: tuple[Ints, Ints],
    targets: Ints,
    prototypes: Floats,
) -> None:
    """Computes some clusters' prototypes by `rule`, which is a `PrototypeRule` or `POOLED`.

    Args:
        cells: n x p x 2, the objects in working units.
        members: Rows of `cells`, cluster by cluster.
        extents: Where each cluster starts in `members`, and where it stops.
        targets: Each one's row of `prototypes`.
        prototypes: any number x p x 2, written.
    """
    features = cells.shape[1]
    for index, target in enumerate(targets):
        own, prototype = members[extents[0][index] : extents[1][index]], prototypes[target]
        if rule == PrototypeRule.MEANS:
            sums = np.zeros((SUMS, 2 * features))
            add_rows(cells, own, sums)
            divide(sums, len(own), prototype)
        else:  # the other rules need all of a feature's values at once
            stride = -(-len(own) // TILE) * TILE
            columns = aligned_empty(2 * min(features, _FEATURES_AT_ONCE) * stride)
            scratch = aligned_empty(len(own) + MASK_BITS)
            for start in range(0, features, _FEATURES_AT_ONCE):
                count = min(_FEATURES_AT_ONCE, features - start)
                gather(cells, own, 2 * start, 2 * count, columns[: 2 * count * stride])
                for j in range(count):
                    first = columns[2 * j * stride :][: len(own)]
                    second = columns[(2 * j + 1) * stride :][: len(own)]
                    centre = _centre(first, second, on_moments, rule, scratch)
                    prototype[start + j, 0], prototype[start + j, 1] = centre
        keep_bounds_ordered(prototype, on_moments)


@subroutine
def keep_bounds_ordered(prototype: Floats, on_moments: bool) -> None:
    """Mends, in place, any interval of the p x 2 `prototype` that rounding has inverted."""
    for j in range(len(prototype)):
        prototype[j, 1] = max(prototype[j, 1], 0.0 if on_moments else prototype[j, 0])


@subroutine
def _centre(
    first: Floats, second: Floats, on_moments: bool, rule: int, scratch: Floats
) -> tuple[float, float]:
    """Returns the prototype of one feature, from its cells' `first` and `second` numbers.

    Overwrites both arrays, and `scratch`, which is as in `descend`.
    """
    if is_constant(first) and is_constant(second):
        return first[0], second[0]
    if rule == PrototypeRule.MEDIANS:
        return median(first), median(second)
    if not on_moments:
        for index in range(len(first)):
            lower, upper = first[index], second[index]
            first[index], second[index] = (lower + upper) / 2, (upper - lower) / 2
    if rule == PrototypeRule.MEDIAN_CENTRE_AND_SPREAD:
        centre, spread = median(first), median(second)
    elif rule == PrototypeRule.DESCENT:
        centre, spread = descend(first, second, scratch)
    else:  # σ² = mean(σ² + (μ - mean μ)²), and a spread is √3 σ
        centre = mean(first)
        spread = math.sqrt(moment_about(second, 0.0) + 3 * moment_about(first, centre))
    return (centre, spread) if on_moments else (centre - spread, centre + spread)
