"""The indices that come from one pass over pairs of objects."""

import math
from typing import NamedTuple

import numpy as np

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.blocks import LANES, Gauge, aligned_empty, measure, pack, take_roots
from spanwise._engine.compilation import kernel
from spanwise._engine.groups import Groups
from spanwise._engine.intrinsics import greater, lesser
from spanwise._engine.threads import Progress, holding, in_parallel
from spanwise.metrics.members import member_costs
from spanwise.metrics.prepared import Space
from spanwise.quality.sampling import (
    EXACT_UP_TO,
    NEAR_ZERO,
    PAIRS,
    draw,
    importance,
    is_sure,
    ratio,
    sample_size,
)

FEWEST_WITNESSES = 256
"""Of each cluster."""
MOST_JUDGED = 32_000

_FAR = 1e290


class _Findings(NamedTuple):
    """One number of each for every object that is judged."""

    width: Floats
    mean_mate: Floats
    farthest_mate: Floats
    nearest_stranger: Floats
    within: Floats
    """Its mean D² in its cluster."""
    overall: Floats
    """Its sum of D² to all."""


class _Witnesses(NamedTuple):
    """Those that the judged are compared with, by cluster. Each stands for its weight."""

    members: Ints
    starts: Ints
    weights: Floats


class PairIndices(NamedTuple):
    """`sample_size` objects had their silhouette taken. The other two need every pair."""

    sample_size: int
    silhouette: float | None = None
    dunn: float | None = None
    calinski_harabasz: float | None = None
    """With sums of squares taken from the pairs, as Σ D² / size, which needs no centres."""


def by_pairs(
    space: Space, labels: Ints, groups: Groups, progress: Progress, exact: bool = False
) -> PairIndices:
    """From all pairs if they are few, or if `exact` asks; and else only a sampled silhouette."""
    count, k = len(space), len(groups.starts) - 1
    if k in (1, count):
        return PairIndices(sample_size(count))
    if count > EXACT_UP_TO and not exact:
        return _sampled(space, labels, groups, progress)
    found = _find(
        space, labels, groups, np.arange(count), _Witnesses(*groups, np.ones(count)), progress
    )
    within = found.within.sum()
    between = max(0, found.overall.sum() / count - within)
    return PairIndices(
        count,
        float(found.width.sum()) / count,
        ratio(found.nearest_stranger.min(), found.farthest_mate.max()),
        ratio(between / (k - 1), within / (count - k)),
    )


def _sampled(space: Space, labels: Ints, groups: Groups, progress: Progress) -> PairIndices:
    """The sample grows for as long as the silhouette is in doubt."""
    count, random = len(space), np.random.default_rng(0)
    drawn = random.choice(count, min(count, MOST_JUDGED), replace=False)
    widths, size = np.empty(0), sample_size(count)
    chances = _witness_chances(space, groups, holding(progress, 0))
    while True:
        judged = np.sort(drawn[len(widths) : size])
        places, weights = draw(chances, random)
        witnesses = _Witnesses(groups.members[places], places.searchsorted(groups.starts), weights)
        report = holding(progress, 1) if len(widths) else progress
        widths = np.append(widths, _find(space, labels, groups, judged, witnesses, report).width)
        mean = float(widths.mean())
        error = widths.std() * math.sqrt(1 / len(widths) - 1 / count)
        if is_sure(max(abs(mean), NEAR_ZERO), error):
            return PairIndices(len(widths), mean)
        if len(widths) == len(drawn):
            return PairIndices(len(widths))
        size *= 2


def _find(
    space: Space,
    labels: Ints,
    groups: Groups,
    judged: Ints,
    witnesses: _Witnesses,
    progress: Progress,
) -> _Findings:
    blocks, own, sizes = pack(space.cells, judged), labels[judged], np.diff(groups.starts)
    found = _Findings(*np.zeros((len(_Findings._fields), len(judged))))

    def work(start: int, stop: int) -> None:
        _compare(space.gauge, space.cells, witnesses, sizes, blocks, own, start, stop, found)

    terms = len(judged) * len(witnesses.members) * space.pair_cost
    in_parallel(work, len(blocks), terms, progress)
    return found


def _witness_chances(space: Space, groups: Groups, progress: Progress) -> Floats:
    """For each of `groups.members`. All are sure to be witnesses unless they are many."""
    count, sizes, firsts = len(space), np.diff(groups.starts), groups.starts[:-1]
    if (wanted := PAIRS / sample_size(count)) >= count:
        return np.ones(count)
    costs = member_costs(space, groups, space.cells[groups.members[firsts]], progress=progress)
    shares = importance(costs ** (1 / space.metric.power))
    chances = np.maximum(wanted * shares, np.repeat(FEWEST_WITNESSES / sizes, sizes))
    chances[firsts] = 1  # the others were measured from it, and it may be the far one itself
    return chances


@kernel
def _compare(
    gauge: Gauge,
    cells: Floats,
    witnesses: _Witnesses,
    sizes: Ints,
    blocks: Floats,
    own: Ints,
    start: int,
    stop: int,
    found: _Findings,
) -> None:
    distances, sums, squares = aligned_empty(LANES), aligned_empty(LANES), aligned_empty(LANES)
    least, greatest, outside = aligned_empty(LANES), aligned_empty(LANES), np.empty(LANES)
    members, starts, weights = witnesses
    for block in range(start, stop):
        base = block * LANES
        labels = own[base : base + LANES]
        width, inside = found.width[base:], found.mean_mate[base:]
        mate, stranger = found.farthest_mate[base:], found.nearest_stranger[base:]
        within, overall = found.within[base:], found.overall[base:]
        for lane in range(len(labels)):
            outside[lane] = stranger[lane] = _FAR
        for cluster in range(len(starts) - 1):
            size = sizes[cluster]
            scale = size / weights[starts[cluster] : starts[cluster + 1]].sum()
            for lane in range(LANES):
                sums[lane], squares[lane], least[lane], greatest[lane] = 0.0, 0.0, _FAR, 0.0
            for index in range(starts[cluster], starts[cluster + 1]):
                measure(gauge, cells, members[index], blocks, block, distances)
                take_roots(gauge, distances)
                weight = weights[index] * scale
                for lane in range(LANES):
                    sums[lane] += weight * distances[lane]
                    squares[lane] += distances[lane] ** 2
                    least[lane] = lesser(least[lane], distances[lane])
                    greatest[lane] = greater(greatest[lane], distances[lane])
            for lane in range(len(labels)):
                itself = labels[lane] == cluster
                others = max(size - itself, 1)
                overall[lane] += squares[lane]
                if itself:
                    inside[lane], mate[lane] = sums[lane] / others, greatest[lane]
                    within[lane] = squares[lane] / size
                else:
                    outside[lane] = min(outside[lane], sums[lane] / others)
                    stranger[lane] = min(stranger[lane], least[lane])
        for lane, label in enumerate(labels):
            larger = max(inside[lane], outside[lane])
            counted = larger > 0 and sizes[label] > 1
            width[lane] = (outside[lane] - inside[lane]) / larger if counted else 0.0
