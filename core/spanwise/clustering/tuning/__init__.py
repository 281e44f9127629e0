"""Sweeps α and k, and judges every partition under one fixed distance.

Scores under each candidate's own α cannot be compared, and choose worse than not tuning at all.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from hashlib import blake2b
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.threads import Progress, holding, no_progress, stage, stages
from spanwise.clustering.hierarchical import Tree, hierarchical
from spanwise.clustering.kmeans import KMeans, kmeans
from spanwise.clustering.kmeans.runs import TooFewDistinctError
from spanwise.clustering.model import Model
from spanwise.clustering.partition import Partition, silhouette
from spanwise.clustering.presenting import picture, summary
from spanwise.clustering.tuning.choosing import Trial, choose, fixed_metric, is_passed_over
from spanwise.clustering.tuning.grid import Grid, check_grid
from spanwise.data.intervals import Intervals
from spanwise.errors import counted, invalid_parameter
from spanwise.metrics.matrix import WORTH_HOLDING, remembered
from spanwise.metrics.metric import Metric, check_metric
from spanwise.metrics.prepared import Space
from spanwise.metrics.saturation import metric_warnings
from spanwise.quality import Quality
from spanwise.quality.sampling import EXACT_UP_TO

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_WIDER = 1.25
_SAMPLED = ("silhouette", "calinski_harabasz")


class Best(NamedTuple):
    alpha: float | None
    k: int
    labels: Ints
    model: Model


@dataclass(frozen=True, eq=False)
class Tuning:
    """`table` has a row for each α and k. `metric` is the fixed distance that judged them."""

    metric: Metric
    table: list[Trial]
    best: Best
    warnings: list[str]
    by: str | None
    """The index that chose, or None for the default rule."""
    _data: Intervals

    def __repr__(self) -> str:
        best = summary(self, len(self._data), self.metric, self.best.labels)
        alpha = "" if self.best.alpha is None else f" at α = {self.best.alpha:g}"
        return f"{best[:-1]}{alpha}, the best of {counted(len(self.table), 'trial')}>"

    def to_frame(self) -> "pd.DataFrame":
        """A pandas frame of `table`: a row for each α and k, and a column for each index."""
        import pandas as pd

        return pd.DataFrame(
            {"alpha": row.alpha, "k": row.k, **row.quality._asdict()}
            | {"span_silhouette": row.span_silhouette}
            for row in self.table
        )

    def plot(self, kind: str | None = None, features: Sequence[str] = ()) -> "Figure":
        """A Matplotlib figure of the sweep, or of its best partition.

        kind: `tuning` (default), `boxes`, `profiles` or `heatmap`.
        features: For `boxes`, the two to draw. Default: two principal components.
        """
        shown = {"labels": self.best.labels, "table": self.table, "by": self.by}
        return picture(self._data, kind, **shown, metric=self.metric, features=features)


def tune(
    data: Intervals,
    metric: Metric | str | None = None,
    *,
    method: str = "hierarchical",
    linkage: str | None = None,
    ks: Sequence[int] | None = None,
    alphas: Sequence[float] | None = None,
    by: str | None = None,
    n_init: int | None = None,
    seed: int | None = None,
    memory: float | None = None,
    progress: Progress = no_progress,
) -> Tuning:
    """Cluster at each of `ks` (2 to 10) and, for `p_distance`, of `alphas` (0 to 1 by 0.1).

    `by` names the index that chooses the best. The default rule never looks at the classes.
    """
    metric = check_metric(data, metric)
    grid = check_grid(data, metric, method, linkage, ks, alphas, by, n_init, seed)
    fixed = fixed_metric(metric)
    judge, table, known = Space(data, fixed), list[Trial](), dict[bytes, Quality]()
    if fixed.centre is None and len(data) <= WORTH_HOLDING and len(grid.alphas) * len(grid.ks) > 2:
        judge = remembered(judge, holding(progress, 0))
    sources: dict[float | None, Floats | None] = {}
    for alpha, share in zip(
        grid.alphas, stages(stage(progress, 0, 0.95), len(grid.alphas)), strict=True
    ):
        run = _Run(data, replace(metric, alpha=alpha), grid, memory, stage(share, 0, 0.5))
        sources[alpha] = run.merges
        for k, report in zip(grid.ks, stages(stage(share, 0.5, 1), len(grid.ks)), strict=True):
            try:
                labels = run.partition(k, stage(report, 0, 0.5)).labels
            except TooFewDistinctError as error:  # as k-means may find at α = 0 or 1
                if table or alpha != grid.alphas[-1]:
                    break
                raise invalid_parameter("ks", error.faults[0].message) from None
            key = blake2b(labels.data).digest()
            if key not in known:
                known[key] = _judge(Partition(judge, labels), grid, k, stage(report, 0.5, 1))
            spans = _span_silhouette(data, labels, run.metric) if alpha == 1 and not by else None
            table.append(Trial(alpha, k, known[key]._replace(cophenetic=run.cophenetic), spans))
    alpha, k, *_ = choose(table, by)
    # Made again, since keeping every candidate would keep as many working copies of the data.
    run = _Run(data, replace(metric, alpha=alpha), grid, memory, no_progress, sources[alpha])
    winner = run.partition(k, stage(progress, 0.95, 0.98))
    best = Best(alpha, k, winner.labels, winner.make_model(stage(progress, 0.98, 1)))
    progress(1.0)
    warnings = winner.warnings if isinstance(winner, KMeans) else metric_warnings(data, run.metric)
    warnings += best.model.warnings
    if len(table) > 1 and all(getattr(row.quality, by or "silhouette") is None for row in table):
        warnings.append(f"{by or 'silhouette'} is null in every row, so the lowest k was taken.")
    elif by and (nulls := sum(is_passed_over(row, by) for row in table if 1 < row.k < len(data))):
        warnings.append(f"{by} is null in {counted(nulls, 'row')}, which could not be chosen.")
    return Tuning(fixed, table, best, warnings, by, data)


def _judge(partition: Partition, grid: Grid, k: int, progress: Progress) -> Quality:
    """From all pairs if samples leave an index null that the choice needs."""
    quality = partition.judge(progress, grid.needs_all_pairs(k, partition.metric))
    in_doubt = any(name in _SAMPLED and getattr(quality, name) is None for name in grid.deciding)
    if in_doubt and len(partition.labels) > EXACT_UP_TO:
        return partition.judge(holding(progress, 1), exact=True)
    return quality


def _span_silhouette(data: Intervals, labels: Ints, metric: Metric) -> float | None:
    """None if the clusters' widths are much alike. Rounded widths take few values, and so would
    look like the clearest of groups.
    """
    widths = (data.upper - data.lower)[:, np.flatnonzero(metric.weights or [1] * data.n_features)]
    means = np.array([np.bincount(labels, column) for column in widths.T]) / np.bincount(labels)
    differ = (means.max(axis=1) > _WIDER * means.min(axis=1)).any()
    return silhouette(data, labels, metric) if differ else None


class _Run:
    """The partitions at one α: cuts of one tree, or k-means."""

    def __init__(
        self,
        data: Intervals,
        metric: Metric,
        grid: Grid,
        memory: float | None,
        progress: Progress,
        merges: Floats | None = None,
    ) -> None:
        self.metric, self._data, self._grid = metric, data, grid
        self._tree = None
        if merges is not None:
            self._tree = Tree(Space(data, metric), merges, None, None, None)
        elif grid.linkage:
            self._tree = hierarchical(data, metric, grid.linkage, memory=memory, progress=progress)

    @property
    def merges(self) -> Floats | None:
        return self._tree.merges if self._tree else None

    @property
    def cophenetic(self) -> float | None:
        return self._tree.cophenetic if self._tree else None

    def partition(self, k: int, progress: Progress) -> Partition:
        if self._tree:
            return self._tree.cut(k=k)
        plan = self._grid.plan(k)
        return kmeans(self._data, metric=self.metric, progress=progress, **plan._asdict())
