"""Tries each α and k, and scores every partition under one fixed distance.

Scores under each candidate's own α cannot be compared, and choose worse than not tuning at all.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from hashlib import blake2b
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.threads import Progress, no_progress, paused_at, stage, stages
from spanwise.clustering.hierarchical import DEFAULT_LINKAGE, LINKAGES, Tree, hierarchical
from spanwise.clustering.kmeans import KMeans, kmeans
from spanwise.clustering.kmeans.restarts import Plan, check_kmeans, count_distinct
from spanwise.clustering.kmeans.runs import TooFewDistinctError
from spanwise.clustering.model import Model
from spanwise.clustering.partition import Partition, silhouette
from spanwise.clustering.presenting import picture, summary
from spanwise.clustering.tuning.choosing import (
    INDICES,
    NEED_CLASSES,
    Trial,
    choose,
    fixed_metric,
    is_passed_over,
)
from spanwise.data.intervals import Intervals
from spanwise.errors import (
    check_choice,
    check_k,
    check_list,
    check_number,
    check_optional_choice,
    counted,
    invalid_parameter,
    renaming,
)
from spanwise.metrics.matrix import MOST_PRECOMPUTED, with_precomputed_distances
from spanwise.metrics.metric import Metric, check_metric
from spanwise.metrics.prepared import PreparedData
from spanwise.metrics.saturation import metric_warnings
from spanwise.quality import Quality
from spanwise.quality.by_prototypes import MOST_SAMPLED_CLUSTERS
from spanwise.quality.sampling import EXACT_UP_TO

METHODS = ("hierarchical", "kmeans")
_MOST_VALUES = 200
_DEFAULT_KS = range(2, 11)
_DEFAULT_ALPHAS = [step / 10 for step in range(11)]


class Grid(NamedTuple):
    ks: list[int]
    alphas: Sequence[float | None]
    linkage: str | None
    """None for k-means."""
    restarts: dict[str, int]
    by: str | None

    @property
    def deciding(self) -> tuple[str, ...]:
        """The indices by which the best is chosen."""
        if self.by:
            return (self.by,)
        return ("silhouette", "calinski_harabasz") if len(self.alphas) > 1 else ("silhouette",)

    def needs_all_pairs(self, k: int, metric: Metric) -> bool:
        """Whether no sample can give a deciding index at this `k`."""
        has_many_medoids = metric.centre is None and k > MOST_SAMPLED_CLUSTERS
        return self.by == "dunn" or (has_many_medoids and "calinski_harabasz" in self.deciding)

    def plan(self, k: int) -> Plan:
        return Plan(k)._replace(**self.restarts)  # type: ignore[arg-type]


def check_grid(
    data: Intervals,
    metric: Metric,
    method: str = METHODS[0],
    linkage: str | None = None,
    ks: Sequence[int] | None = None,
    alphas: Sequence[float] | None = None,
    by: str | None = None,
    n_init: int | None = None,
    seed: int | None = None,
) -> Grid:
    check_choice("method", method, METHODS)
    check_optional_choice("linkage", linkage, LINKAGES)
    _check_by(by, data, method)
    restarts = {name: at for name, at in (("n_init", n_init), ("seed", seed)) if at is not None}
    if method == "kmeans" and linkage is not None:
        raise invalid_parameter("linkage", "is for method hierarchical. Use that, or leave it out.")
    if method == "hierarchical":
        linkage = linkage or DEFAULT_LINKAGE
        if restarts:
            raise invalid_parameter(
                min(restarts), "is for method kmeans. Use that, or leave it out."
            )
    fixed = fixed_metric(metric)
    grid = Grid(_read_ks(ks, data, fixed), _read_alphas(alphas, metric), linkage, restarts, by)
    if linkage is None:
        with renaming(lambda field: "ks" if field == "k" else field):
            check_kmeans(data, fixed, grid.plan(grid.ks[-1]))
    return grid


def _check_by(by: str | None, data: Intervals, method: str) -> None:
    check_optional_choice("by", by, INDICES)
    lacking = dict.fromkeys(NEED_CLASSES if data.classes is None else (), "the data's classes")
    lacking |= {"cophenetic": "a tree"} if method == "kmeans" else {}
    if by in lacking:
        usable = ", ".join(name for name in INDICES if name not in lacking)
        raise invalid_parameter("by", f"{by} needs {lacking[by]}. Use one of: {usable}.")


def _read_ks(ks: Sequence[int] | None, data: Intervals, metric: Metric) -> list[int]:
    if ks is None:
        most = min(len(data) - 1, count_distinct(data, metric, _DEFAULT_KS[-1]))
        return [k for k in _DEFAULT_KS if k <= most] or [1]
    _check_values("ks", ks)
    for place, k in enumerate(ks):
        check_k(k, len(data), f"ks[{place}]")
    return sorted(set(map(int, ks)))


def _read_alphas(alphas: Sequence[float] | None, metric: Metric) -> Sequence[float | None]:
    if alphas is None:
        return [None] if metric.alpha is None else _DEFAULT_ALPHAS
    if metric.alpha is None:
        raise invalid_parameter(
            "alphas", f"{metric.name} has no alpha. Leave them out, or use the metric p_distance."
        )
    _check_values("alphas", alphas)
    for place, alpha in enumerate(alphas):
        check_number(f"alphas[{place}]", alpha, 1)
    return sorted(set(map(float, alphas)))


def _check_values(field: str, values: Sequence[float]) -> None:
    check_list(field, values, "of values to try")
    if not 1 <= len(values) <= _MOST_VALUES:
        raise invalid_parameter(field, f"must have 1 to {_MOST_VALUES} values.")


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
    scoring_data, table, known = PreparedData(data, fixed), list[Trial](), dict[bytes, Quality]()
    if (
        fixed.centre is None
        and len(data) <= MOST_PRECOMPUTED
        and len(grid.alphas) * len(grid.ks) > 2
    ):
        scoring_data = with_precomputed_distances(scoring_data, paused_at(progress, 0))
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
                known[key] = _score(Partition(scoring_data, labels), grid, k, stage(report, 0.5, 1))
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


def _score(partition: Partition, grid: Grid, k: int, progress: Progress) -> Quality:
    """From all pairs if samples leave an index null that the choice needs."""
    quality = partition.score(progress, grid.needs_all_pairs(k, partition.metric))
    in_doubt = any(name in _SAMPLED and getattr(quality, name) is None for name in grid.deciding)
    if in_doubt and len(partition.labels) > EXACT_UP_TO:
        return partition.score(paused_at(progress, 1), exact=True)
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
            self._tree = Tree(PreparedData(data, metric), merges, None, None, None)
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
