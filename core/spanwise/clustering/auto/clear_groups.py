"""Looks for groups that are parted by clear gaps, in position, width or skew.

Ward's tree is cut into too many clusters, and neighbours that no gap parts are joined again.
"""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from spanwise._engine.algebra import group_means, main_axes, whitening
from spanwise._engine.arrays import Flags, Floats, Ints
from spanwise._engine.groups import first_appearances
from spanwise._engine.threads import Progress
from spanwise.clustering.auto.sample import SMALLEST_GROUP, USUAL_GROUP
from spanwise.clustering.auto.traits import Traits
from spanwise.clustering.auto.views import KINDS
from spanwise.clustering.hierarchical.tree import labels_after
from spanwise.clustering.points import Points

MOST_CLEAR_GROUPS = 100
"""It finds up to so many surely, and somewhat more if Ward's tree is clean."""

_CUTS = (2, 4, 8, 16, 40, MOST_CLEAR_GROUPS + 20)
_MOST_COLUMNS = 40
_LEAST_VARIANCE = 1e-8
_POOLED_MEMBERS = 4  # that steady a cluster's own variance
# The two parts of a flat density lie √3 of their deviations apart, and those of a peak less.
_FLAT = math.sqrt(3)
_BRIDGE = 0.5  # of the smaller cluster's size
_FOR_FEW = 2  # times the gap, for a cluster so small that it may be the end of a tail
_MARGIN, _CHANCE = 0.1, 2.5


class ClearGroups(NamedTuple):
    """A partition in which a gap parts each two clusters."""

    labels: Ints
    clarity: float
    """The separation of the closest two, over the least that counts as a gap."""
    points: Floats
    """The objects as they were seen."""
    cut: int
    """The number of clusters that it started from."""

    @property
    def k(self) -> int:
        """The number of clusters."""
        return int(self.labels.max()) + 1

    def joined(self, k: int) -> ClearGroups:
        """The same once the closest clusters have been joined, until there are `k`."""
        return (
            self._replace(labels=_join_down_to(self.points, self.labels, k)) if k < self.k else self
        )

    def again(self, rows: Ints, progress: Progress) -> Ints:
        """As many clusters, as the same steps find them among some `rows`."""
        points, k = self.points[rows], self.k
        cut = min(max(k, min(self.cut, len(rows) // 3)), len(rows))
        start = labels_after(Points(points, progress).ward(), len(rows) - cut)
        return _join_down_to(points, start, k)


def find_clear_groups(traits: Traits, progress: Progress) -> ClearGroups | None:
    """The finest partition whose clusters are all clearly parted, if there is one."""
    kinds = [kind for kind in KINDS if kind in traits.kinds]
    views = [_sharpened(traits.of_kind(kind)) for kind in kinds]
    if len(kinds) > 1:
        views.append(_sharpened(traits.columns))
    found = [groups for points in views for groups in _from_each_cut(points, progress)]
    if not found:
        return None
    # The spread within these groups shows which directions matter, and finer ones may appear.
    best = max(found, key=_rank)
    for points in [best.points] if best.points is views[-1] else [best.points, views[-1]]:
        found += _from_each_cut(_Clusters(points, best.labels).whitened, progress)
    return max(found, key=_rank)


def _rank(groups: ClearGroups) -> tuple[int, float]:
    return groups.k, groups.clarity


def _sharpened(columns: Floats) -> Floats:
    """Weighs each column by how far it is from normal, by its entropy (Vasicek 1976)."""
    count = len(columns)
    reach = max(1, round(math.sqrt(count) / 2))
    ordered = np.sort(columns, axis=0)
    spacings = ordered[reach:] - ordered[:-reach]
    deviations = columns.std(axis=0) + _LEAST_VARIANCE
    volumes = np.exp(np.log(spacings / deviations + _LEAST_VARIANCE).mean(axis=0))
    weights = np.square(volumes.max() / volumes).clip(max=10)
    points: Floats = (columns - columns.mean(axis=0)) * weights / deviations
    most = min(_MOST_COLUMNS, max(2, count // 4))
    return points if points.shape[1] <= most else points @ main_axes(points, most)


def _from_each_cut(points: Floats, progress: Progress) -> Iterator[ClearGroups]:
    count = len(points)
    merges = Points(points, progress).ward()
    for cut in sorted({min(cut, max(2, count // 3)) for cut in _CUTS}):
        labels = labels_after(merges, count - cut)
        while labels.any():
            progress(0)
            labels = _Clusters(points, labels).relabelled()
            if not labels.any():
                break
            clusters = _Clusters(points, labels)
            separations = clusters.separations()
            clarities = np.where(clusters.are_bridged(), 0, separations / clusters.least_gaps())
            if clarities.min() > 1:
                yield ClearGroups(labels, float(clarities.min()), points, cut)
                break
            labels = _join_mutual(labels, np.where(clarities > 1, np.inf, separations))


def _join_mutual(labels: Ints, separations: Floats, most: int | None = None) -> Ints:
    """Joins up to `most` pairs of clusters that are each other's closest, the closest first."""
    clusters, closest = np.arange(len(separations)), separations.argmin(axis=1)
    least = separations.min(axis=1)
    joining = np.flatnonzero(
        (closest[closest] == clusters) & (closest < clusters) & (least < np.inf)
    )
    joining = joining[np.argsort(least[joining], kind="stable")[:most]]
    clusters[joining] = closest[joining]
    return np.unique(clusters, return_inverse=True)[1][labels]


def _join_down_to(points: Floats, labels: Ints, k: int) -> Ints:
    while (spare := int(labels.max()) + 1 - k) > 0:
        labels = _join_mutual(labels, _Clusters(points, labels).separations(), -(-spare // 3))
    relabelled = _Clusters(points, labels).relabelled()
    return relabelled if relabelled.max() == labels.max() else labels


class _Clusters:
    """The clusters of `labels`, where the covariance within them is the identity."""

    def __init__(self, points: Floats, labels: Ints) -> None:
        self._labels, self._sizes = labels, np.bincount(labels)
        (count, width), means = points.shape, group_means(points, labels)
        residuals = points - means[labels]
        self._freedom = max(count - len(means), 1)
        within = residuals.T @ residuals / self._freedom
        shrinkage = width / (width + 4 * self._freedom)
        steady = shrinkage * np.diag(within) + _LEAST_VARIANCE * (1 + points.var(axis=0))
        to_white = whitening((1 - shrinkage) * within + np.diag(steady))
        self.whitened, self._means = points @ to_white, means @ to_white

    def relabelled(self) -> Ints:
        """Gives each object the nearest mean. Any that is nearest to none is dropped."""
        scores = self._means @ self.whitened.T - np.square(self._means).sum(axis=1)[:, None] / 2
        return first_appearances(scores.argmax(axis=0))[0]

    def separations(self) -> Floats:
        """k x k: the distance between two means, over the sum of the deviations along that line."""
        means, labels, sizes = self._means, self._labels, self._sizes
        width, squares, along = means.shape[1], self._squared_distances, self._offsets
        scatters = group_means(np.square(along), labels) * sizes[:, None] / squares
        deviations = np.sqrt((scatters + _POOLED_MEMBERS) / (sizes[:, None] - 1 + _POOLED_MEMBERS))
        # Means and covariances fit their own members better than they would fit new ones.
        fitted = squares * self._freedom / (self._freedom + width)
        unbiased = fitted - width * (1 / sizes[:, None] + 1 / sizes)
        found: Floats = unbiased / np.sqrt(squares) / (deviations + deviations.T)
        found = np.minimum(found, found.T)
        np.fill_diagonal(found, np.inf)
        return found

    def are_bridged(self) -> Flags:
        """k x k: whether the middle third between two means is as full as a long tail would be."""
        labels, sizes = self._labels, self._sizes
        is_between = self._offsets > self._squared_distances[labels] / 3
        counts = group_means(is_between.astype(float), labels) * sizes[:, None]
        bridged: Flags = counts + counts.T > _BRIDGE * np.minimum(sizes[:, None], sizes)
        np.fill_diagonal(bridged, False)
        return bridged

    @cached_property
    def _squared_distances(self) -> Floats:
        """k x k: between the means."""
        lengths = np.square(self._means).sum(axis=1)
        squares: Floats = lengths[:, None] + lengths - 2 * self._means @ self._means.T
        return np.maximum(squares, _LEAST_VARIANCE)

    @cached_property
    def _offsets(self) -> Floats:
        """n x k: how far each object lies from its mean towards each mean, times their distance."""
        labels = self._labels
        along: Floats = (self.whitened - self._means[labels]) @ self._means.T
        along -= along[np.arange(len(labels)), labels][:, None]
        return along

    def least_gaps(self) -> Floats:
        """k x k: the separation that counts as a gap. Small clusters part widely by chance."""
        sizes, inverse = self._sizes, 1 / self._sizes
        least: Floats = _FLAT + _MARGIN + _CHANCE * np.sqrt((inverse[:, None] + inverse) / 2)
        smaller = np.minimum(sizes[:, None], sizes)
        least[smaller < min(USUAL_GROUP, sizes.mean() / 2)] *= _FOR_FEW
        least[smaller < SMALLEST_GROUP] = np.finfo(float).max
        return least
