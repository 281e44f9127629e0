"""Agglomerative clustering: the tree, and its cuts."""

import sys
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from spanwise.arrays import Floats, Ints
from spanwise.clustering.partition import Cluster, Partition, check_k
from spanwise.clustering.tree import dendrogram
from spanwise.clustering.tree.builder import agglomerate
from spanwise.clustering.tree.forest import Linkage
from spanwise.clustering.tree.spanning import spanning_tree
from spanwise.errors import check_choice, check_number, invalid_parameter
from spanwise.groups import first_appearances
from spanwise.intervals import Intervals
from spanwise.metrics.metric import Metric, check_metric
from spanwise.metrics.saturation import metric_warnings
from spanwise.metrics.space import Space
from spanwise.parallel import Progress, no_progress
from spanwise.quality import Quality

LINKAGES = {linkage.name.lower(): linkage for linkage in Linkage}
DEFAULT_LINKAGE = "complete"


class Tree:
    """`merges` is SciPy's linkage matrix. `labels`, `clusters` and `quality` describe `partition`,
    the cut that was asked for, and are None without one.
    """

    def __init__(self, space: Space, merges: Floats, k: int | None, height: float | None) -> None:
        self._space = space
        self.metric = space.metric
        self.merges = merges
        self.partition = None if k is None and height is None else self.cut(k=k, height=height)

    @classmethod
    def from_merges(
        cls,
        data: Intervals,
        metric: Metric | None,
        merges: ArrayLike,
        *,
        k: int | None = None,
        height: float | None = None,
    ) -> Self:
        """A tree that was built earlier, from its `merges`."""
        matrix = np.array(merges, np.float64).reshape(-1, 4)
        joined, sizes = np.sort(matrix[:, :2], axis=None), np.r_[np.ones(len(data)), matrix[:, 3]]
        if not (
            len(matrix) == len(data) - 1
            and np.array_equal(joined, np.arange(2 * len(matrix)))
            and (np.arange(len(data), len(data) + len(matrix)) > matrix[:, :2].T).all()
            and np.array_equal(matrix[:, 3], sizes[matrix[:, :2].astype(int)].sum(axis=1))
        ):
            raise invalid_parameter("merges", "must be the linkage matrix of a tree of these data.")
        return cls(Space(data, metric), matrix, k, height)

    def cut(self, *, k: int | None = None, height: float | None = None) -> Partition:
        """Exactly `k` clusters, or those that the merges up to and including `height` make."""
        check_cut(len(self._space), k, height)
        if k is not None:
            applied = len(self._space) - int(k)
        elif height is not None:
            applied = int(np.searchsorted(self.merges[:, 2], height, side="right"))
        else:
            raise invalid_parameter("k", "is missing. Give k or height.")
        labels, _ = first_appearances(dendrogram.top_nodes(self.merges, applied))
        return Partition(self._space, labels)

    @cached_property
    def leaf_order(self) -> Ints:
        """The objects from left to right, as a dendrogram draws them."""
        return dendrogram.leaf_order(self.merges)

    @property
    def labels(self) -> Ints | None:
        return None if self.partition is None else self.partition.labels

    @property
    def clusters(self) -> list[Cluster] | None:
        return None if self.partition is None else self.partition.clusters

    @property
    def quality(self) -> Quality | None:
        return None if self.partition is None else self.partition.quality

    @property
    def warnings(self) -> list[str]:
        return metric_warnings(self._space.data, self.metric)


def check_cut(count: int, k: int | None, height: float | None) -> None:
    if k is not None and height is not None:
        raise invalid_parameter("height", "cannot be given together with k. Give one of them.")
    if k is not None:
        check_k(k, count)
    if height is not None:
        check_number("height", height, sys.float_info.max)


def hierarchical(
    data: Intervals,
    metric: Metric | None = None,
    linkage: str = DEFAULT_LINKAGE,
    *,
    k: int | None = None,
    height: float | None = None,
    memory: float | None = None,
    progress: Progress = no_progress,
) -> Tree:
    """The tree of `data`, cut at `k` or `height` if one is given.

    `memory` is the most bytes of distances to keep: by default 3 GB, or half of what is available.
    With less than it wants, the tree computes some distances again.
    """
    metric = check_metric(data, metric)
    check_choice("linkage", linkage, LINKAGES)
    check_cut(len(data), k, height)
    if memory is not None:
        check_number("memory", memory, sys.maxsize)
    space = Space(data, metric)
    merges = _build(space, LINKAGES[linkage], None if memory is None else int(memory), progress)
    progress(1.0)
    return Tree(space, merges, k, height)


def _build(space: Space, linkage: Linkage, memory: int | None, progress: Progress) -> Floats:
    if linkage == Linkage.SINGLE:
        pairs, heights = spanning_tree(space, progress)
    else:
        pairs, heights = agglomerate(space, linkage, memory, progress)
    order = np.argsort(heights, kind="stable")
    # These two only compare distances, so they leave the root until now.
    only_ranks = linkage in (Linkage.SINGLE, Linkage.COMPLETE)
    if linkage == Linkage.WARD or (only_ranks and space.metric.power == 2):
        heights = np.sqrt(heights)
    return dendrogram.to_linkage_matrix(pairs, np.ldexp(heights, space.frame.unit), order)
