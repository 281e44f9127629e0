"""The indices that come from one pass over pairs of objects."""

import math
from typing import NamedTuple

import numpy as np

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.blocks import (
    FAR,
    LANES,
    CompiledMetric,
    aligned_empty,
    measure,
    pack,
    take_roots,
)
from spanwise._engine.compilation import kernel
from spanwise._engine.groups import Groups
from spanwise._engine.intrinsics import greater, lesser, square
from spanwise._engine.threads import Progress, in_parallel, paused_at, stages
from spanwise.metrics.members import member_costs
from spanwise.metrics.prepared import PreparedData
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

FEWEST_REFERENCES = 256
"""How many of each cluster a reference sample has, at least."""
MOST_SCORED = 32_000
_SCORED_AT_ONCE = 65_536


class _ObjectScores(NamedTuple):
    """Each array has one number for every object that is scored."""

    width: Floats
    """Its silhouette width."""
    mean_within: Floats
    """Its mean D to the rest of its cluster."""
    farthest_within: Floats
    """Its greatest D within its cluster."""
    nearest_outside: Floats
    """Its least D to another cluster's member."""
    within: Floats
    """Its mean D² in its cluster."""
    overall: Floats
    """Its sum of D² to all."""


class _ReferenceSample(NamedTuple):
    """The objects that the scored ones are compared with, by cluster as in `Groups`."""

    members: Ints
    starts: Ints
    weights: Floats
    """How many objects each of `members` stands for."""


class PairIndices(NamedTuple):
    """The result of `pair_indices`.

    `sample_size` objects had their silhouette taken. The other two indices need every pair.
    """

    sample_size: int
    silhouette: float | None = None
    dunn: float | None = None
    calinski_harabasz: float | None = None
    """With sums of squares taken from the pairs, as Σ D² / size, which needs no centres."""


def pair_indices(
    prepared: PreparedData, labels: Ints, groups: Groups, progress: Progress, exact: bool = False
) -> PairIndices:
    """Computes the silhouette, Dunn's index and Calinski & Harabasz's from pairs of objects.

    Above `EXACT_UP_TO` objects it only estimates the silhouette, unless `exact` asks for all pairs.
    `groups` are those of `labels`.
    """
    count, k = len(prepared), len(groups.starts) - 1
    if k in (1, count):
        return PairIndices(sample_size(count))
    if count > EXACT_UP_TO and not exact:
        return _sampled(prepared, labels, groups, progress)
    everyone = _ReferenceSample(groups.members, groups.starts, np.ones(count))
    found = _score_objects(
        prepared, labels, np.diff(groups.starts), np.arange(count), everyone, progress
    )
    within = found.within.sum()
    between = max(0, found.overall.sum() / count - within)
    return PairIndices(
        count,
        float(found.width.sum()) / count,
        ratio(found.nearest_outside.min(), found.farthest_within.max()),
        ratio(between / (k - 1), within / (count - k)),
    )


def object_silhouettes(
    prepared: PreparedData,
    labels: Ints,
    references: Groups,
    sizes: Ints,
    progress: Progress,
) -> Floats:
    """Computes each object's silhouette, where `references` stand for clusters of those `sizes`.

    It is 0 for an object alone in its cluster, and for all if there is only one cluster.
    """
    filled = np.flatnonzero(sizes)
    if len(filled) == 1:
        return np.zeros(len(labels))
    own, weights = np.cumsum(sizes > 0)[labels] - 1, np.ones(len(references.members))
    sample = _ReferenceSample(references.members, np.unique(references.starts), weights)
    parts = np.array_split(np.arange(len(labels)), -(-len(labels) // _SCORED_AT_ONCE))
    widths = [
        _score_objects(prepared, own, sizes[filled], scored, sample, report).width
        for scored, report in zip(parts, stages(progress, len(parts)), strict=True)
    ]
    return np.concatenate(widths)


def _sampled(
    prepared: PreparedData, labels: Ints, groups: Groups, progress: Progress
) -> PairIndices:
    """Estimates the silhouette from a sample, which grows for as long as the result is in doubt."""
    count = len(prepared)
    random = np.random.default_rng(0)
    drawn = random.choice(count, min(count, MOST_SCORED), replace=False)
    widths = np.empty(0)
    size = sample_size(count)
    chances = _reference_chances(prepared, groups, paused_at(progress, 0))
    while True:
        scored = np.sort(drawn[len(widths) : size])
        places, weights = draw(chances, random)
        references = _ReferenceSample(
            groups.members[places], places.searchsorted(groups.starts), weights
        )
        report = paused_at(progress, 1) if len(widths) else progress
        widths = np.append(
            widths,
            _score_objects(
                prepared, labels, np.diff(groups.starts), scored, references, report
            ).width,
        )
        mean = float(widths.mean())
        error = widths.std() * math.sqrt(1 / len(widths) - 1 / count)
        if is_sure(max(abs(mean), NEAR_ZERO), error):
            return PairIndices(len(widths), mean)
        if len(widths) == len(drawn):
            return PairIndices(len(widths))
        size *= 2


def _score_objects(
    prepared: PreparedData,
    labels: Ints,
    sizes: Ints,
    scored: Ints,
    references: _ReferenceSample,
    progress: Progress,
) -> _ObjectScores:
    blocks = pack(prepared.cells, scored)
    own = labels[scored]
    found = _ObjectScores(*np.zeros((len(_ObjectScores._fields), len(scored))))

    def work(start: int, stop: int) -> None:
        _compare(
            prepared.compiled, prepared.cells, references, sizes, blocks, own, start, stop, found
        )

    terms = len(scored) * len(references.members) * prepared.pair_cost
    in_parallel(work, len(blocks), terms, progress)
    return found


def _reference_chances(prepared: PreparedData, groups: Groups, progress: Progress) -> Floats:
    """Returns each of `groups.members`' chance to be in the reference sample: 1 if they are few."""
    count = len(prepared)
    sizes, firsts = np.diff(groups.starts), groups.starts[:-1]
    wanted = PAIRS / sample_size(count)
    if wanted >= count:
        return np.ones(count)
    costs = member_costs(
        prepared, groups, prepared.cells[groups.members[firsts]], progress=progress
    )
    shares = importance(costs ** (1 / prepared.metric.power))
    chances = np.maximum(wanted * shares, np.repeat(FEWEST_REFERENCES / sizes, sizes))
    chances[firsts] = 1  # the others were measured from it, and it may be the far one itself
    return chances


@kernel
def _compare(
    compiled: CompiledMetric,
    cells: Floats,
    references: _ReferenceSample,
    sizes: Ints,
    blocks: Floats,
    own: Ints,
    start: int,
    stop: int,
    found: _ObjectScores,
) -> None:
    """Scores the objects in blocks `start` to `stop` against the reference sample.

    Args:
        cells: n x p x fields, the objects in working units.
        sizes: k, the whole clusters' sizes.
        blocks: The objects to score, packed.
        own: Their labels.
        found: Zeros, which are written.
    """
    distances, sums, squares = aligned_empty(LANES), aligned_empty(LANES), aligned_empty(LANES)
    least, greatest, outside = aligned_empty(LANES), aligned_empty(LANES), np.empty(LANES)
    members, starts, weights = references
    for block in range(start, stop):
        base = block * LANES
        labels = own[base : base + LANES]
        width, inside = found.width[base:], found.mean_within[base:]
        farthest, nearest = found.farthest_within[base:], found.nearest_outside[base:]
        within, overall = found.within[base:], found.overall[base:]
        for lane in range(len(labels)):
            outside[lane] = nearest[lane] = FAR
        for cluster in range(len(starts) - 1):
            size = sizes[cluster]
            scale = size / weights[starts[cluster] : starts[cluster + 1]].sum()
            for lane in range(LANES):
                sums[lane], squares[lane], least[lane], greatest[lane] = 0.0, 0.0, FAR, 0.0
            for index in range(starts[cluster], starts[cluster + 1]):
                measure(compiled, cells, members[index], blocks, block, distances)
                take_roots(compiled, distances)
                weight = weights[index] * scale
                for lane in range(LANES):
                    sums[lane] += weight * distances[lane]
                    squares[lane] += square(distances[lane])
                    least[lane] = lesser(least[lane], distances[lane])
                    greatest[lane] = greater(greatest[lane], distances[lane])
            for lane in range(len(labels)):
                is_own = labels[lane] == cluster
                others = max(size - 1 if is_own else size, 1)
                overall[lane] += squares[lane]
                if is_own:
                    inside[lane], farthest[lane] = sums[lane] / others, greatest[lane]
                    within[lane] = squares[lane] / size
                else:
                    outside[lane] = min(outside[lane], sums[lane] / others)
                    nearest[lane] = min(nearest[lane], least[lane])
        for lane, label in enumerate(labels):
            larger = max(inside[lane], outside[lane])
            counted = larger > 0 and sizes[label] > 1
            width[lane] = (outside[lane] - inside[lane]) / larger if counted else 0.0
