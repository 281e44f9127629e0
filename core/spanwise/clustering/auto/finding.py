"""Decides how many groups a sample has, and which: clear ones, touching ones, or none."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from spanwise._engine.algebra import group_means, one_blas_thread
from spanwise._engine.arrays import Ints
from spanwise._engine.threads import Progress, paused_at, stage
from spanwise.clustering.auto.clear_groups import ClearGroups, find_clear_groups
from spanwise.clustering.auto.cloud import is_cloud
from spanwise.clustering.auto.consensus import Consensus
from spanwise.clustering.auto.sample import (
    FEWEST_TO_JUDGE,
    MOST_SAMPLED,
    Traits,
    blurred_traits,
    by_content,
    draw_rows,
    without_strays,
)
from spanwise.clustering.auto.views import KINDS, standardised
from spanwise.clustering.kmeans.restarts import count_distinct
from spanwise.costs import Cost
from spanwise.data.intervals import Intervals
from spanwise.metrics.metric import DEFAULT_METRIC

MOST_TOUCHING_GROUPS = 20

_OBJECTS_PER_GROUP, _FEW_GROUPS = 3, 4
_FEWEST_IN_A_CLOUD = 4  # distinct objects
_KIND_NAMES = ("position", "width", "skew")
_PARTING = 0.3  # of a column's variance that lies between the clusters, if they differ in it
_WIDE_GAP, _BROAD, _NESTED = 1.3, 0.5, 0.95
_SHRINKAGE_IF_TOUCHING = 0.4
_SECONDS_TO_TEST, _SECONDS_PER_OBJECT, _SECONDS_PER_CELL, _BYTES_PER_CELL = 1e-3, 15e-6, 1e-6, 300

_NO_GROUPS = "No groups: the objects form one cloud."
_TOUCHING = (
    "Groups that touch: what k-means and spectral clustering agree on, when they compare objects "
    "by the overlap of their cells, and by position and width."
)


class Finding(NamedTuple):
    """One partition of a sample, and how it was found."""

    labels: Ints
    method: str
    again: Callable[[Ints, Progress], Ints]
    """Takes the same steps on some rows of the sample."""
    shrinkage: float = _SHRINKAGE_IF_TOUCHING
    """What suits its discriminant."""

    @property
    def k(self) -> int:
        """The number of clusters."""
        return int(self.labels.max()) + 1

    @property
    def touches(self) -> bool:
        """Whether some of its clusters have no clear gap between them."""
        return self.method == _TOUCHING


class Verdict(NamedTuple):
    """The partitions of a sample, best first, and whether it has no groups at all."""

    findings: list[Finding]
    is_one_cloud: bool


def judge(sample: Intervals, ks: Sequence[int] | None, seed: int, progress: Progress) -> Verdict:
    """Partitions `sample` with each of `ks`, or with any k, and ranks the results."""
    count = len(sample)
    one = Finding(np.zeros(count, np.int64), _NO_GROUPS, lambda rows, _: np.zeros_like(rows))
    distinct = count_distinct(sample, DEFAULT_METRIC, max(ks or [MOST_TOUCHING_GROUPS, 1]) + 4)
    traits = blurred_traits(sample, np.random.default_rng(seed))
    most = max(count // _OBJECTS_PER_GROUP, min(count // 2, _FEW_GROUPS), min(count - 1, 2))
    tried = [k for k in ks or range(2, min(most, MOST_TOUCHING_GROUPS) + 1) if 1 < k <= distinct]
    if not tried or not len(traits.kinds):
        return Verdict([one._replace(method="All objects in one cluster.")], is_one_cloud=False)

    clear = find_clear_groups(traits, paused_at(progress, 0))
    is_one_cloud = clear is None and _is_one_cloud(traits, distinct)
    if clear is not None and ks is not None:
        possible = [k for k in tried if k <= clear.k]
        clear = clear.joined(possible[-1]) if possible else None
    first = [one] if is_one_cloud and (ks is None or 1 in ks) else []
    if clear is not None and _leaves_only_clouds(traits, clear):
        first = [_from_clear(clear, traits)]
        tried = [k for k in tried if k != clear.k]
    touching = _touching(sample, tried, seed, stage(progress, 0.2, 1)) if tried else []
    if (
        clear is not None
        and not first
        and _is_broad(traits, clear)
        and _cuts_across(touching[0].labels, clear)
    ):
        first = [_from_clear(clear, traits)]
        touching = [each for each in touching if each.k != clear.k]
    return Verdict(first + touching, is_one_cloud)


def has_no_groups(data: Intervals, progress: Progress) -> bool:
    """Whether `auto_cluster` would find just one cloud in `data`."""
    rows = by_content(data, draw_rows(len(data), np.random.default_rng(0)))
    with one_blas_thread():
        sample = data.take(without_strays(data, rows, progress))
        traits = blurred_traits(sample, np.random.default_rng(0))
        distinct = count_distinct(sample, DEFAULT_METRIC, _FEWEST_IN_A_CLOUD)
        return _is_one_cloud(traits, distinct) and find_clear_groups(traits, progress) is None


def cloud_test_cost(data: Intervals) -> Cost:
    """Estimates the cost of `has_no_groups`."""
    size = min(len(data), MOST_SAMPLED)
    seconds = _SECONDS_TO_TEST + size * (_SECONDS_PER_OBJECT + data.n_features * _SECONDS_PER_CELL)
    return Cost(seconds, size * data.n_features * _BYTES_PER_CELL)


def _is_one_cloud(traits: Traits, distinct: int) -> bool:
    can_tell = len(traits.columns) >= FEWEST_TO_JUDGE and distinct >= _FEWEST_IN_A_CLOUD
    return can_tell and len(traits.kinds) > 0 and is_cloud(traits)


def _leaves_only_clouds(traits: Traits, clear: ClearGroups) -> bool:
    """Whether the objects' offsets from the means of their `clear` groups hint at no others.

    Real data have many narrow gaps that mean little, so those must explain all that features share.
    """
    labels = clear.labels
    offsets = traits.columns - group_means(traits.columns, labels)[labels]
    spreads = np.sqrt(group_means(np.square(offsets), labels))[labels]
    within = Traits(standardised(offsets / np.where(spreads > 0, spreads, 1)), traits.kinds)
    is_wide = clear.clarity > _WIDE_GAP
    return is_cloud(within, may_slant=is_wide) if len(labels) >= FEWEST_TO_JUDGE else is_wide


def _is_broad(traits: Traits, clear: ClearGroups) -> bool:
    """Whether wide gaps part many features. In one alone, they may be those of a flag or a code."""
    features = int(np.bincount(traits.kinds).max())
    parted = np.bincount(_parting_kinds(traits, clear), minlength=len(KINDS))
    return clear.clarity > _WIDE_GAP and max(parted.tolist()) >= _BROAD * features


def _parting_kinds(traits: Traits, clear: ClearGroups) -> Ints:
    """The kind of each column in which the `clear` groups differ much, or else most."""
    labels = clear.labels
    between = group_means(traits.columns, labels)[labels].var(axis=0) / traits.columns.var(axis=0)
    kinds: Ints = traits.kinds[between >= min(_PARTING + clear.k / len(labels), between.max())]
    return kinds


def _cuts_across(labels: Ints, clear: ClearGroups) -> bool:
    """Whether the clusters of `labels` ignore the `clear` gaps, or have nothing to add to them."""
    table = np.zeros((labels.max() + 1, clear.k))
    np.add.at(table, (labels, clear.labels), 1)
    is_finer = len(table) > clear.k and table.max(axis=1).sum() >= _NESTED * len(labels)
    return not is_finer


def _from_clear(clear: ClearGroups, traits: Traits) -> Finding:
    labels, parting = clear.labels, _parting_kinds(traits, clear)
    kinds = " and ".join(_KIND_NAMES[kind] for kind in KINDS if kind in parting)
    method = (
        f"Groups with clear gaps between them, which differ in {kinds}: Ward's tree, with clusters "
        "joined wherever no gap parts them."
    )
    shrinkage = min(0.1, len(traits.kinds) / (4 * len(labels)))
    return Finding(labels, method, clear.again, shrinkage)


def _touching(sample: Intervals, ks: Sequence[int], seed: int, progress: Progress) -> list[Finding]:
    """The consensus at each of `ks`, best first."""
    share = [0.0]
    most = min(
        max(*ks, MOST_TOUCHING_GROUPS), len(sample)
    )  # so that a k gives the same when asked for
    consensus = Consensus(sample, most, seed, lambda _: progress(share[0]))

    def at(k: int) -> Finding:
        def again(rows: Ints, report: Progress) -> Ints:
            if len(rows) <= k:
                return np.arange(len(rows))
            return Consensus(sample.take(rows), k, seed, report).labels(k)

        share[0] = ks.index(k) / len(ks)
        return Finding(consensus.labels(k), _TOUCHING, again)

    found = [at(k) for k in ks]
    return sorted(found, key=lambda each: -consensus.merit(each.labels)) if len(ks) > 1 else found
