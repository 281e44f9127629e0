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
        starts = groups.starts[start : stop + 1]
        _place_each(
            cells, prepared.on_moments, centre.value, groups.members, starts, centres[start:]
        )

    in_parallel(work, count, cells.size / 2 * TERMS_PER_CELL[centre], progress)
    return centres


@kernel
def _place_each(
    cells: Floats, on_moments: bool, rule: int, members: Ints, starts: Ints, out: Floats
) -> None:
    """Runs `place` for each of the groups that `members` and `starts` give, as in `Groups`.

    `cells` is n x p x 2, and `out`, with a p x 2 row for each group, is written.
    """
    for index in range(len(starts) - 1):
        place(cells, on_moments, rule, members[starts[index] : starts[index + 1]], out[index])


@kernel
def place(cells: Floats, on_moments: bool, rule: int, members: Ints, prototype: Floats) -> None:
    """Computes one cluster's prototype by `rule`, which is a `PrototypeRule` or `POOLED`.

    Args:
        cells: n x p x 2, the objects in working units.
        members: The cluster's rows of `cells`.
        prototype: p x 2, written.
    """
    if rule == PrototypeRule.MEANS:
        sums = np.zeros((SUMS, 2 * cells.shape[1]))
        add_rows(cells, members, sums)
        divide(sums, len(members), prototype)
    else:
        _place_by_feature(cells, on_moments, rule, members, prototype)
    keep_bounds_ordered(prototype, on_moments)


@subroutine
def keep_bounds_ordered(prototype: Floats, on_moments: bool) -> None:
    """Mends, in place, any interval of the p x 2 `prototype` that rounding has inverted."""
    for j in range(len(prototype)):
        prototype[j, 1] = max(prototype[j, 1], 0.0 if on_moments else prototype[j, 0])


@kernel
def _place_by_feature(
    cells: Floats, on_moments: bool, rule: int, members: Ints, prototype: Floats
) -> None:
    """Does as `place` for the rules that need all of a feature's values at once.

    `cells` is n x p x 2, and the p x 2 `prototype` is written.
    """
    features = len(prototype)
    stride = -(-len(members) // TILE) * TILE
    columns = aligned_empty(2 * min(features, _FEATURES_AT_ONCE) * stride)
    scratch = aligned_empty(len(members) + MASK_BITS)
    for start in range(0, features, _FEATURES_AT_ONCE):
        count = min(_FEATURES_AT_ONCE, features - start)
        gather(cells, members, 2 * start, 2 * count, columns[: 2 * count * stride])
        for j in range(count):
            first = columns[2 * j * stride :][: len(members)]
            second = columns[(2 * j + 1) * stride :][: len(members)]
            prototype[start + j, 0], prototype[start + j, 1] = _centre(
                first, second, on_moments, rule, scratch
            )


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
