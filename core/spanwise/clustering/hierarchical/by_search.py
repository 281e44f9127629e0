"""Large trees from searches for nearest neighbours, which skip most pairs. Both are exact.

Single linkage is Borůvka's spanning tree. Under a Euclidean metric, Ward's linkage needs only each
cluster's mean and size, and merges all mutual nearest neighbours in rounds (Yu and others 2021).
"""

from typing import NamedTuple

import numpy as np

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.blocks import LANES
from spanwise._engine.compilation import kernel
from spanwise._engine.spatial.balls import Balls, choose_pivots, make_balls, some_of
from spanwise._engine.spatial.search import search, share_measured
from spanwise._engine.threads import Progress, paused_at, stage
from spanwise.clustering.hierarchical.early_merges import FEWEST_MERGED
from spanwise.clustering.hierarchical.linkage_matrix import join_components
from spanwise.metrics.locality import local_order
from spanwise.metrics.prepared import PreparedData

WORTH_SEARCHING = 8000
"""The fewest objects. Below that, measuring every pair is quick."""

# Of the pairs that one search measures. A tree takes a few searches, and each has both directions.
MOST_FOR_SINGLE, MOST_FOR_WARD = 0.3, 0.4
CANDIDATES = 8  # that each object keeps, so that few need to search again
_FINEST = 1e-9  # of a distance to the size of its coordinates, at which means keep seven digits
_FEWEST_CLUSTERS = 2000


def boruvka_tree(
    prepared: PreparedData, progress: Progress, most_measured: float | None = None
) -> tuple[Ints, Floats] | None:
    """Finds the minimum spanning tree: its edges' ends, 2 x (n - 1), and their D^order.

    The objects must be in a `local_order`. Returns None if a search would measure a greater share
    of the pairs than `most_measured`, which by default is where Prim's method is faster.
    """
    count, quietly = len(prepared), paused_at(progress, 0)
    everyone = np.arange(count)
    balls = make_balls(prepared, everyone, everyone, choose_pivots(prepared))
    if share_measured(prepared, balls, balls, 1, quietly) > (most_measured or MOST_FOR_SINGLE):
        return None
    # Each object's nearest outside its component, as of its last search.
    candidates, distances = search(prepared, balls, balls, CANDIDATES, stage(progress, 0, 0.8))
    components, edges = everyone, []
    while (sizes := np.bincount(components)).max() < count:
        report = paused_at(progress, 1 - 0.2 * np.count_nonzero(sizes) / count)
        balls = balls.regrouped(components)
        # The largest component would cost the most to search from, and the others will find it.
        is_searching = components != sizes.argmax()
        for step in (LANES, 1, None):  # a few go first, and their finds limit the rest
            ends, lengths = _first_outside(candidates, distances, components)
            shortest = np.full(count, np.inf)
            np.minimum.at(shortest, components, lengths)
            limits = shortest[components]
            unsure = np.flatnonzero(is_searching & np.isinf(lengths) & (distances[:, -1] < limits))
            if step is None or not len(unsure):
                break
            unsure = unsure[::step]
            sources = some_of(prepared, balls, unsure)
            found = search(prepared, sources, balls, CANDIDATES, report, limits[unsure])
            candidates[unsure], distances[unsure] = found
        starts = np.flatnonzero(is_searching & (lengths == limits))
        starts = starts[np.unique(components[starts], return_index=True)[1]]
        starts = starts[np.argsort(lengths[starts], kind="stable")]
        is_new, joined = join_components(components[starts], components[ends[starts]], count)
        starts, components = starts[is_new], joined[components]
        edges.append((np.stack([starts, ends[starts]]), lengths[starts]))
    pairs, heights = zip(*edges, strict=True)
    return np.concatenate(pairs, axis=1), np.concatenate(heights) ** prepared.metric.power


@kernel
def _first_outside(candidates: Ints, distances: Floats, components: Ints) -> tuple[Ints, Floats]:
    """Returns each object's nearest candidate in another component, and its distance, or infinity.

    `candidates` and `distances` are as in `Found`, and `components` has each object's.
    """
    count = len(components)
    ends, lengths = np.empty(count, np.int64), np.empty(count)
    for row in range(count):
        ends[row], lengths[row] = row, np.inf
        for place, candidate in enumerate(candidates[row]):
            if candidate < count and components[candidate] != components[row]:
                ends[row], lengths[row] = candidate, distances[row, place]
                break
    return ends, lengths


class WardClusters(NamedTuple):
    """The clusters that some rounds of Ward's linkage have left, and the merges that made them."""

    means: Floats
    """m x p x 2, in working units."""
    sizes: Floats
    members: Ints
    """One object of each."""
    pairs: list[Ints]
    """For each round, a member of each side of each merge."""
    heights: list[Floats]
    """And its squared height."""


def ward_rounds(prepared: PreparedData, sizes: Floats, progress: Progress) -> WardClusters | None:
    """Merges mutual nearest neighbours, for as long as that is quicker than measuring all pairs.

    No merge brings a cluster nearer, so a nearest neighbour holds until it is merged itself.
    The objects must be in a `local_order`, and each counts as so many copies as `sizes` says.
    Returns None if no round is worthwhile.
    """
    count = len(prepared)
    means, sizes, members = prepared.cells, sizes.copy(), np.arange(count)
    nearest, distances = np.full(count, -1), np.zeros(count)  # -1 where it is not known
    pairs: list[Ints] = []
    heights: list[Floats] = []
    pivots, is_worthwhile = choose_pivots(prepared), True
    while is_worthwhile and len(means) >= _FEWEST_CLUSTERS:
        report = paused_at(progress, 1 - (len(means) / count) ** 2)
        clusters, everyone = prepared.with_cells(means), np.arange(len(means))
        balls = make_balls(clusters, everyone, everyone, pivots, sizes)
        if not pairs and share_measured(clusters, balls, balls, 1, report) > MOST_FOR_WARD:
            return None
        unsure = np.flatnonzero(nearest < 0)
        found = search(clusters, _sources(clusters, balls, unsure), balls, 1, report)
        nearest[unsure], distances[unsure] = found.indices[:, 0], found.distances[:, 0]

        first = np.flatnonzero((nearest[nearest] == everyone) & (everyone < nearest))
        second = nearest[first]
        is_worthwhile = len(first) >= FEWEST_MERGED * len(means)
        if not pairs and (not is_worthwhile or _would_lose_digits(prepared, distances)):
            return None
        pairs.append(members[np.stack([first, second])])
        heights.append(distances[first] ** 2)
        sizes[first] += sizes[second]
        shares = (sizes[second] / sizes[first])[:, None, None]
        merged = means[first] + (means[second] - means[first]) * shares
        nearest[np.isin(nearest, np.concatenate([first, second]))] = -1

        kept = np.delete(everyone, second)
        del balls  # to make room
        means = means[kept]
        means[np.searchsorted(kept, first)] = merged
        order = local_order(prepared.with_cells(means), report)
        means, kept = means[order], kept[order]
        new_places = np.full(len(everyone) + 1, -1)
        new_places[kept] = np.arange(len(kept))
        sizes, members, distances = sizes[kept], members[kept], distances[kept]
        nearest = new_places[nearest[kept]]
    return WardClusters(means, sizes, members, pairs, heights)


def _would_lose_digits(prepared: PreparedData, distances: Floats) -> bool:
    """Whether over a hundredth of the nearest `distances` are tiny beside the coordinates.

    A mean is rounded at the size of those. The chains need no means.
    """
    squares = np.einsum(
        "ijk,ijk,j->i", prepared.cells, prepared.cells, prepared.compiled.weights[0]
    )
    return bool((distances < _FINEST * np.sqrt(squares)).mean() > 0.01)


def _sources(prepared: PreparedData, balls: Balls, places: Ints) -> Balls:
    return balls if len(places) == len(balls.objects) else some_of(prepared, balls, places)
