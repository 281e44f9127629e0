"""Tries each α and k, and scores every partition under one fixed distance.

Scores under each candidate's own α cannot be compared, and choose worse than not tuning at all.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import blake2b
from itertools import product
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from spanwise._engine.arrays import Ints
from spanwise._engine.spatial.search import search_among
from spanwise._engine.threads import Progress, paused_at, stage, stages
from spanwise.clustering.auto.finding import has_no_groups
from spanwise.clustering.auto.sample import draw_rows
from spanwise.clustering.clustering_method import ClusteringMethod, PartitionsByK
from spanwise.clustering.explaining.explanation import Explanation
from spanwise.clustering.kmeans.runs import TooFewDistinctError
from spanwise.clustering.model import Model
from spanwise.clustering.model_partition import ModelPartition
from spanwise.clustering.partition import Partition, silhouette
from spanwise.clustering.presenting import Reportable, summary
from spanwise.clustering.stability.resampling import USUAL_RESAMPLES, stabilities
from spanwise.clustering.tuning.choosing import (
    NEED_CLASSES,
    Trial,
    choose,
    fixed_metric,
    lacks_index,
)
from spanwise.data.intervals import Intervals
from spanwise.declaration import picture
from spanwise.errors import counted, invalid_parameter
from spanwise.metrics.matrix import MOST_PRECOMPUTED, with_precomputed_distances
from spanwise.metrics.metric import Metric
from spanwise.metrics.prepared import PreparedData
from spanwise.parts import Parts
from spanwise.quality import Quality
from spanwise.quality.by_prototypes import MOST_SAMPLED_CLUSTERS
from spanwise.quality.modularity import modularity, neighbor_count
from spanwise.quality.sampling import EXACT_UP_TO
from spanwise.reply_fields import Document, as_json_value

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

FURTHEST_K = 80

_NEAR_THE_EDGE = 0.8
_NO_GROUPS = "There seem to be no groups, but one cloud. To cut it up anyway, give ks."
_NO_GROUPS_BUT_CUT = "There seem to be no groups, but one cloud, which this k merely cuts up."
_WIDER = 1.25
_SAMPLED = ("silhouette", "calinski_harabasz")


class Grid(NamedTuple):
    """The values to try, in rising order, and the index that chooses, if not the default rule."""

    ks: Sequence[int]
    most: int | None
    """If `ks` are the default ones, the most clusters that the data allow."""
    alphas: Sequence[float | None]
    by: str | None

    @property
    def deciding(self) -> tuple[str, ...]:
        """The indices by which the best is chosen."""
        if self.by:
            return (self.by,)
        return ("silhouette", "calinski_harabasz") if len(self.alphas) > 1 else ("silhouette",)

    @property
    def asks_for_groups(self) -> bool:
        """Whether it chooses k without classes, and so should know if there are no groups."""
        return len(self.ks) > 1 and self.by not in NEED_CLASSES

    def further(self, highest: int, best: int) -> range:
        """The next values of k to try, when the `best` so far is near the `highest`."""
        if self.most is None or self.by is not None or best < _NEAR_THE_EDGE * highest:
            return range(0)
        return range(highest + 1, min(2 * highest, self.most, FURTHEST_K) + 1)

    def needs_all_pairs(self, k: int, metric: Metric) -> bool:
        """Whether no sample can give a deciding index at this `k`, under this `metric`."""
        has_many_medoids = metric.centre is None and k > MOST_SAMPLED_CLUSTERS
        return self.by == "dunn" or (has_many_medoids and "calinski_harabasz" in self.deciding)


class Best(NamedTuple):
    """The α and k that tuning chose, with that partition's labels and model."""

    alpha: float | None
    k: int
    labels: Ints
    model: Model


@dataclass(frozen=True, eq=False)
class Tuning(Reportable):
    """What `tune` tried, and what it chose.

    Attributes:
        metric: The fixed distance under which every partition was scored.
        table: A row for each α and k, with its `alpha`, `k`, `quality`, `span_silhouette`,
            `modularity` and `stability`.
        best: The winner's `alpha`, `k`, `labels` and `model`.
        warnings: Reasons to doubt it, each a sentence.
        by: The index that chose, or None for the default rule.

    Examples:
        >>> data = sw.Intervals([[0], [1], [8], [9]], [[2], [2], [9], [11]])
        >>> sw.tune(data).to_frame()["k"].tolist()
        [2, 3]
    """

    metric: Metric
    table: list[Trial]
    best: Best
    warnings: list[str]
    by: str | None
    _data: Intervals

    def __repr__(self) -> str:
        best = summary(self, len(self._data), self.metric, self.best.labels)
        alpha = "" if self.best.alpha is None else f" at α = {self.best.alpha:g}"
        return f"{best[:-1]}{alpha}, the best of {counted(len(self.table), 'trial')}>"

    @cached_property
    def _partition(self) -> Partition:
        return ModelPartition(self._data, self.best.model, self.best.labels)

    @property
    def explanation(self) -> Explanation:
        """What sets the best clusters apart, and which objects are odd for theirs."""
        return self._partition.explanation

    def to_frame(self) -> "pd.DataFrame":
        """A pandas frame of `table`: a row for each α and k, and a column for each index."""
        import pandas as pd

        frame = pd.DataFrame(
            {"alpha": row.alpha, "k": row.k, **row.quality._asdict()}
            | {name: row.value_of(name) for name in ("span_silhouette", "modularity", "stability")}
            for row in self.table
        )
        return frame.astype(float).astype({"k": int, "sample_size": int})

    def plot(self, kind: str | None = None, features: Sequence[str] = ()) -> "Figure":
        """Draws the scores of the table, or the best partition.

        Args:
            kind: `tuning` (default), `boxes`, `profiles`, `silhouette` or `heatmap`.
            features: For `boxes`, the two to draw. Default: two principal components.

        Returns:
            A Matplotlib figure.
        """
        shown = {"labels": self.best.labels, "table": self.table, "by": self.by}
        return picture(self._data, kind, **shown, metric=self.metric, features=features)


def search_grid(
    method: ClusteringMethod[Any, Any], grid: Grid, parts: Parts, progress: Progress
) -> Tuning:
    """Runs `method` at each point of the `grid`, in `parts`, and chooses the best."""
    data, fixed = method.data, fixed_metric(method.metric)
    search = _Search(method, grid, parts, stage(progress, 0, 0.6 * method.builds_tree))
    chosen = search.try_out(grid.ks, stage(progress, 0.6 * method.builds_tree, 0.9))
    quietly = paused_at(progress, 0.9)
    is_cloud = grid.asks_for_groups and has_no_groups(_weighed(data, fixed), quietly)
    if is_cloud and grid.by is None and (grid.most is not None or 1 in grid.ks):
        if 1 not in grid.ks:
            search.try_out([1], quietly)
        chosen = choose([row for row in search.table if row.k == 1], None)
    highest = grid.ks[-1]
    while further := grid.further(highest, chosen.k):
        chosen, highest = search.try_out(further, quietly), further[-1]
    # Made again, since keeping every partition would keep as many working copies of the data.
    winner = search.candidates[chosen.alpha].partition(chosen.k, stage(progress, 0.9, 0.97))
    best = Best(chosen.alpha, chosen.k, winner.labels, winner.make_model(stage(progress, 0.97, 1)))
    progress(1.0)
    table = sorted(search.table, key=lambda row: (row.alpha or 0, row.k))
    warnings = winner.warnings + best.model.warnings + _null_warnings(table, grid.by, len(data))
    if grid.asks_for_groups:
        warnings += method.tuning_warnings
    if is_cloud:
        warnings.append(_NO_GROUPS if best.k == 1 else _NO_GROUPS_BUT_CUT)
    elif grid.most is not None and best.k == highest < grid.most:
        warnings.append(
            f"k = {best.k} is the highest that was tried, and more may be better. Give ks."
        )
    return Tuning(fixed, table, best, warnings, grid.by, data)


def _weighed(data: Intervals, metric: Metric) -> Intervals:
    """`data` without the features to which `metric` gives no weight."""
    if metric.weights is None or all(metric.weights):
        return data
    kept = np.flatnonzero(metric.weights)
    moments = None if data.moments is None else data.moments.take(kept, axis=1)
    return data.with_cells(data.bounds.take(kept, axis=1), moments)


class _Search:
    """The trials so far, and the partitions at each α from which they came."""

    def __init__(
        self, method: ClusteringMethod[Any, Any], grid: Grid, parts: Parts, progress: Progress
    ) -> None:
        self._method, self._grid, self._parts = method, grid, parts
        self._scorer: _Scorer | None = None
        self.table: list[Trial] = []
        kind = method.partitions_type
        calls = [method.varied(metric=replace(method.metric, alpha=each)) for each in grid.alphas]
        sharing = parts if method.builds_tree else Parts()
        shared = sharing.each(calls, lambda call, step: kind.share(call, grid.ks, step), progress)
        self.candidates: dict[float | None, PartitionsByK] = dict(
            zip(grid.alphas, map(kind, calls, shared, strict=True), strict=True)
        )

    def try_out(self, ks: Sequence[int], progress: Progress) -> Trial:
        """Adds a trial for each α and each of `ks`, and returns the best of all so far."""
        share_resamples = self._grid.by == "stability" and self._method.builds_tree
        batches = [ks] if share_resamples else [[k] for k in ks]
        tasks = list(product(self._grid.alphas, batches))
        found = self._parts.each(tasks, lambda task, step: self._try_at(*task, step), progress)
        self.table += [read_trial(row) for each in found for row in each["rows"]]
        if not self.table:
            raise invalid_parameter("ks", found[-len(batches)]["refusal"])
        return choose(self.table, self._grid.by)

    def _try_at(self, alpha: float | None, ks: Sequence[int], progress: Progress) -> Document:
        """The `rows` of the table, or else the `refusal` of a k that is too high."""
        partitions, by, data = self.candidates[alpha], self._grid.by, self._method.data
        scorer = self._scorer = self._scorer or _Scorer(
            data, fixed_metric(self._method.metric), self._grid, paused_at(progress, 0)
        )
        rows: list[Trial] = []
        resampled, own = {}, stage(progress, 0, 0.1 if by == "stability" else 1)
        for k, report in zip(ks, stages(own, len(ks)), strict=True):
            try:
                labels = partitions.labels(k, stage(report, 0, 0.5))
            except TooFewDistinctError as error:  # as k-means may find at α = 0 or 1
                return {"rows": [], "refusal": error.faults[0].message}
            quality = scorer.score(labels, k, stage(report, 0.5, 1))
            row = Trial(alpha, k, quality._replace(cophenetic=partitions.cophenetic))
            if by is None:
                metric = partitions.method.metric
                spans = _span_silhouette(data, labels, metric) if alpha == 1 else None
                row = row._replace(span_silhouette=spans, modularity=scorer.modularity(labels))
            elif by == "stability" and k > 1:
                resampled[k] = labels
            rows.append(row)
        if resampled:
            resampling = stage(progress, 0.1, 1)
            found = stabilities(partitions.method, resampled, USUAL_RESAMPLES, resampling)
            means = {k: float(each.mean()) for k, each in found.items()}
            rows = [row._replace(stability=means.get(row.k)) for row in rows]
        return {"rows": as_json_value(rows)}


def read_trial(row: Document) -> Trial:
    """A `row` of the table in a reply."""
    fields: Document = row | {"quality": Quality(**row["quality"])}
    return Trial(**fields)


class _Scorer:
    """Scores partitions under the `fixed` distance, and each distinct one only once."""

    def __init__(self, data: Intervals, fixed: Metric, grid: Grid, progress: Progress) -> None:
        self._grid, self._prepared = grid, PreparedData(data, fixed)
        self._known: dict[bytes, Quality] = {}
        self._linked = draw_rows(len(data), np.random.default_rng(0))
        self._neighbors: Ints | None = None
        if grid.by is None and (count := len(self._linked)) > 1:
            sample = self._prepared.with_cells(self._prepared.cells[self._linked])
            self._neighbors = search_among(
                sample, np.arange(count), neighbor_count(count), progress
            ).indices
        trials = len(grid.alphas) * len(grid.ks)
        self._is_precomputed = fixed.centre is None and len(data) <= MOST_PRECOMPUTED and trials > 2
        if self._is_precomputed:
            self._prepared = with_precomputed_distances(self._prepared, progress)

    def modularity(self, labels: Ints) -> float | None:
        """In the graph of the nearest neighbours among a sample."""
        return (
            None if self._neighbors is None else modularity(self._neighbors, labels[self._linked])
        )

    def score(self, labels: Ints, k: int, progress: Progress) -> Quality:
        """From all pairs, if samples leave an index null that the choice needs.

        So too if their distances are at hand, since reading them all costs less than sampling.
        """
        key = blake2b(labels.data).digest()
        if key not in self._known:
            partition = Partition(self._prepared, labels)
            exact = self._is_precomputed or self._grid.needs_all_pairs(k, partition.metric)
            quality = partition.score(progress, exact)
            sampled = [name for name in self._grid.deciding if name in _SAMPLED]
            lacks_one = any(getattr(quality, name) is None for name in sampled)
            if lacks_one and not exact and len(labels) > EXACT_UP_TO:
                quality = partition.score(paused_at(progress, 1), exact=True)
            self._known[key] = quality
        return self._known[key]


def _span_silhouette(data: Intervals, labels: Ints, metric: Metric) -> float | None:
    """The silhouette at α = 1, or None if the clusters' widths are much alike.

    Rounded widths take few values, and so would look like the clearest of groups.
    """
    widths = data.upper - data.lower
    if metric.weights is not None:
        widths = widths[:, np.flatnonzero(metric.weights)]
    means = np.array([np.bincount(labels, column) for column in widths.T]) / np.bincount(labels)
    differ = (means.max(axis=1) > _WIDER * means.min(axis=1)).any()
    return silhouette(data, labels, metric) if differ else None


def _null_warnings(table: list[Trial], by: str | None, count: int) -> list[str]:
    """Says so if the choice among partitions of `count` objects lacked its index."""
    index = by or "silhouette"
    if len(table) > 1 and all(row.value_of(index) is None for row in table):
        return [f"{index} is null in every row, so the lowest k was taken."]
    nulls = sum(lacks_index(row, index) for row in table if 1 < row.k < count)
    if by and nulls:
        return [f"{by} is null in {counted(nulls, 'row')}, which could not be chosen."]
    return []
