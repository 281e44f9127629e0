"""The rules that pick the best row of a tuning table. docs/choosing.md has the evidence."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from spanwise.metrics.metric import Metric
from spanwise.quality import Quality
from spanwise.quality.modularity import merit

FIXED_ALPHA = 0.2
INDICES = (*(name for name in Quality._fields if name != "sample_size"), "stability")
NEED_CLASSES = ("entropy", "adjusted_rand", "accuracy")
LOWER_IS_BETTER = ("entropy", "davies_bouldin")

# Widths that merely vary, with no groups among them, give silhouettes up to about 0.6.
_CLEAR_SPAN_GROUPS = 0.65
_CLEAR_GROUPS = 0.5
_FAR_CLEARER = 3


class Trial(NamedTuple):
    """One row of a tuning table: a partition, and its scores.

    Attributes:
        alpha: The α that it was clustered with, or None if the metric has none.
        k: Its number of clusters.
        quality: Its indices, under the one fixed distance that scores all rows. Only `cophenetic`
            is under the tree's own distance.
        span_silhouette: Its silhouette under the span term alone. It is given only at α = 1 and
            under the default rule, if the clusters' widths differ.
        modularity: Under the default rule: the share of the links between neighbours that stay
            within a cluster, less what chance would give.
        stability: With `by="stability"`: the mean of its clusters' stabilities.

    Examples:
        >>> lower = np.array([[0.0], [1.0], [10.0], [11.0]])
        >>> tuning = sw.tune(sw.Intervals(lower, lower + 1), "hausdorff", ks=[2, 3])
        >>> [(trial.k, round(trial.quality.silhouette, 2)) for trial in tuning.table]
        [(2, 0.9), (3, 0.45)]
    """

    alpha: float | None
    k: int
    quality: Quality
    span_silhouette: float | None = None
    modularity: float | None = None
    stability: float | None = None

    def value_of(self, index: str | None) -> float | None:
        """Its `index`, or for None the score by which the default rule chooses k."""
        if index is not None:
            value: float | None = getattr(self if index in self._fields else self.quality, index)
            return value
        if self.quality.silhouette is None or self.modularity is None:
            return self.quality.silhouette
        return merit(self.quality.silhouette, self.modularity)


def fixed_metric(metric: Metric) -> Metric:
    """Returns the metric that scores every trial: `metric`, at `FIXED_ALPHA` if it has an α."""
    return metric if metric.alpha is None else replace(metric, alpha=FIXED_ALPHA)


def choose(table: Sequence[Trial], by: str | None) -> Trial:
    """Picks the best trial by the index `by`, or by the default rule if that is None.

    Of equals, the lowest k wins, and then the α nearest to the fixed one. But unions of stable
    clusters are as stable as they, so by stability the highest k wins.
    """
    sign = -1 if by == "stability" else 1
    table = sorted(table, key=lambda row: (sign * row.k, abs((row.alpha or 0) - FIXED_ALPHA)))
    if by is not None:
        return max(table, key=lambda row: _score(row, by))
    winners: dict[int, Trial] = {}
    for row in table:  # Calinski-Harabasz is better at choosing α, and merit at k
        rivals = winners.get(row.k, row), row
        winners[row.k] = max(rivals, key=lambda row: _score(row, "calinski_harabasz"))
    best = max(winners.values(), key=lambda row: _score(row, None))
    sharpest = max(winners.values(), key=lambda row: _score(row, "silhouette"))
    by_span = [row for row in table if _spans_are_clearer(row, sharpest)]
    return max(by_span, key=lambda row: row.span_silhouette or 0, default=best)


def _spans_are_clearer(row: Trial, best: Trial) -> bool:
    """Returns whether `row` should beat `best` for its groups of widths.

    The fixed distance gives spans little weight, and misses groups that differ only in them.
    """
    spans = row.span_silhouette or 0
    fixed = max(0, best.quality.silhouette or 0)
    # Clear groups give way only to a finer view that does not cut across them.
    if fixed > _CLEAR_GROUPS and (row.k < best.k or (row.quality.silhouette or 0) < fixed / 2):
        return False
    return spans > min(_FAR_CLEARER * fixed, max(_CLEAR_SPAN_GROUPS, fixed))


def lacks_index(row: Trial, index: str) -> bool:
    """Returns whether `row` ranks last because it has no value for `index`."""
    return _score(row, index) == -math.inf


def _score(row: Trial, index: str | None) -> float:
    """Returns a row's value of `index`, signed so that higher is better."""
    value = row.value_of(index)
    if value is None:
        # These two divide by the spread within clusters, and so are null for perfect ones too.
        perfect = index in ("calinski_harabasz", "dunn") and row.quality.davies_bouldin == 0
        return math.inf if perfect else -math.inf
    return -value if index in LOWER_IS_BETTER else value
