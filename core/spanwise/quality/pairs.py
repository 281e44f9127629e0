"""The indices that come from one pass over pairs of objects."""

from typing import NamedTuple

import numpy as np

from spanwise.arrays import Floats, Ints
from spanwise.compiled import kernel
from spanwise.groups import Groups, group
from spanwise.machine import greater, lesser
from spanwise.metrics.space import Space
from spanwise.metrics.sweep import LANES, Gauge, aligned_empty, measure, pack, take_roots
from spanwise.parallel import Progress, in_parallel
from spanwise.quality.sampling import PAIRS, ratio, sample, sample_size

_FEWEST_WITNESSES = 16  # of each cluster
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


class PairIndices(NamedTuple):
    silhouette: float | None = None
    dunn: float | None = None
    calinski_harabasz: float | None = None
    """With sums of squares taken from the pairs, as Σ D² / size, which needs no centres."""


def by_pairs(space: Space, labels: Ints, groups: Groups, progress: Progress) -> PairIndices:
    sizes = groups.starts[1:] - groups.starts[:-1]
    count, k = len(space), len(sizes)
    if k in (1, count):
        return PairIndices()
    judged = sample(len(space), sample_size(len(space)))
    witnesses = _witnesses(labels, groups, judged)
    blocks, own = pack(space.cells, judged), labels[judged]
    found = _Findings(*np.zeros((len(_Findings._fields), len(judged))))

    def work(start: int, stop: int) -> None:
        _compare(space.gauge, space.cells, witnesses, sizes, blocks, own, start, stop, found)

    terms = len(judged) * len(witnesses.members) * space.pair_cost
    in_parallel(work, len(blocks), terms, progress)
    within = found.within.sum()
    between = max(0, found.overall.sum() / count - within)
    return PairIndices(
        float(found.width.sum()) / len(judged),
        ratio(found.nearest_stranger.min(), found.farthest_mate.max()),
        ratio(between / (k - 1), within / (count - k)),
    )


def _witnesses(labels: Ints, groups: Groups, judged: Ints) -> Groups:
    """Whom the judged are compared with: everyone, or else a sample of each cluster and them."""
    share = PAIRS / len(judged) / len(labels)
    if share >= 1:
        return groups
    shares = np.maximum(share, _FEWEST_WITNESSES / np.diff(groups.starts))
    chosen = np.random.default_rng(0).random(len(labels), np.float32) < shares[labels]
    chosen[judged] = chosen[groups.members[groups.starts[:-1]]] = True
    objects = np.flatnonzero(chosen)
    members, starts = group(labels[objects], len(shares))
    return Groups(objects[members], starts)


@kernel
def _compare(
    gauge: Gauge,
    cells: Floats,
    witnesses: Groups,
    sizes: Ints,
    blocks: Floats,
    own: Ints,
    start: int,
    stop: int,
    found: _Findings,
) -> None:
    distances, sums, squares = aligned_empty(LANES), aligned_empty(LANES), aligned_empty(LANES)
    least, greatest, outside = aligned_empty(LANES), aligned_empty(LANES), np.empty(LANES)
    members, starts = witnesses
    for block in range(start, stop):
        base = block * LANES
        labels = own[base : base + LANES]
        width, inside = found.width[base:], found.mean_mate[base:]
        mate, stranger = found.farthest_mate[base:], found.nearest_stranger[base:]
        within, overall = found.within[base:], found.overall[base:]
        for lane in range(len(labels)):
            outside[lane] = stranger[lane] = _FAR
        for cluster in range(len(starts) - 1):
            size = starts[cluster + 1] - starts[cluster]
            for lane in range(LANES):
                sums[lane], squares[lane], least[lane], greatest[lane] = 0.0, 0.0, _FAR, 0.0
            for index in range(starts[cluster], starts[cluster + 1]):
                measure(gauge, cells, members[index], blocks, block, distances)
                take_roots(gauge, distances)
                for lane in range(LANES):
                    sums[lane] += distances[lane]
                    squares[lane] += distances[lane] ** 2
                    least[lane] = lesser(least[lane], distances[lane])
                    greatest[lane] = greater(greatest[lane], distances[lane])
            for lane in range(len(labels)):
                itself = labels[lane] == cluster
                others = max(size - itself, 1)
                square = squares[lane] / others * (sizes[cluster] - itself)
                overall[lane] += square
                if itself:
                    inside[lane], mate[lane] = sums[lane] / others, greatest[lane]
                    within[lane] = square / sizes[cluster]
                else:
                    outside[lane] = min(outside[lane], sums[lane] / others)
                    stranger[lane] = min(stranger[lane], least[lane])
        for lane, label in enumerate(labels):
            larger = max(inside[lane], outside[lane])
            counted = larger > 0 and starts[label + 1] - starts[label] > 1
            width[lane] = (outside[lane] - inside[lane]) / larger if counted else 0.0
