"""Clustering with no options, as a method: its options, estimate, result and reply."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Annotated, Any, ClassVar, NamedTuple

import numpy as np

from spanwise._engine.algebra import one_blas_thread
from spanwise._engine.arrays import Ints
from spanwise._engine.groups import Groups, first_appearances, group
from spanwise._engine.threads import Progress, no_progress, paused_at, stage
from spanwise.clustering.auto.clear_groups import MOST_CLEAR_GROUPS
from spanwise.clustering.auto.discriminant import Discriminant, model_numbers
from spanwise.clustering.auto.finding import (
    MOST_TOUCHING_GROUPS,
    Evidence,
    Finding,
    rank_partitions,
)
from spanwise.clustering.auto.sample import (
    FEWEST_TO_JUDGE,
    METRIC,
    MOST_SAMPLED,
    by_content,
    choose_sample,
    sampling_cost,
)
from spanwise.clustering.clustering_method import (
    PartitionMethod,
    PartitionOptions,
    PartitionReply,
    describing_cost,
)
from spanwise.clustering.kmeans.kmeans_options import check_distinct, count_distinct
from spanwise.clustering.kmeans.runs import too_few_distinct
from spanwise.clustering.partition import Partition, silhouette
from spanwise.clustering.prototypes import Prototypes, best_prototypes
from spanwise.clustering.prototypes.seeding import choose_starts
from spanwise.clustering.stability.resampling import (
    best_matches,
    instability_warnings,
    mean_matches,
    resamples,
    stability_line,
)
from spanwise.costs import Cost, terms_cost
from spanwise.data.intervals import Intervals
from spanwise.data.names import name_or_place
from spanwise.declaration import BYTES_PER_NUMBER, seed_option
from spanwise.errors import counted, invalid_parameter, renaming
from spanwise.metrics.metric import Metric, check_metric
from spanwise.metrics.prepared import PreparedData
from spanwise.metrics.wild_cells import wild_members
from spanwise.options import option, taking
from spanwise.parts import Parts
from spanwise.reply_fields import Document, Fields

_MOST_K, _MOST_KS = 2 * MOST_CLEAR_GROUPS, 50
_RESAMPLES, _ALTERNATIVES, _STRAYS_NAMED = 10, 3, 5
_LIKELY_K = 10

_SECONDS_TO_START, _SECONDS_PER_SAMPLED, _SECONDS_PER_SAMPLED_CELL = 0.015, 140e-6, 2.5e-6
_SECONDS_PER_K, _SECONDS_PER_SAMPLED_AND_CLUSTER = 1e-3, 0.6e-6
_TERMS_PER_CELL, _BYTES_PER_SAMPLED_CELL = 2500, 500


@dataclass
class AutoOptions(PartitionOptions):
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


class _Found(NamedTuple):
    """What was found on a sample: its `rows`, and their partitions, best first."""

    rows: Ints
    strays: Ints
    ranked: list[Finding]
    resampled: list[tuple[Ints, Ints]]
    """For each resample, its places in the sample, and the labels that the best's steps give."""
    doubts: list[str]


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

    def __init__(
        self, prepared: PreparedData, rule: Discriminant, found: _Found, progress: Progress
    ) -> None:
        by_rule, _ = rule.classify(prepared.data, np.arange(len(rule.means)), progress)
        labels, firsts = first_appearances(by_rule)
        super().__init__(prepared, labels)
        best, *others = found.ranked
        self.k, self.method = len(firsts), best.method
        sampled = labels[found.rows]
        self.stability = mean_matches(
            best_matches(sampled[rows], again, int(sampled.max()) + 1)
            for rows, again in found.resampled
        )
        sample = prepared.data.take(found.rows)
        self.alternatives = [_alternative(sample, each) for each in others[:_ALTERNATIVES]]
        self._rule, self._priority = rule.take(by_rule[firsts]), np.argsort(by_rule[firsts])
        self._strays, self._doubts = found.strays, found.doubts

    @property
    def warnings(self) -> list[str]:
        """Reasons to doubt the result, each a sentence."""
        return self._doubts + instability_warnings(self.stability)

    @cached_property
    def _shaping_labels(self) -> Ints:
        aside = np.union1d(self._strays, wild_members(self._prepared.data, self.labels))
        if not len(aside):
            return self.labels
        labels = self.labels.copy()
        labels[aside] = -1
        return labels

    def _prototypes(self, progress: Progress = no_progress) -> Prototypes:
        """Without strays and wild members, each of which could drag a mean far from the rest."""
        if self._shaping_labels is self.labels:
            return self._find_best(progress)
        members, starts = group(self._shaping_labels + 1, self.k + 1)
        shaping = Groups(members[starts[1] :], starts[1:] - starts[1])
        return best_prototypes(self._prepared, shaping, progress)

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
        return check_metric(self.data, METRIC)

    def check(self) -> None:
        k, ks = self.options.k, self.options.ks
        if k is not None and ks is not None:
            raise invalid_parameter("ks", "cannot be given together with k. Give one of them.")
        if ks is not None and not 1 <= len(ks) <= _MOST_KS:
            raise invalid_parameter("ks", f"must have 1 to {_MOST_KS} values.")
        self._ks = [k] if k is not None else ks and sorted(set(ks))
        if self._ks:
            with self._naming_k():
                check_distinct(self.data, self.metric, self._ks[-1])

    @property
    def likely_k(self) -> int:
        return self._ks[-1] if self._ks else _LIKELY_K

    def cost(self) -> Cost:
        data, ks = self.data, self._ks or range(2, MOST_TOUCHING_GROUPS + 1)
        size, k = min(len(data), MOST_SAMPLED), self.likely_k
        tried = [*ks, *[k] * _RESAMPLES]
        seconds = _SECONDS_TO_START + len(tried) * _SECONDS_PER_K
        seconds += size * (_SECONDS_PER_SAMPLED + data.n_features * _SECONDS_PER_SAMPLED_CELL)
        seconds += size * sum(k + k**2 / 150 for k in tried) * _SECONDS_PER_SAMPLED_AND_CLUSTER
        cost = Cost(seconds, size * (data.n_features * _BYTES_PER_SAMPLED_CELL + 100 * max(ks)))
        cost = cost.then(terms_cost(len(data) * data.n_features * (_TERMS_PER_CELL + 8 * k)))
        cost = cost.then(sampling_cost(data))
        return cost.then(describing_cost(data, self.metric, k))

    def reply_bytes(self) -> int:
        k = self._ks[-1] if self._ks else MOST_TOUCHING_GROUPS
        return self.partition_bytes(k) + model_numbers(self.data.n_features, k) * BYTES_PER_NUMBER

    def run(self, progress: Progress) -> AutoClustering:
        data, seed, prepared = self.data, self.options.seed, PreparedData(self.data, self.metric)
        choosing = 0.9 * MOST_SAMPLED / (MOST_SAMPLED + len(data) / 500)
        with one_blas_thread():
            rows, strays = self._choose_rows(prepared, paused_at(progress, 0))
            evidence = Evidence(data.take(rows), seed, paused_at(progress, 0))
            ranked = rank_partitions(
                evidence, self._ks, self.parts, stage(progress, 0, 0.6 * choosing)
            )
            best = ranked[0]
            rule = Discriminant.fit(evidence.sample, best.labels, best.shrinkage(data.n_features))
            resampled = _resampled(best, self.parts, stage(progress, 0.6 * choosing, choosing))
            found = _Found(
                rows, strays, ranked, resampled, self._find_doubts(evidence, best, strays)
            )
            result = AutoClustering(prepared, rule, found, stage(progress, choosing, 1))
        if self._ks and result.k < self._ks[0]:
            with self._naming_k():
                raise too_few_distinct(result.k)
        return result

    def _naming_k(self) -> AbstractContextManager[None]:
        """Reports a fault of k under the option that gave it."""
        return renaming(lambda field: field if self.options.ks is None else "ks")

    def _choose_rows(self, prepared: PreparedData, progress: Progress) -> tuple[Ints, Ints]:
        """As `choose_sample`, but with as many different objects as the highest k needs."""
        data, seed = self.data, self.options.seed
        rows, strays = choose_sample(prepared, seed, progress)
        if self._ks and count_distinct(data.take(rows), METRIC, k := self._ks[-1]) < k:
            different = choose_starts(prepared, 1, k, np.random.default_rng(seed), progress)[0]
            rows = by_content(data, np.union1d(rows, different))
        return rows, np.setdiff1d(strays, rows)

    def _find_doubts(self, evidence: Evidence, best: Finding, strays: Ints) -> list[str]:
        doubts, count = [], len(self.data)
        if evidence.is_one_cloud and best.k > 1:
            doubts.append("The objects seem to form one cloud, which these clusters merely cut up.")
        elif count < FEWEST_TO_JUDGE and not best.is_parted:
            doubts.append(
                f"With only {counted(count, 'object')}, groups cannot be told from chance."
            )
        most = MOST_CLEAR_GROUPS if best.is_parted else MOST_TOUCHING_GROUPS
        if self._ks is None and best.k >= most:
            doubts.append(f"There may be more groups: few above {most} are looked for. Give ks.")
        if len(strays):
            named = [name_or_place(self.data.ids, at) for at in strays[:_STRAYS_NAMED].tolist()]
            more = f" and {len(strays) - len(named)} more" * (len(strays) > len(named))
            doubts.append(
                f"{'At least ' * (count > MOST_SAMPLED)}{counted(len(strays), 'object')} lay far "
                f"from all others, and had no say in the groups: {', '.join(named)}{more}. Each "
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


def _alternative(sample: Intervals, finding: Finding) -> Alternative:
    """Scored on the labels that its model would give."""
    rule = Discriminant.fit(sample, finding.labels, finding.shrinkage(sample.n_features))
    labels, _ = rule.classify(sample, np.arange(finding.k), no_progress)
    return Alternative(finding.k, finding.method, silhouette(sample, labels, METRIC))


def _resampled(finding: Finding, parts: Parts, progress: Progress) -> list[tuple[Ints, Ints]]:
    """Some resamples, each with the labels that the steps of `finding` give it."""
    draws = list(resamples(len(finding.labels), _RESAMPLES))
    found = parts.each(draws, lambda rows, step: finding.again(rows, paused_at(step, 0)), progress)
    return list(zip(draws, found, strict=True))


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
    return AutoMethod(data, options).result()
