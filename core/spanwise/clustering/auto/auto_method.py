"""Clustering with no options, as a method: its options, estimate, result and reply."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any, ClassVar, NamedTuple

import numpy as np

from spanwise._engine.algebra import one_blas_thread
from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.groups import first_appearances
from spanwise._engine.threads import Progress, paused_at, stage, stages
from spanwise.clustering.auto.clear_groups import MOST_CLEAR_GROUPS
from spanwise.clustering.auto.discriminant import Discriminant, model_numbers
from spanwise.clustering.auto.finding import MOST_TOUCHING_GROUPS, Finding, Verdict, judge
from spanwise.clustering.auto.sample import (
    FEWEST_TO_JUDGE,
    MOST_SAMPLED,
    by_content,
    draw_rows,
    without_strays,
)
from spanwise.clustering.clustering_method import PartitionMethod, PartitionReply, describing_cost
from spanwise.clustering.kmeans.restarts import check_distinct, count_distinct
from spanwise.clustering.kmeans.runs import too_few_distinct
from spanwise.clustering.partition import Partition, silhouette
from spanwise.clustering.prototypes.seeding import choose_starts
from spanwise.clustering.stability.resampling import (
    best_matches,
    instability_warnings,
    mean_matches,
    resamples,
    stability_line,
)
from spanwise.costs import Cost, preparing_cost, terms_cost
from spanwise.data.intervals import Intervals
from spanwise.data.names import name_or_place
from spanwise.declaration import BYTES_PER_NUMBER, MethodOptions, seed_option
from spanwise.errors import counted, invalid_parameter, renaming
from spanwise.metrics.metric import Metric, check_metric
from spanwise.metrics.prepared import PreparedData
from spanwise.options import option, taking
from spanwise.reply_fields import Document, Fields

_METRIC = Metric("mu_sigma_l2", scale="robust")
_MOST_K, _MOST_KS = 2 * MOST_CLEAR_GROUPS, 50
_RESAMPLES, _ALTERNATIVES, _STRAYS_NAMED = 10, 3, 5
_LIKELY_K = 10

_SECONDS_TO_START, _SECONDS_PER_SAMPLED, _SECONDS_PER_SAMPLED_CELL = 0.015, 140e-6, 2.5e-6
_SECONDS_PER_K, _SECONDS_PER_SAMPLED_AND_CLUSTER = 1e-3, 0.6e-6
_TERMS_PER_CELL, _BYTES_PER_SAMPLED_CELL = 2500, 500


@dataclass
class AutoOptions(MethodOptions):
    """The options of `auto_cluster`."""

    k: int | None = option("The number of clusters, if you know it.", least=1, most=_MOST_K)
    _: KW_ONLY
    ks: Sequence[int] | None = option(
        "Or the numbers to choose among. Default: any, and 1 if there are no groups.",
        least=1,
        most=_MOST_K,
    )
    seed: int = seed_option()


class Alternative(NamedTuple):
    """A partition that came after the one chosen. Ask for its `k` to get it."""

    k: int
    method: str
    silhouette: float | None


class AutoClustering(Partition):
    """The result of `auto_cluster`: a `Partition` whose labels are those that its model gives.

    Attributes:
        k: The number of clusters. It is 1 where there are no groups.
        method: How they were found, in words.
        stability: For each cluster, from 0 to 1, how well it comes back under resampling.
        alternatives: Up to three other partitions, best first, with `k`, `method` and `silhouette`.

    Examples:
        >>> lower = np.random.default_rng(0).normal(size=(200, 3))
        >>> result = sw.auto_cluster(sw.Intervals(lower, lower + 1))
        >>> result.k, result.method
        (1, 'No groups: the objects form one cloud.')
    """

    stability: Floats
    alternatives: list[Alternative]
    _doubts: list[str]

    def __init__(
        self, prepared: PreparedData, rule: Discriminant, method: str, progress: Progress
    ) -> None:
        found, _ = rule.classify(prepared.data, np.arange(len(rule.means)), progress)
        labels, firsts = first_appearances(found)
        super().__init__(prepared, labels)
        self.k, self.method = len(firsts), method
        self._rule, self._priority = rule.take(found[firsts]), np.argsort(found[firsts])

    @property
    def warnings(self) -> list[str]:
        """Reasons to doubt the result, each a sentence."""
        return self._doubts + instability_warnings(self.stability)

    def _learned(self, progress: Progress) -> dict[str, object]:
        return {"priority": self._priority, "discriminant": self._rule} if self.k > 1 else {}


class AlternativeFields(Fields):
    """A partition that came after the one chosen. Ask for its `k` to get it."""

    k: int
    method: str
    silhouette: Annotated[float | None, "Under the reply's `metric`, on the objects sampled."]


class AutoReply(PartitionReply):
    """The groups, their number, and how sure they are."""

    k: Annotated[int, "The number of clusters. It is 1 where there are no groups."]
    method: Annotated[str, "How they were found, in words."]
    stability: Annotated[
        list[float], "How well each cluster comes back under resampling. Under 0.6 it breaks up."
    ]
    alternatives: list[AlternativeFields]


class AutoMethod(PartitionMethod[AutoOptions, AutoClustering]):
    """The declaration of `auto_cluster`."""

    name = "auto"
    path = "/cluster/auto"
    summary = "Find the groups, and their number"
    example: ClassVar[Mapping[str, Any]] = {}
    options_type = AutoOptions
    reply_type = AutoReply

    def choose_metric(self) -> Metric:
        return check_metric(self.data, _METRIC)

    def check(self) -> None:
        k, ks = self.options.k, self.options.ks
        if k is not None and ks is not None:
            raise invalid_parameter("ks", "cannot be given together with k. Give one of them.")
        if ks is not None and not 1 <= len(ks) <= _MOST_KS:
            raise invalid_parameter("ks", f"must have 1 to {_MOST_KS} values.")
        self._ks = [k] if k is not None else ks and sorted(set(ks))
        if self._ks:
            with renaming(lambda field: field if ks is None else "ks"):
                check_distinct(self.data, self.metric, self._ks[-1])

    def cost(self) -> Cost:
        data, ks = self.data, self._ks or range(2, MOST_TOUCHING_GROUPS + 1)
        size, k = min(len(data), MOST_SAMPLED), self._ks[-1] if self._ks else _LIKELY_K
        tried = [*ks, *[k] * _RESAMPLES]
        seconds = _SECONDS_TO_START + len(tried) * _SECONDS_PER_K
        seconds += size * (_SECONDS_PER_SAMPLED + data.n_features * _SECONDS_PER_SAMPLED_CELL)
        seconds += size * sum(k + k**2 / 150 for k in tried) * _SECONDS_PER_SAMPLED_AND_CLUSTER
        cost = Cost(seconds, size * (data.n_features * _BYTES_PER_SAMPLED_CELL + 100 * max(ks)))
        cost = cost.then(terms_cost(len(data) * data.n_features * (_TERMS_PER_CELL + 8 * k)))
        cost = cost.then(preparing_cost(data, self.metric))
        return cost.then(describing_cost(data, self.metric, k))

    def reply_bytes(self) -> int:
        k = self._ks[-1] if self._ks else MOST_TOUCHING_GROUPS
        return self.partition_bytes(k) + model_numbers(self.data.n_features, k) * BYTES_PER_NUMBER

    def run(self, progress: Progress) -> AutoClustering:
        data, prepared = self.data, PreparedData(self.data, self.metric)
        choosing = 0.9 * MOST_SAMPLED / (MOST_SAMPLED + len(data) / 200)
        with one_blas_thread():
            rows, strays = self._choose_rows(prepared, paused_at(progress, 0))
            sample = data.take(rows)
            verdict = judge(sample, self._ks, self.options.seed, stage(progress, 0, choosing))
            best, *others = verdict.findings
            rule = Discriminant.fit(sample, best.labels, best.shrinkage)
            result = AutoClustering(prepared, rule, best.method, stage(progress, choosing, 0.9))
            if self._ks and result.k < self._ks[0]:
                with renaming(lambda field: field if self.options.ks is None else "ks"):
                    raise too_few_distinct(result.k)
            result.stability = _stability(best, result.labels[rows], stage(progress, 0.9, 1))
        result.alternatives = [
            Alternative(each.k, each.method, silhouette(sample, each.labels, self.metric))
            for each in others[:_ALTERNATIVES]
        ]
        result._doubts = self._doubts(verdict, strays)
        return result

    def _choose_rows(self, prepared: PreparedData, progress: Progress) -> tuple[Ints, Ints]:
        """The objects to look for groups among, and the strays that were set aside."""
        data, random = self.data, np.random.default_rng(self.options.seed)
        drawn, wanted = draw_rows(len(data), random), self._ks[-1] if self._ks else 2
        rows = without_strays(data, by_content(data, drawn), progress)
        if self._ks and count_distinct(data.take(rows), self.metric, wanted) < wanted:
            different = choose_starts(prepared, 1, wanted, random, progress)[0]
            rows = by_content(data, np.union1d(drawn, different))
        return rows, np.setdiff1d(drawn, rows)

    def _doubts(self, verdict: Verdict, strays: Ints) -> list[str]:
        best, doubts, count = verdict.findings[0], [], len(self.data)
        if verdict.is_one_cloud and best.k > 1:
            doubts.append("The objects seem to form one cloud, which these clusters merely cut up.")
        elif count < FEWEST_TO_JUDGE and best.touches:
            doubts.append(
                f"With only {counted(count, 'object')}, groups cannot be told from chance."
            )
        if self._ks is None and best.touches and best.k == MOST_TOUCHING_GROUPS:
            doubts.append(
                f"No more than {best.k} touching groups are tried, and there may be more. Give ks."
            )
        if len(strays):
            named = [name_or_place(self.data.ids, at) for at in strays[:_STRAYS_NAMED].tolist()]
            among = f" among the {MOST_SAMPLED:,} sampled" if count > MOST_SAMPLED else ""
            doubts.append(
                f"{counted(len(strays), 'object')}{among} lay far from all others, and had no say "
                f"in the groups: {', '.join(named)}{', ...' * (len(strays) > len(named))}. Each "
                "has the label that fits it best. Check for mistyped cells."
            )
        return doubts

    @classmethod
    def warm_up_steps(cls) -> list[Callable[[], object]]:
        return []  # its kernels are those of k-means, trees and neighbours

    @classmethod
    def findings(cls, reply: Document) -> list[str]:
        """The clusters, how they were found, how stable they are, and the other choices of k."""
        lines = [*super().findings(reply), reply["method"]]
        if reply["k"] > 1:
            lines.append(stability_line(reply["stability"]))
        if others := [str(each["k"]) for each in reply["alternatives"]]:
            lines.append(f"The next best k: {', '.join(others)}.")
        return lines


def _stability(finding: Finding, labels: Ints, progress: Progress) -> Floats:
    """That of each cluster of `labels`, when the steps of `finding` are taken on resamples."""
    draws, k = resamples(len(labels), _RESAMPLES), int(labels.max()) + 1
    return mean_matches(
        best_matches(labels[rows], finding.again(rows, paused_at(report, 0)), k)
        for rows, report in zip(draws, stages(progress, _RESAMPLES), strict=True)
    )


@taking(AutoOptions)
def auto_cluster(data: Intervals, options: AutoOptions) -> AutoClustering:
    """Finds the groups among some objects, and their number, with no metric or method to choose.

    It never reads the data's `classes`, except to score its result against them.

    Args:
        data: The objects.

    Returns:
        The groups, how they were found, and how sure they are.

    Examples:
        >>> lower = np.random.default_rng(0).normal(size=(90, 2))
        >>> widths = np.repeat([1, 4, 12], 30)[:, None]
        >>> result = sw.auto_cluster(sw.Intervals(lower - widths, lower + widths))
        >>> result.k, result.stability.tolist()
        (3, [1.0, 1.0, 1.0])
    """
    return AutoMethod(data, options).run(options.progress)
