"""Decides how many groups a sample has, and which: clear ones, touching ones, or none."""

from collections.abc import Callable, Sequence
from functools import cache, cached_property, partial
from typing import NamedTuple

import numpy as np

from spanwise._engine.algebra import group_means, one_blas_thread
from spanwise._engine.arrays import Ints
from spanwise._engine.threads import Progress, paused_at
from spanwise.clustering.auto.clear_groups import ClearGroups, find_clear_groups
from spanwise.clustering.auto.cloud import is_cloud
from spanwise.clustering.auto.consensus import Consensus
from spanwise.clustering.auto.faint_groups import FaintGroups, find_faint_groups
from spanwise.clustering.auto.sample import (
    FEWEST_TO_JUDGE,
    METRIC,
    MOST_SAMPLED,
    USUAL_GROUP,
    choose_sample,
    sampling_cost,
)
from spanwise.clustering.auto.traits import Traits, blurred_traits
from spanwise.clustering.auto.views import KINDS, standardised
from spanwise.clustering.kmeans.kmeans_options import count_distinct
from spanwise.costs import Cost
from spanwise.data.intervals import Intervals
from spanwise.metrics.prepared import PreparedData
from spanwise.parts import Parts

MOST_TOUCHING_GROUPS = 20

_KIND_NAMES = ("position", "width", "skew")
_OBJECTS_PER_GROUP, _FEW_GROUPS = 3, 4
_FEWEST_IN_A_CLOUD = 4  # distinct objects
_PARTING = 0.3  # of a column's variance that lies between the clusters, if they differ in it
_WIDE_GAP = 1.3  # as a clarity
_BROAD = 0.5  # of the features
_NESTED = 0.95  # of the objects
_SHRINKAGE_IF_TOUCHING, _MOST_SHRINKAGE_IF_PARTED = 0.4, 0.1
_SECONDS_TO_TEST, _SECONDS_PER_OBJECT, _SECONDS_PER_CELL, _BYTES_PER_CELL = 1e-3, 15e-6, 1e-6, 300

_BY_CONSENSUS = (
    "what k-means and spectral clustering agree on, when they compare objects by the overlap of "
    "their cells, and by position and width."
)


class Finding(NamedTuple):
    """One partition of a sample, and how it was found."""

    labels: Ints
    method: str
    again: Callable[[Ints, Progress], Ints]
    """Takes the same steps on some rows of the sample."""
    is_parted: bool = True
    """Whether something in the data parts its clusters, and not just a consensus."""

    @property
    def k(self) -> int:
        """The number of clusters."""
        return int(self.labels.max()) + 1

    def shrinkage(self, features: int) -> float:
        """What suits its discriminant. Parted groups may be long and slanted, and need little."""
        if self.is_parted:
            return min(_MOST_SHRINKAGE_IF_PARTED, features / (2 * len(self.labels)))
        return _SHRINKAGE_IF_TOUCHING


class Evidence:
    """What a `sample` shows of groups. Each part is looked for when it is first asked about."""

    def __init__(self, sample: Intervals, seed: int, progress: Progress) -> None:
        self.sample, self.seed, self._progress = sample, seed, progress
        self.traits = blurred_traits(sample, np.random.default_rng(seed))

    @cached_property
    def clear(self) -> ClearGroups | None:
        """The finest groups that gaps part."""
        return find_clear_groups(self.traits, self._progress) if len(self.traits.kinds) else None

    @cached_property
    def faint(self) -> FaintGroups | None:
        """Groups in what otherwise seems to be one cloud."""
        return find_faint_groups(self.traits, self._progress) if self._seems_one_cloud else None

    @property
    def is_one_cloud(self) -> bool:
        """Whether there are enough objects to show groups, and they show none."""
        return self._seems_one_cloud and self.faint is None

    @cached_property
    def _seems_one_cloud(self) -> bool:
        distinct = count_distinct(self.sample, METRIC, _FEWEST_IN_A_CLOUD)
        can_tell = len(self.sample) >= FEWEST_TO_JUDGE and distinct >= _FEWEST_IN_A_CLOUD
        return can_tell and len(self.traits.kinds) > 0 and is_cloud(self.traits) and not self.clear


def has_no_groups(data: Intervals, progress: Progress) -> bool:
    """Whether `auto_cluster` would find just one cloud in `data`."""
    with one_blas_thread():
        rows, _ = choose_sample(PreparedData(data, METRIC), 0, progress)
        return Evidence(data.take(rows), 0, progress).is_one_cloud


def cloud_test_cost(data: Intervals) -> Cost:
    """Estimates the cost of `has_no_groups`."""
    size = min(len(data), MOST_SAMPLED)
    seconds = _SECONDS_TO_TEST + size * (_SECONDS_PER_OBJECT + data.n_features * _SECONDS_PER_CELL)
    return Cost(seconds, size * data.n_features * _BYTES_PER_CELL).then(sampling_cost(data))


def rank_partitions(
    evidence: Evidence, ks: Sequence[int] | None, parts: Parts, progress: Progress
) -> list[Finding]:
    """Partitions of the sample with each of `ks`, or with any k, best first."""
    sample, traits = evidence.sample, evidence.traits
    whole = Finding(np.zeros(len(sample), np.int64), "All objects in one cluster.", _as_one)
    tried = _possible(sample, ks)
    if not tried or not len(traits.kinds):
        return [whole]
    ranked = _by_consensus(sample, tried, evidence.seed, parts, progress)
    first, clear = None, evidence.clear
    if evidence.is_one_cloud:
        first = whole._replace(method="No groups: the objects form one cloud.")
    elif evidence.faint is not None:
        first = Finding(*evidence.faint)
    elif clear is not None and _prevails(clear, traits, ranked[0].labels):
        ranked = [_keeping_whole(each, clear, traits) for each in ranked]
        reached = [clear.k] if ks is None else [k for k in tried if k <= clear.k]
        if clear.k in reached:
            first = _from_clear(clear, traits)
        elif reached:
            first = next((each for each in ranked if each.k == reached[-1]), None)
    if first is None or (ks is not None and first.k not in ks):
        return ranked
    return [first, *(each for each in ranked if each.k != first.k)]


def _as_one(rows: Ints, progress: Progress) -> Ints:
    return np.zeros_like(rows)


def _possible(sample: Intervals, ks: Sequence[int] | None) -> list[int]:
    """Those of `ks` above 1 that `sample` allows. By default, groups have a few members each."""
    count = len(sample)
    most = max(count // _OBJECTS_PER_GROUP, min(count // 2, _FEW_GROUPS), min(count - 1, 2))
    wanted = ks or range(1, min(max(most, 1), MOST_TOUCHING_GROUPS) + 1)
    distinct = count_distinct(sample, METRIC, wanted[-1])
    return [k for k in wanted if 1 < k <= distinct]


def _prevails(clear: ClearGroups, traits: Traits, rival: Ints) -> bool:
    """Whether the `clear` groups say more about the objects than the labels `rival` do.

    Real data have many narrow gaps that mean little, such as those of a flag or a code. So the
    groups must explain all that the features share, or have wide gaps in many features.
    """
    labels, is_wide = clear.labels, clear.clarity > _WIDE_GAP
    offsets = traits.columns - group_means(traits.columns, labels)[labels]
    spreads = np.sqrt(group_means(np.square(offsets), labels))[labels]
    within = Traits(standardised(offsets / np.where(spreads > 0, spreads, 1)), traits.kinds)
    if len(labels) >= FEWEST_TO_JUDGE and is_cloud(within, may_slant=is_wide):
        return True
    parted, features = np.bincount(_parting_kinds(traits, labels)), np.bincount(traits.kinds)
    is_finer = rival.max() > labels.max() and _lies_within(rival, labels)
    # Where there are objects enough to judge, groups of three or four are chance, and not detail.
    is_finer &= not FEWEST_TO_JUDGE <= len(labels) < USUAL_GROUP * (rival.max() + 1)
    return bool(is_wide and parted.max() >= _BROAD * features.max() and not is_finer)


def _lies_within(finer: Ints, coarser: Ints) -> bool:
    """Whether nearly all members of each cluster of `finer` share one of `coarser`."""
    table = np.zeros((finer.max() + 1, coarser.max() + 1))
    np.add.at(table, (finer, coarser), 1)
    return bool(table.max(axis=1).sum() >= _NESTED * len(finer))


def _parting_kinds(traits: Traits, labels: Ints) -> Ints:
    """The kind of each column in which the clusters of `labels` differ much, or else most."""
    between = group_means(traits.columns, labels)[labels].var(axis=0) / traits.columns.var(axis=0)
    by_chance = (labels.max() + 1) / len(labels)
    kinds: Ints = traits.kinds[between >= min(_PARTING + by_chance, between.max())]
    return kinds


def _from_clear(clear: ClearGroups, traits: Traits) -> Finding:
    parting = _parting_kinds(traits, clear.labels)
    kinds = " and ".join(_KIND_NAMES[kind] for kind in KINDS if kind in parting)
    method = (
        f"Groups with clear gaps between them, which differ in {kinds}: Ward's tree, with clusters "
        "joined wherever no gap parts them."
    )
    return Finding(clear.labels, method, clear.again)


def _keeping_whole(agreed: Finding, clear: ClearGroups, traits: Traits) -> Finding:
    """A partition into as many clusters as were `agreed` on, which splits no group needlessly."""
    if agreed.k > clear.k:
        return agreed._replace(method=f"More clusters than the {clear.k} groups: {_BY_CONSENSUS}")
    if agreed.k == clear.k:
        return _from_clear(clear, traits)
    method = f"The {clear.k} groups that have clear gaps between them, with the nearest joined."
    if _lies_within(clear.labels, agreed.labels):
        return agreed._replace(method=method)
    joined = clear.joined(agreed.k)
    return Finding(joined.labels, method, joined.again)


def _by_consensus(
    sample: Intervals, ks: Sequence[int], seed: int, parts: Parts, progress: Progress
) -> list[Finding]:
    """The consensus at each of `ks`, best first."""
    # At least as many eigenvectors as by default, so that an alternative's k gives that partition.
    most = min(max(*ks, MOST_TOUCHING_GROUPS), len(sample))
    consensus = cache(partial(Consensus, sample, most, seed, paused_at(progress, 0)))

    def judge(k: int, report: Progress) -> tuple[Ints, float]:
        labels = consensus().labels(k)
        report(1)
        return labels, consensus().merit(labels) if len(ks) > 1 else 0

    def again(k: int, rows: Ints, report: Progress) -> Ints:
        if len(rows) <= k:
            return np.arange(len(rows))
        return Consensus(sample.take(rows), k, seed, report).labels(k)

    found = sorted(
        zip(ks, parts.each(ks, judge, progress), strict=True), key=lambda each: -each[1][1]
    )
    method = f"Groups that touch: {_BY_CONSENSUS}"
    return [Finding(labels, method, partial(again, k), is_parted=False) for k, (labels, _) in found]
