"""Tries each α and k, and scores every partition under one fixed distance.

Scores under each candidate's own α cannot be compared, and choose worse than not tuning at all.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from hashlib import blake2b
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from spanwise._engine.arrays import Ints
from spanwise._engine.threads import Progress, paused_at, stage, stages
from spanwise.clustering.clustering_method import ClusteringMethod
from spanwise.clustering.kmeans.runs import TooFewDistinctError
from spanwise.clustering.model import Model
from spanwise.clustering.partition import Partition, silhouette
from spanwise.clustering.presenting import summary
from spanwise.clustering.tuning.choosing import Trial, choose, fixed_metric, lacks_index
from spanwise.data.intervals import Intervals
from spanwise.declaration import picture
from spanwise.errors import counted, invalid_parameter
from spanwise.metrics.matrix import MOST_PRECOMPUTED, with_precomputed_distances
from spanwise.metrics.metric import Metric
from spanwise.metrics.prepared import PreparedData
from spanwise.quality import Quality
from spanwise.quality.by_prototypes import MOST_SAMPLED_CLUSTERS
from spanwise.quality.sampling import EXACT_UP_TO

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_WIDER = 1.25
_SAMPLED = ("silhouette", "calinski_harabasz")


class Grid(NamedTuple):
    """The values to try, in rising order, and the index that chooses, if not the default rule."""

    ks: Sequence[int]
    alphas: Sequence[float | None]
    by: str | None

    @property
    def deciding(self) -> tuple[str, ...]:
        """The indices by which the best is chosen."""
        if self.by:
            return (self.by,)
        return ("silhouette", "calinski_harabasz") if len(self.alphas) > 1 else ("silhouette",)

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
class Tuning:
    """What `tune` tried, and what it chose.

    Attributes:
        metric: The fixed distance under which every partition was scored.
        table: A row for each α and k, with its `alpha`, `k`, `quality` and `span_silhouette`.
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

    def to_frame(self) -> "pd.DataFrame":
        """A pandas frame of `table`: a row for each α and k, and a column for each index."""
        import pandas as pd

        frame = pd.DataFrame(
            {"alpha": row.alpha, "k": row.k, **row.quality._asdict()}
            | {"span_silhouette": row.span_silhouette}
            for row in self.table
        )
        return frame.astype(float).astype({"k": int, "sample_size": int})

    def plot(self, kind: str | None = None, features: Sequence[str] = ()) -> "Figure":
        """Draws the scores of the table, or the best partition.

        Args:
            kind: `tuning` (default), `boxes`, `profiles` or `heatmap`.
            features: For `boxes`, the two to draw. Default: two principal components.

        Returns:
            A Matplotlib figure.
        """
        shown = {"labels": self.best.labels, "table": self.table, "by": self.by}
        return picture(self._data, kind, **shown, metric=self.metric, features=features)


def search_grid(method: ClusteringMethod[Any, Any], grid: Grid, progress: Progress) -> Tuning:
    """Runs `method` at each point of the `grid`, and chooses the best."""
    data, fixed = method.data, fixed_metric(method.metric)
    scorer = _Scorer(data, fixed, grid, paused_at(progress, 0))
    table: list[Trial] = []
    candidates = {}
    steps = stages(stage(progress, 0, 0.95), len(grid.alphas))
    for alpha, step in zip(grid.alphas, steps, strict=True):
        at_alpha = method.varied(metric=replace(method.metric, alpha=alpha))
        partitions = method.partitions_type(at_alpha, grid.ks, stage(step, 0, 0.5))
        candidates[alpha] = partitions
        for k, report in zip(grid.ks, stages(stage(step, 0.5, 1), len(grid.ks)), strict=True):
            try:
                labels = partitions.labels(k, stage(report, 0, 0.5))
            except TooFewDistinctError as error:  # as k-means may find at α = 0 or 1
                if table or alpha != grid.alphas[-1]:
                    break
                raise invalid_parameter("ks", error.faults[0].message) from None
            quality = scorer.score(labels, k, stage(report, 0.5, 1))
            spans = None
            if alpha == 1 and grid.by is None:
                spans = _span_silhouette(data, labels, at_alpha.metric)
            table.append(Trial(alpha, k, quality._replace(cophenetic=partitions.cophenetic), spans))
    chosen = choose(table, grid.by)
    # Made again, since keeping every partition would keep as many working copies of the data.
    winner = candidates[chosen.alpha].partition(chosen.k, stage(progress, 0.95, 0.98))
    best = Best(chosen.alpha, chosen.k, winner.labels, winner.make_model(stage(progress, 0.98, 1)))
    progress(1.0)
    warnings = winner.warnings + best.model.warnings + _null_warnings(table, grid.by, len(data))
    return Tuning(fixed, table, best, warnings, grid.by, data)


class _Scorer:
    """Scores partitions under the `fixed` distance, and each distinct one only once."""

    def __init__(self, data: Intervals, fixed: Metric, grid: Grid, progress: Progress) -> None:
        self._grid, self._prepared = grid, PreparedData(data, fixed)
        self._known: dict[bytes, Quality] = {}
        trials = len(grid.alphas) * len(grid.ks)
        self._is_precomputed = fixed.centre is None and len(data) <= MOST_PRECOMPUTED and trials > 2
        if self._is_precomputed:
            self._prepared = with_precomputed_distances(self._prepared, progress)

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
    if len(table) > 1 and all(getattr(row.quality, index) is None for row in table):
        return [f"{index} is null in every row, so the lowest k was taken."]
    nulls = sum(lacks_index(row, index) for row in table if 1 < row.k < count)
    if by and nulls:
        return [f"{by} is null in {counted(nulls, 'row')}, which could not be chosen."]
    return []
