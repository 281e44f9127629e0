"""A large tree's first merges, which each object's nearest neighbours are enough to prove.

A cluster's *candidates* are the clusters that hold a neighbour of one of its members. Any other is
at least as far as its `reach`, which follows from how far each member's last neighbour is. So a
candidate within that reach is surely the nearest cluster, and mutual nearest clusters may merge.
Far fewer clusters are then left for the chains, whose work grows with the square of their number.
If they are still too many, the same is done with each cluster's nearest clusters.
"""

from typing import NamedTuple

import numpy as np

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.blocks import (
    FAR,
    LANES,
    SAFE,
    CompiledMetric,
    aligned_empty,
    empty_blocks,
    load_block,
)
from spanwise._engine.compilation import kernel
from spanwise._engine.groups import Groups, group
from spanwise._engine.spatial.heaps import BYTES_PER_NEIGHBOR
from spanwise._engine.spatial.search import search_among, ward_factor
from spanwise._engine.threads import Progress, in_parallel, paused_at
from spanwise.clustering.hierarchical.builder import repeats
from spanwise.clustering.hierarchical.linkage_state import (
    NONE,
    Clusters,
    Linkage,
    accumulate,
    lance_williams,
    link_to_block,
    merged_spread,
    single_objects,
    ward_criterion,
)
from spanwise.clustering.hierarchical.near_clusters import nearest_clusters
from spanwise.metrics.members import GATHERING
from spanwise.metrics.prepared import PreparedData

_FEWEST_NEIGHBORS, _NEIGHBORS, _MOST_NEIGHBORS = 8, 32, 128
_OBJECTS_PER_NEIGHBOR = 1500
_OBJECTS_PER_TERM, _MOST_TERMS = 200, 100
_MOST_REPEATS = 2.2  # by the chains. Finding the nearest clusters measures most pairs once more
FEWEST_MERGED = 0.01
"""Of the clusters in a round, for rounds to go on. On a slope, one pair is mutual at a time."""

_STUCK = -2  # its nearest lies beyond its reach, and no merge brings one nearer


class _Proofs(NamedTuple):
    """What is known of each cluster. Distances are as the rows hold them."""

    reach: Floats
    nearest: Ints
    """Its nearest cluster, `NONE` if that is to be looked for, or `_STUCK`."""
    distance: Floats
    """Its linkage to that."""


class _Neighbors(NamedTuple):
    """The nearest clusters of those that the rounds began with."""

    members: Ints
    """A row for each of those: one member of each of its nearest."""
    rows: Ints
    """n: each object's row."""


def useful_neighbors(count: int, pair_cost: float, memory: int) -> int:
    """How many neighbours each of `count` objects gets in `memory` bytes, or 0 if none would pay.

    Finding them may measure each pair once more, at `pair_cost`.
    """
    wanted = min(max(_NEIGHBORS, count // _OBJECTS_PER_NEIGHBOR), _MOST_NEIGHBORS)
    neighbors = min(wanted, memory // (count * BYTES_PER_NEIGHBOR))
    pays = pair_cost <= min(count / _OBJECTS_PER_TERM, _MOST_TERMS)
    return neighbors if pays and neighbors >= _FEWEST_NEIGHBORS else 0


def further_neighbors(clusters: float, memory: int) -> int:
    """How many neighbours each of so many `clusters` gets, or 0 if the chains would do as well."""
    neighbors = int(min(_MOST_NEIGHBORS, clusters - 1, memory // (clusters * BYTES_PER_NEIGHBOR)))
    pays = repeats(clusters, memory) > _MOST_REPEATS
    return neighbors if pays and neighbors >= _FEWEST_NEIGHBORS else 0


def merge_early(
    prepared: PreparedData, linkage: Linkage, sizes: Floats, neighbor_count: int, progress: Progress
) -> tuple[Clusters, Ints, Floats]:
    """Returns the clusters that are left, and the merges that made them, as `agglomerate` does.

    The objects must be in a `local_order`, and each counts as so many copies as `sizes` says.
    """
    everyone = np.arange(len(prepared))
    neighbors, distances = search_among(prepared, everyone, neighbor_count, progress)
    power = {Linkage.COMPLETE: prepared.metric.power, Linkage.WARD: 2}.get(linkage, 1)
    reach = distances[:, -1] ** power * SAFE
    proofs = _Proofs(reach, neighbors[:, 0].copy(), distances[:, 0] ** power)
    if linkage == Linkage.WARD:  # only between two lone objects is it their distance
        reach *= ward_factor(sizes, 1)  # type: ignore[arg-type]
        proofs.nearest[sizes * sizes[proofs.nearest] > 1] = NONE
    del distances  # to make room
    clusters, quietly = single_objects(sizes.copy()), paused_at(progress, 1)
    return _merge_proven(
        prepared, linkage, clusters, _Neighbors(neighbors, everyone), proofs, quietly
    )


def merge_further(
    prepared: PreparedData,
    linkage: Linkage,
    clusters: Clusters,
    neighbor_count: int,
    progress: Progress,
) -> tuple[Clusters, Ints, Floats]:
    """Does as `merge_early`, from the `clusters` that it left, which are changed."""
    nearest, distances = nearest_clusters(prepared, linkage, clusters, neighbor_count, progress)
    proofs = _Proofs(distances[:, -1] * SAFE, nearest[:, 0].copy(), distances[:, 0].copy())
    del distances
    neighbors = _Neighbors(clusters.representatives()[nearest], clusters.owner.copy())
    return _merge_proven(prepared, linkage, clusters, neighbors, proofs, paused_at(progress, 1))


def _merge_proven(
    prepared: PreparedData,
    linkage: Linkage,
    clusters: Clusters,
    neighbors: _Neighbors,
    proofs: _Proofs,
    progress: Progress,
) -> tuple[Clusters, Ints, Floats]:
    """Merges mutual nearest `clusters` in rounds, for as long as enough of them are proven."""
    count, members = len(clusters.size), clusters.representatives()
    everyone = np.arange(count)
    pairs, heights, left = [], [], count
    while True:
        groups = group(clusters.owner, count)
        _look_for_nearest(prepared, linkage, clusters, groups, neighbors, proofs, progress)
        nearest = proofs.nearest
        kept = np.flatnonzero((everyone < nearest) & (nearest[nearest] == everyone))
        pairs.append(members[np.stack([kept, nearest[kept]])])
        _merge_pairs(linkage.value, clusters, groups, proofs, kept)
        heights.append(clusters.height[kept])
        left -= len(kept)
        if len(kept) <= FEWEST_MERGED * left:
            return clusters.living(), np.concatenate(pairs, axis=1), np.concatenate(heights)


def _look_for_nearest(
    prepared: PreparedData,
    linkage: Linkage,
    clusters: Clusters,
    groups: Groups,
    neighbors: _Neighbors,
    proofs: _Proofs,
    progress: Progress,
) -> None:
    compiled, cells = prepared.compiled, prepared.cells
    unsure = np.flatnonzero(proofs.nearest == NONE)

    def work(start: int, stop: int) -> None:
        chosen = unsure[start:stop]
        _prove(compiled, cells, linkage.value, clusters, groups, neighbors, chosen, proofs)

    pairs = len(unsure) * LANES * (len(cells) / len(clusters.size)) ** 2
    in_parallel(work, len(unsure), pairs * GATHERING * prepared.pair_cost, progress)


@kernel
def _prove(
    compiled: CompiledMetric,
    cells: Floats,
    linkage: int,
    clusters: Clusters,
    groups: Groups,
    neighbors: _Neighbors,
    unsure: Ints,
    proofs: _Proofs,
) -> None:
    """Measures the candidates of each of the clusters `unsure`, and writes its `proofs`.

    Args:
        cells: n x p x fields, the objects in working units.
        groups: The members of `clusters`.
    """
    owner, weight, size, spread, _ = clusters
    members, starts = groups
    block, scratch = empty_blocks(cells, 1), aligned_empty(2 * LANES).reshape(2, LANES)
    objects = np.empty(len(cells), np.int64)  # the candidates' members
    listed_for = np.full(len(cells), NONE)
    for cluster in unsure:
        own = members[starts[cluster] : starts[cluster + 1]]
        listed_for[cluster], count = cluster, 0
        for member in own:
            for neighbor in neighbors.members[neighbors.rows[member]]:
                other = owner[neighbor]
                if listed_for[other] != cluster:
                    listed_for[other] = cluster
                    for place in range(starts[other], starts[other + 1]):
                        objects[count] = members[place]
                        count += 1
        nearest, least, total = _STUCK, FAR, 0.0
        for at in range(count):
            if at % LANES == 0:
                load_block(cells, objects[at : min(at + LANES, count)], block, 0)
                link_to_block(compiled, linkage, cells, own, weight, block, 0, scratch)
            total = accumulate(linkage, total, scratch[0, at % LANES], weight[objects[at]])
            other = owner[objects[at]]
            if at + 1 == count or owner[objects[at + 1]] != other:
                if linkage == Linkage.WARD:
                    total = ward_criterion(
                        total, spread[cluster] + spread[other], size[cluster], size[other]
                    )
                if total < least or (total == least and other < nearest):
                    nearest, least = other, total
                total = 0.0
        proofs.nearest[cluster] = nearest if least <= proofs.reach[cluster] else _STUCK
        proofs.distance[cluster] = least


@kernel
def _merge_pairs(
    linkage: int, clusters: Clusters, groups: Groups, proofs: _Proofs, chosen: Ints
) -> None:
    """Has each of the clusters `chosen` absorb its nearest, in `clusters` and in `proofs`."""
    owner, weight, size, spread, height = clusters
    reach, nearest, distance = proofs
    has_changed = np.zeros(len(size), np.bool_)
    for kept in chosen:
        absorbed, apart = nearest[kept], distance[kept]
        total = size[kept] + size[absorbed]
        share = 0.5 if linkage == Linkage.WEIGHTED else size[absorbed] / total
        for part, factor in ((kept, 1 - share), (absorbed, share)):
            for member in groups.members[groups.starts[part] : groups.starts[part + 1]]:
                owner[member] = kept
                weight[member] *= factor
        blend = lance_williams(linkage, reach[kept], reach[absorbed], share)
        # Ward's update grows with the third cluster's size, as `apart` is within both reaches.
        if linkage == Linkage.WARD:
            blend = (total * blend + reach[kept] + reach[absorbed] - apart) / (total + 1)
        reach[kept] = blend
        spread[kept] = merged_spread(size, spread, kept, absorbed, apart)
        height[kept] = max(apart, height[kept], height[absorbed])
        size[kept], size[absorbed] = total, 0.0
        has_changed[kept] = has_changed[absorbed] = True
    for cluster in range(len(size)):
        if nearest[cluster] >= 0 and has_changed[nearest[cluster]]:
            nearest[cluster] = NONE if size[cluster] else _STUCK
