"""A division of the objects into clusters, and what there is to say about it."""

from collections.abc import Callable, Sequence
from copy import copy
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.compilation import kernel
from spanwise._engine.groups import Groups, group
from spanwise._engine.intrinsics import flat_view
from spanwise._engine.threads import Progress, no_progress, paused_at, stage
from spanwise.clustering.explaining.explanation import Explanation, explain
from spanwise.clustering.explaining.reach import (
    Reach,
    end_of_tail,
    measure_reach,
    sample_members,
    starts_among,
)
from spanwise.clustering.model import Model
from spanwise.clustering.presenting import Reportable, object_frame, summary
from spanwise.clustering.prototypes import (
    Prototypes,
    best_prototypes,
    in_data_units,
    rounding_remainders,
)
from spanwise.data.intervals import Intervals
from spanwise.declaration import Method, picture
from spanwise.metrics.members import member_costs
from spanwise.metrics.metric import Metric
from spanwise.metrics.prepared import PreparedData
from spanwise.metrics.saturation import metric_warnings
from spanwise.metrics.wild_cells import lone_wild_warnings, wild_members
from spanwise.quality import Quality
from spanwise.quality.by_prototypes import prototype_indices
from spanwise.quality.classes import class_indices, encode
from spanwise.quality.pairs import pair_indices

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


class Cluster(NamedTuple):
    """One cluster, in the data's units.

    Attributes:
        size: The number of its members.
        prototype: p x 2: the intervals that stand for it. Where the metric read `mean` and `std`,
            and it is no medoid, they are its members' mean bounds, widened to hold its `mean`.
        hull: p x 2: the least intervals that hold every member.
        mean: The prototype's, if the metric read the data's.
        std: Likewise.

    Examples:
        >>> data = sw.Intervals([[0], [1], [8]], [[2], [2], [9]])
        >>> first = sw.kmeans(data, 2, "l2").clusters[0]
        >>> first.size, first.prototype.tolist(), first.hull.tolist()
        (2, [[0.5, 2.0]], [[0.0, 2.0]])
    """

    size: int
    prototype: Floats
    hull: Floats
    mean: Floats | None = None
    std: Floats | None = None


class Partition(Reportable):
    """A division of objects into clusters. All but its labels is computed on first use.

    A clustering gives one, and `from_labels` makes one.

    Attributes:
        labels: Each object's cluster, from 0 in order of first appearance.
        metric: The metric used, with its defaults filled in.

    Examples:
        >>> data = sw.Intervals([[0], [1], [8]], [[2], [2], [9]])
        >>> sw.Partition.from_labels(data, ["cold", "cold", "warm"])
        <Partition: 3 objects, 2 clusters of 2 / 1, metric mu_sigma>
    """

    def __init__(
        self,
        prepared: PreparedData,
        labels: Ints,
        cophenetic: Callable[[Progress], float | None] | None = None,
    ) -> None:
        self._prepared, self._cophenetic = prepared, cophenetic
        self._best: Prototypes | None = None
        self._quality: Quality | None = None
        self._model: Model | None = None
        self._explanation: Explanation | None = None
        self._factors: Floats | None = None
        self._shows_explanation = False
        self.metric = prepared.metric
        self.labels = labels

    @classmethod
    def from_labels(
        cls, data: Intervals, labels: ArrayLike, metric: Metric | str | None = None
    ) -> Self:
        """The partition of `data` by any `labels`, with `metric` for its prototypes and indices."""
        return cls(PreparedData(data, metric), encode(labels, "labels", len(data)))

    def __repr__(self) -> str:
        return summary(self, len(self.labels), self.metric, self.labels)

    def to_frame(self) -> "pd.DataFrame":
        """A pandas frame with each object's `label`, any memberships, and keys, under its id.

        With `explain` it also has the columns `distance`, `silhouette` and `outlier`.
        """
        explained = self.explanation.object_columns() if self._shows_explanation else {}
        memberships = getattr(self, "memberships", None)
        return object_frame(self._prepared.data, {"label": self.labels, **explained}, memberships)

    def plot(self, kind: str | None = None, features: Sequence[str] = ()) -> "Figure":
        """Draws the clusters.

        Args:
            kind: `boxes` (default), `profiles`, `silhouette` or `heatmap`.
            features: For `boxes`, the two to draw. Default: two principal components.

        Returns:
            A Matplotlib figure.
        """
        data = self._prepared.data
        return picture(data, kind, labels=self.labels, metric=self.metric, features=features)

    @property
    def warnings(self) -> list[str]:
        """Reasons to doubt the result, each a sentence."""
        data = self._prepared.data
        return metric_warnings(data, self.metric) + lone_wild_warnings(
            data, self.metric, self.labels
        )

    @cached_property
    def clusters(self) -> list[Cluster]:
        """Each cluster's size, prototype and hull, in the order of the labels."""
        prototypes = self._prototype_intervals
        sizes = np.bincount(self.labels, minlength=len(prototypes))
        hulls = np.empty_like(prototypes.bounds)
        _find_hulls(self._prepared.data.bounds, self.labels, len(sizes), hulls)
        hulls[sizes == 0] = prototypes.bounds[sizes == 0]
        bounds = prototypes.bounds.copy()
        if self._prepared.on_moments:
            bounds = bounds.clip(hulls[..., :1], hulls[..., 1:])
        moments = [part.copy() for part in (prototypes.mean, prototypes.std) if part is not None]
        return list(map(Cluster, sizes.tolist(), bounds, hulls, *moments, strict=True))

    @property
    def quality(self) -> Quality:
        """The indices that say how good it is."""
        return self.score(no_progress)

    @property
    def model(self) -> Model:
        """What `assign` needs to label new objects in the same way."""
        return self.make_model(no_progress)

    @property
    def explanation(self) -> Explanation:
        """What sets the clusters apart, and which objects are odd for theirs."""
        return self.explain(no_progress)

    def explain(self, progress: Progress) -> Explanation:
        """Computes `explanation`, and tells `progress` the share done."""
        if self._explanation is None:
            k = len(self._prototypes(paused_at(progress, 0)).cells)
            groups, distances = group(self.labels, k), np.empty(len(self.labels))
            distances[groups.members] = self._distances(groups)
            self._explanation = explain(
                self._prepared, self.labels, distances, self._reach, progress
            )
        return self._explanation

    def make_model(self, progress: Progress) -> Model:
        """Computes `model`, and tells `progress` the share done."""
        if self._model is None:
            prepared, prototypes = self._prepared, self._prototypes(paused_at(progress, 0))
            scaling, ranges, origin, plane = prepared.calibration
            exact: dict[str, Any] = {} if plane is None else {"origin": origin, "plane": plane}
            if prototypes.medoids is None:
                remainders = rounding_remainders(prepared, prototypes, self._prototype_intervals)
                exact = {
                    "origin": prepared.normalisation.origin[:, 0].copy(),
                    "remainders": remainders,
                }
            learned: dict[str, Any] = {"reach": self._reach.farthest} | self._learned(progress)
            self._model = Model(
                self.metric, self._prototype_intervals, scaling, ranges, **exact, **learned
            )
        return self._model

    def score(self, progress: Progress, exact: bool = False) -> Quality:
        """Computes `quality`, and tells `progress` the share done.

        With `exact`, all pairs are measured however many there are.
        """
        if (self._quality is None or exact) and (tame := self._without_wild()) is not None:
            classes = self._prepared.data.classes
            known = {} if classes is None else class_indices(self.labels, classes)
            self._quality = tame.score(progress, exact)._replace(**known)  # type: ignore[arg-type]
        elif self._quality is None or exact:
            prepared, groups, classes = self._prepared, self._groups, self._prepared.data.classes
            best = self._find_best(stage(progress, 0, 0.4))
            are_medoids = best.medoids is not None
            pairs = pair_indices(
                prepared, self._filled_labels, groups, stage(progress, 0.4, 0.7), exact
            )
            overlap, variance = prototype_indices(
                prepared, groups, best.cells, are_medoids, stage(progress, 0.7, 0.8), exact
            )
            if are_medoids and pairs.calinski_harabasz is not None:
                variance = pairs.calinski_harabasz
            known = {} if classes is None else class_indices(self.labels, classes)
            self._quality = Quality(
                pairs.silhouette,
                pairs.sample_size,
                davies_bouldin=overlap,
                calinski_harabasz=variance,
                dunn=pairs.dunn,
                **known,
                cophenetic=self._cophenetic(stage(progress, 0.8, 1)) if self._cophenetic else None,
            )
        return self._quality

    def _without_wild(self) -> Partition | None:
        """The same without the wild objects that had no say, and would swamp its indices."""
        if self._shaping_labels is self.labels:
            return None
        aside = np.flatnonzero(self._shaping_labels < 0)
        places, starts = group(self.labels[aside], len(self._reach.usual))
        aside = aside[places]
        is_wild = self._distances(Groups(aside, starts)) > self._reach.detached[self.labels[aside]]
        is_wild |= np.isin(aside, wild_members(self._prepared.data, self.labels))
        if not len(wild := aside[is_wild]):
            return None
        rest = np.delete(np.arange(len(self.labels)), wild)
        prepared = self._prepared.with_cells(self._prepared.cells[rest])
        prepared.data = copy(prepared.data)
        prepared.data.classes = None
        return Partition(prepared, self.labels[rest])

    def _prototypes(self, progress: Progress = no_progress) -> Prototypes:
        return self._find_best(progress)

    def _learned(self, progress: Progress) -> dict[str, Any]:
        """What else belongs in its `model`."""
        return {}

    def _own_call(self) -> Method[Any, Any]:
        from spanwise.clustering.clustering_method import GivenPartition, PartitionOptions

        return self._call or GivenPartition(self._prepared.data, PartitionOptions(), self.metric)

    def _find_best(self, progress: Progress) -> Prototypes:
        if self._best is None:
            self._best = best_prototypes(self._prepared, self._groups, progress)
        return self._best

    @cached_property
    def _filled_labels(self) -> Ints:
        """The labels as they would be without any empty cluster before the last."""
        is_filled = np.bincount(self.labels) > 0
        return self.labels if is_filled.all() else np.cumsum(is_filled)[self.labels] - 1

    @cached_property
    def _groups(self) -> Groups:
        return group(self._filled_labels, int(self._filled_labels.max()) + 1)

    def _distances(self, groups: Groups) -> Floats:
        """From each of `groups.members` to its cluster's prototype, as `assign` measures them."""
        prepared, cells, rows = self._prepared, self._prototypes().cells, None
        if self._factors is not None:
            prepared, rows = prepared.weighted(self._factors), np.arange(len(cells))
        return prepared.in_callers_units(member_costs(prepared, groups, cells, rows))

    @cached_property
    def _reach(self) -> Reach:
        k, groups = len(self._prototypes().cells), self._groups
        sample = sample_members(groups if len(groups.starts) > k else group(self.labels, k))
        distances = self._distances(sample)
        counts = distances <= end_of_tail(distances, self._shaping_labels[sample.members] >= 0)
        return measure_reach(distances[counts], starts_among(counts, sample.starts))

    @cached_property
    def _shaping_labels(self) -> Ints:
        """The labels, with -1 for any object that has no say in its prototype."""
        return self.labels

    @cached_property
    def _prototype_intervals(self) -> Intervals:
        return in_data_units(self._prepared, self._prototypes(), self._shaping_labels)


def evaluate(
    data: Intervals, labels: ArrayLike, metric: Metric | str | None = None, *, exact: bool = False
) -> Quality:
    """Computes the quality indices of any partition.

    Args:
        data: The objects.
        labels: Each object's cluster, by any names.
        metric: A `Metric` or its name. Default: `mu_sigma`, scaled by each feature's range.
        exact: Measure all pairs, where otherwise more than 2,000 objects are sampled.

    Returns:
        The indices.

    Examples:
        >>> data = sw.Intervals([[0], [1], [8]], [[2], [2], [9]])
        >>> sw.evaluate(data, [0, 0, 1], "hausdorff").dunn
        7.0
    """
    return Partition.from_labels(data, labels, metric).score(no_progress, exact)


def silhouette(
    data: Intervals, labels: ArrayLike, metric: Metric | str | None = None
) -> float | None:
    """Computes the mean silhouette width, of a seeded sample above 2,000 objects.

    Args:
        data: The objects.
        labels: Each object's cluster, by any names.
        metric: A `Metric` or its name. Default: `mu_sigma`, scaled by each feature's range.

    Returns:
        A number from -1 to 1, or None if there is one cluster, or one for each object.

    Examples:
        >>> data = sw.Intervals([[0], [1], [8]], [[2], [2], [9]])
        >>> round(sw.silhouette(data, [0, 0, 1], "hausdorff"), 3)
        0.577
    """
    prepared, codes = PreparedData(data, metric), encode(labels, "labels", len(data))
    return pair_indices(prepared, codes, group(codes, int(codes.max()) + 1), no_progress).silhouette


@kernel
def _find_hulls(bounds: Floats, labels: Ints, k: int, hulls: Floats) -> None:
    """Writes the least intervals that hold each of the `k` clusters into `hulls`.

    `bounds` is n x p x 2, `labels` has each object's cluster, and `hulls` is clusters x p x 2.
    """
    width = 2 * bounds.shape[1]
    least, greatest = np.full((k, width), np.inf), np.full((k, width), -np.inf)
    for index, label in enumerate(labels):
        row = flat_view(bounds, index * width, width)
        low = flat_view(least, label * width, width)
        high = flat_view(greatest, label * width, width)
        for column in range(width):
            low[column] = min(low[column], row[column])
            high[column] = max(high[column], row[column])
    for cluster in range(k):
        for j in range(width // 2):
            hulls[cluster, j, 0] = least[cluster, 2 * j]
            hulls[cluster, j, 1] = greatest[cluster, 2 * j + 1]
