"""The figures that explain a partition."""

from typing import Annotated, NamedTuple

import numpy as np

from spanwise._engine.arrays import Flags, Floats, Ints
from spanwise._engine.groups import Groups, group
from spanwise._engine.threads import Progress, paused_at
from spanwise.clustering.auto.views import POSITION, SKEW, WIDTH
from spanwise.clustering.explaining.contrasts import find_contrasts
from spanwise.clustering.explaining.reach import (
    Reach,
    most_sampled,
    sample_members,
    starts_among,
    thinned,
)
from spanwise.clustering.explaining.sentences import describe
from spanwise.costs import Cost, pairs_cost
from spanwise.data.intervals import Intervals
from spanwise.declaration import BYTES_PER_NUMBER
from spanwise.metrics.metric import Metric
from spanwise.metrics.prepared import PreparedData
from spanwise.metrics.wild_cells import wild_members
from spanwise.quality.pairs import object_silhouettes
from spanwise.quality.sampling import EXACT_UP_TO, PAIRS
from spanwise.reply_fields import Fields

_TYPICAL = 3
_FEWEST_REFERENCES, _REFERENCES_FOR_FEW_CLUSTERS = 16, 192
_SECONDS_TO_START, _SECONDS_PER_OBJECT, _SECONDS_PER_SAMPLED_CELL = 0.5e-3, 60e-9, 60e-9
_SECONDS_PER_SENTENCE, _BYTES_PER_SENTENCE = 60e-6, 200


class Explanation(NamedTuple):
    """What sets the clusters apart, and which objects are odd for theirs.

    Attributes:
        distances: Each object's, to the prototype of its cluster.
        silhouettes: Each object's, from -1 to 1. Under 0 it is nearer to another cluster.
        outliers: The objects that lie far out, as their own cluster's spread goes.
        separation: For each feature, from 0 to 1: the greatest of the next three.
        position_separation: The share of the variance of its μ that lies between the clusters.
        width_separation: That of its σ.
        skew_separation: That of where μ lies within the interval. It is 0 without moments.
        ranking: The features, from the one that separates best.
        typical: For each cluster, up to three members: those nearest to its prototype.
        sentences: For each cluster, what sets it apart.

    Examples:
        >>> lower = np.array([[0, 5], [1, 6], [2, 4], [20, 6], [21, 4], [22, 5]])
        >>> data = sw.Intervals(lower, lower + 1, features=["age", "height"])
        >>> found = sw.kmeans(data, 2).explanation
        >>> found.separation.round(2).tolist(), found.sentences[0]
        ([0.99, 0.0], 'Lower than most in age.')
    """

    distances: Floats
    silhouettes: Floats
    outliers: Ints
    separation: Floats
    position_separation: Floats
    width_separation: Floats
    skew_separation: Floats
    ranking: Ints
    typical: list[list[int]]
    sentences: list[str]

    def object_columns(self) -> dict[str, np.ndarray]:
        """Its columns in a table of the objects."""
        is_odd = np.isin(np.arange(len(self.distances)), self.outliers)
        return {"distance": self.distances, "silhouette": self.silhouettes, "outlier": is_odd}


class ExplanationFields(Fields):
    """What sets the clusters apart, and which objects are odd for theirs."""

    distances: Annotated[list[float], "Each object's, to the prototype of its cluster."]
    silhouettes: Annotated[list[float], "Each object's. Under 0 it is nearer to another cluster."]
    outliers: Annotated[list[int], "The objects that lie far out, as their cluster's spread goes."]
    separation: Annotated[list[float], "Each feature's, 0 to 1: the greatest of the next three."]
    position_separation: Annotated[list[float], "The share of μ's variance between the clusters."]
    width_separation: Annotated[list[float], "That of σ's."]
    skew_separation: Annotated[list[float], "That of where μ lies in the interval, with moments."]
    ranking: Annotated[list[int], "The features, from the one that separates best."]
    typical: Annotated[list[list[int]], "For each cluster, the members nearest to its prototype."]
    sentences: Annotated[list[str], "For each cluster, what sets it apart."]


EXPLAINED_COLUMNS = {"distances": "distance", "silhouettes": "silhouette", "outliers": "outlier"}


def explain(
    prepared: PreparedData, labels: Ints, distances: Floats, reach: Reach, progress: Progress
) -> Explanation:
    """Explains the clusters of `labels`, whose members lie at `distances` from their prototypes."""
    data, k = prepared.data, len(reach.usual)
    groups = group(labels, k)
    sizes, sample = np.diff(groups.starts), sample_members(groups)
    ranked = _by_distance(sample.members, labels, distances, k)
    is_odd, wild = distances > reach.odd[labels], wild_members(data, labels)
    is_wild = _are_detached(labels, distances, reach)
    is_wild[wild] |= is_odd[wild]
    tame = _without(ranked, is_wild[ranked.members])
    # Evenly from the nearest to the farthest, so that a few stand well for all.
    references = thinned(tame, _references_each(len(labels), k))
    silhouettes = object_silhouettes(prepared, labels, references, sizes, progress)

    ordinary = sizes - np.bincount(labels[is_odd], minlength=k)
    contrasts = find_contrasts(data, _without(ranked, is_odd[ranked.members]), ordinary)
    separation, by_trait = contrasts.separation.max(axis=1), contrasts.separation.T.copy()
    return Explanation(
        distances,
        silhouettes,
        np.flatnonzero(is_odd),
        separation,
        by_trait[POSITION],
        by_trait[WIDTH],
        by_trait[SKEW],
        np.argsort(-separation, kind="stable"),
        _typical(ranked, labels, distances),
        describe(contrasts, sizes, data.features, paused_at(progress, 1)),
    )


def _are_detached(labels: Ints, distances: Floats, reach: Reach) -> Flags:
    """The objects far beyond reach, unless most objects are, or all of their cluster."""
    is_far = distances > reach.detached[labels]
    has_others = np.bincount(labels[~is_far], minlength=len(reach.usual)) > 0
    found: Flags = is_far & has_others[labels] & (is_far.mean() < 0.5)
    return found


def _without(groups: Groups, is_left_out: Flags) -> Groups:
    """`groups` without some of their members."""
    return Groups(groups.members[~is_left_out], starts_among(~is_left_out, groups.starts))


def _references_each(count: int, k: int) -> int:
    """With how many of each cluster's members each of `count` objects is compared."""
    if count <= EXACT_UP_TO:
        return count
    return max(_FEWEST_REFERENCES, max(PAIRS // count, _REFERENCES_FOR_FEW_CLUSTERS) // k)


def _by_distance(objects: Ints, labels: Ints, distances: Floats, k: int) -> Groups:
    """`objects` by cluster, and within each from the nearest."""
    nearest_first = objects[np.argsort(distances[objects], kind="stable")]
    places, starts = group(labels[nearest_first], k)
    return Groups(nearest_first[places], starts)


def _typical(ranked: Groups, labels: Ints, distances: Floats) -> list[list[int]]:
    """The `ranked` sample shows how near they are, which spares sorting all objects."""
    last = np.minimum(ranked.starts[:-1] + _TYPICAL, ranked.starts[1:]) - 1
    near = np.flatnonzero(distances <= distances[ranked.members[last]][labels])
    members, starts = _by_distance(near, labels, distances, len(last))
    return [part[:_TYPICAL].tolist() for part in np.split(members, starts[1:-1])]


def explaining_cost(data: Intervals, metric: Metric, k: int) -> Cost:
    """Estimates the cost of explaining `k` clusters of `data`."""
    count, features = len(data), data.n_features
    sampled, references = most_sampled(count, k), min(count, k * _references_each(count, k))
    seconds = _SECONDS_TO_START + count * _SECONDS_PER_OBJECT + k * _SECONDS_PER_SENTENCE
    seconds += (sampled + k) * features * _SECONDS_PER_SAMPLED_CELL
    cost = Cost(seconds, 40 * count + 100 * (sampled + k) * features)
    return cost.then(pairs_cost(data, metric, count * (references + 20), more_terms=10))


def explanation_bytes(data: Intervals, k: int) -> int:
    """About how long the explanation of `k` clusters of `data` is as JSON."""
    return (2 * len(data) + 5 * data.n_features) * BYTES_PER_NUMBER + k * _BYTES_PER_SENTENCE
