"""The upper threshold of rough leaders, from a sample's distances. The paper gives no rule.

Groups are well parted at a threshold if two objects are within it just when they have one leader.
"""

from typing import NamedTuple

import numpy as np

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.threads import Progress, paused_at
from spanwise.clustering.leaders.scan import Thresholds, scan
from spanwise.metrics.matrix import powered_matrix
from spanwise.metrics.prepared import PreparedData

SAMPLED = 512

_STEP = 1.07  # from one threshold that is tried to the next
_FEW_DISTINCT = 20  # so few objects, with many copies, are the groups themselves
_WELL_PARTED, _FAIRLY_PARTED = 0.95, 0.8  # as Cohen's κ
_INTO_A_GAP = 2 / 3  # of its logarithm, since all objects reach farther than a sample does


class Choice(NamedTuple):
    """An upper threshold, in the caller's units, and whether groups are parted by it."""

    upper: float
    parts_groups: bool


class _Trial(NamedTuple):
    agreement: float
    cost: float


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
        return Choice(0.0, parts_groups=True)
    if len(distinct) > _FEW_DISTINCT:
        sample, matrix = (
            sample.with_cells(sample.cells[distinct]),
            matrix[np.ix_(distinct, distinct)],
        )
    pairs = np.array(np.tril_indices(len(sample), -1))
    order = np.argsort(costs := matrix[*pairs])
    costs, pairs = costs[order], pairs[:, order]

    best = _Trial(0, float(np.median(costs[costs > 0])))
    for cost, within in _candidates(costs, prepared.metric.power):
        trial = _Trial(_agreement(sample, cost, pairs[:, :within], quietly), cost)
        if best.agreement >= _WELL_PARTED and trial.agreement < _FAIRLY_PARTED:
            break
        if trial.agreement >= max(best.agreement, _FAIRLY_PARTED):
            best = trial
        if trial.agreement == 1:
            break
    return Choice(float(prepared.in_callers_units(np.array(best.cost))), best.agreement > 0)


def _candidates(costs: Floats, order: int) -> list[tuple[float, int]]:
    """Rising thresholds among the sorted `costs`, each with the number of those that it holds."""
    logarithms = np.log(costs[costs > 0])
    ladder = np.arange(logarithms[0], logarithms[-1], order * np.log(_STEP))
    counts = np.unique(np.searchsorted(logarithms, ladder, side="right"))
    below, above = logarithms[counts - 1], logarithms[counts]
    copies = len(costs) - len(logarithms)
    found = zip(np.exp(below + _INTO_A_GAP * (above - below)), counts + copies, strict=True)
    return [(costs[copies] / 2**order, copies), *found] if copies else list(found)


def _agreement(sample: PreparedData, cost: float, near: Ints, progress: Progress) -> float:
    """Cohen's κ between being one of the 2 x pairs `near`, and having one leader at that `cost`."""
    count, limits = len(sample), Thresholds(cost, cost)
    labels = scan(sample, limits, sample.cells[:0], count // 2, np.inf, progress).labels
    if len(labels) < count:
        return 0
    sizes, pairs = np.bincount(labels), count * (count - 1) // 2
    together, within = int(sizes @ (sizes - 1)) // 2, near.shape[1]
    both, by_chance = (
        np.count_nonzero(labels[near[0]] == labels[near[1]]),
        together * within / pairs,
    )
    return float((both - by_chance) / ((together + within) / 2 - by_chance))
