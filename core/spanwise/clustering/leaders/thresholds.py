"""The upper threshold of rough leaders, from a sample's distances. The paper gives no rule.

Groups are well parted at a threshold if two objects are within it just when they have one leader,
and few pairs lie just within it: it then falls in a gap among the distances.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.threads import Progress, paused_at
from spanwise.clustering.leaders.scan import Thresholds, scan
from spanwise.metrics.matrix import powered_matrix
from spanwise.metrics.prepared import PreparedData

SAMPLED = 512
FARTHEST = 1e300
"""The greatest threshold, which can still be doubled."""

_STEP = 1.07  # from one threshold that is tried to the next
_FEW_DISTINCT = 20  # so few objects, with copies and no groups, are the groups themselves
_SMALLEST_GRID = 5  # distinct objects
_LEAST_AGREEMENT = 0.9  # as Cohen's κ
# A gap reaches from this quantile of the distances within the threshold to the next beyond it.
_TAIL, _NARROWEST_GAP = 0.98, math.log(1.2)
_BEYOND_CHANCE = 10  # for its logarithm times the number of objects that have joined a leader
_SMALL = 0.05  # a cluster, as a share of the largest
_INWARD = 0.8  # of the near pairs of a group's members. A piece of a group has far fewer
_INTO_A_GAP = 2 / 3  # of its logarithm, since all objects reach farther than a sample does


class Choice(NamedTuple):
    """An upper threshold, in the caller's units, and whether groups are parted by it."""

    upper: float
    parts_groups: bool
    parts_copies: bool = False
    """Whether, for want of groups, it makes a cluster of each distinct object."""


class _Trial(NamedTuple):
    agreement: float
    """Cohen's κ between two objects being within the threshold, and their having one leader."""
    cost: float
    group_count: int
    """Without clusters so small that they may be the tail of a group."""


def sample_of(prepared: PreparedData, size: int) -> PreparedData:
    """A seeded sample of at most `size` objects, in their order."""
    if len(prepared) <= size:
        return prepared
    rows = np.random.default_rng(0).choice(len(prepared), size, replace=False)
    return prepared.with_cells(prepared.cells[np.sort(rows)])


def choose_upper(prepared: PreparedData, progress: Progress) -> Choice:
    """The finest threshold that parts groups well, or else the median distance."""
    sample, quietly = sample_of(prepared, SAMPLED), paused_at(progress, 0)
    matrix = powered_matrix(sample, quietly)[:, : len(sample)]
    distinct = np.unique((matrix == 0).argmax(axis=1))
    if len(distinct) == 1:
        return Choice(0.0, parts_groups=False)
    pairs = np.array(np.tril_indices(len(distinct), -1))
    order = np.argsort(costs := matrix[*distinct[pairs]])
    costs, pairs = costs[order].clip(5e-324), pairs[:, order]

    is_often_met = len(distinct) <= len(sample) / 2
    is_rounded = _lie_on_a_grid(costs, pairs, len(distinct))
    # Where the points of a grid are each met again and again, its gaps are not those of chance.
    least_evidence = 0 if is_rounded and is_often_met else min(_BEYOND_CHANCE, len(distinct) / 2)
    best, unique = None, sample.with_cells(sample.cells[distinct])
    for trial in _in_gaps(unique, costs, pairs, least_evidence, quietly):
        if best is not None and trial.group_count < best.group_count:
            break
        if best is None or trial.agreement >= best.agreement:
            best = trial
    are_copies = is_often_met and len(distinct) <= _FEW_DISTINCT
    otherwise = costs[0] / 2**prepared.metric.power if are_copies else np.median(costs)
    cost = np.array(otherwise if best is None else best.cost)
    return Choice(float(prepared.in_callers_units(cost)), best is not None, are_copies)


def _lie_on_a_grid(costs: Floats, pairs: Ints, count: int) -> bool:
    """Whether most of `count` objects have a neighbour at the least of the sorted `costs`."""
    closest = pairs[:, : np.searchsorted(costs, costs[0] * (1 + 1e-6), side="right")]
    return count >= _SMALLEST_GRID and len(np.unique(closest)) > count / 2


def _in_gaps(
    sample: PreparedData, costs: Floats, pairs: Ints, least_evidence: float, progress: Progress
) -> Iterator[_Trial]:
    """Rising thresholds that part groups. `costs` are the sorted ones of the 2 x m `pairs`."""
    count, order = len(sample), sample.metric.power
    logarithms = np.log(costs) / order
    ladder = np.arange(logarithms[0], logarithms[-1], math.log(_STEP))
    for within in np.unique(np.searchsorted(logarithms, ladder, side="right")).tolist():
        below, above = logarithms[within - 1 : within + 1]
        gap = above - logarithms[math.ceil(_TAIL * within) - 1]
        if gap < _NARROWEST_GAP:
            continue
        cost = math.exp(order * (below + _INTO_A_GAP * (above - below)))
        found = scan(sample, Thresholds(cost, cost), sample.cells[:0], count // 2, np.inf, progress)
        joined = count - len(found.founders)
        if len(found.labels) < count or gap * joined < least_evidence:
            continue
        sizes, near = np.bincount(found.labels), found.labels[pairs[:, :within]]
        is_group = sizes > max(1, _SMALL * sizes.max())
        inward = np.bincount(near[0][near[0] == near[1]], minlength=len(sizes))
        is_apart = 2 * inward >= _INWARD * np.bincount(near.ravel(), minlength=len(sizes))
        agreement = _agreement(sizes, within, int(inward.sum()))
        if is_group.sum() > 1 and is_apart[is_group].all() and agreement >= _LEAST_AGREEMENT:
            yield _Trial(agreement, cost, int(is_group.sum()))


def _agreement(sizes: Ints, within: int, both: int) -> float:
    """Cohen's κ, for clusters of these `sizes`, where `both` of `within` near pairs share one."""
    together, pairs = int(sizes @ (sizes - 1)) // 2, math.comb(int(sizes.sum()), 2)
    by_chance = together * within / pairs
    return (both - by_chance) / ((together + within) / 2 - by_chance)
