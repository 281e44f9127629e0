"""Agglomerative clustering: the tree, and its cuts."""

import sys
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.groups import first_appearances
from spanwise._engine.threads import Progress, no_progress
from spanwise.clustering.hierarchical import linkage_matrix
from spanwise.clustering.hierarchical.exemplars import find_exemplars, most_exemplars
from spanwise.clustering.hierarchical.linkage_state import Linkage
from spanwise.clustering.hierarchical.merges import exact_merges, group_count, two_stage_merges
from spanwise.clustering.model import Model
from spanwise.clustering.partition import Cluster, Partition
from spanwise.clustering.presenting import picture, summary
from spanwise.clustering.prototypes import Prototypes, in_data_units
from spanwise.data.intervals import Intervals
from spanwise.errors import check_choice, check_k, check_number, invalid_parameter
from spanwise.metrics.metric import Metric, check_metric
from spanwise.metrics.prepared import PreparedData
from spanwise.metrics.saturation import metric_warnings
from spanwise.quality import Quality
from spanwise.quality.cophenetic import cophenetic

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

LINKAGES = {linkage.name.lower(): linkage for linkage in Linkage}
DEFAULT_LINKAGE = "complete"
STRATEGIES = ("exact", "two_stage")


class _Leaves:
    """What all cuts of a tree share. It is apart from the tree so that none refers back to that."""

    def __init__(self, prepared: PreparedData, merges: Floats) -> None:
        self._prepared, self._merges = prepared, merges
        self._cophenetic: list[float | None] = []

    @cached_property
    def order_and_joins(self) -> tuple[Ints, Floats]:
        return linkage_matrix.leaves(self._merges)

    def cophenetic(self, progress: Progress) -> float | None:
        if not self._cophenetic:
            self._cophenetic.append(cophenetic(self._prepared, *self.order_and_joins, progress))
        return self._cophenetic[0]


class TreeCut(Partition):
    """A cut of a tree: a partition whose model has exemplars, up to `most`."""

    def __init__(self, prepared: PreparedData, labels: Ints, leaves: _Leaves, most: int) -> None:
        super().__init__(prepared, labels, leaves.cophenetic)
        self._most = most

    def _learned(self, progress: Progress) -> dict[str, object]:
        prepared, prototypes = self._prepared, self._prototypes().cells
        members, agreement = find_exemplars(prepared, self.labels, prototypes, self._most, progress)
        if not len(members):
            return {"agreement": agreement}
        exemplars = in_data_units(
            prepared, Prototypes(prepared.cells[members], members), self.labels
        )
        labels = self.labels[members]
        return {"agreement": agreement, "exemplars": exemplars, "exemplar_labels": labels}


class Tree:
    """`merges` is SciPy's linkage matrix. `labels`, `clusters`, `quality` and `model` describe
    `partition`, the cut that was asked for, and are None without one.

    `max_k` is the most clusters that it can be cut into: for an exact tree, all its objects.
    """

    def __init__(
        self,
        prepared: PreparedData,
        merges: Floats,
        k: int | None,
        height: float | None,
        max_k: int | None,
    ) -> None:
        self._prepared, self._leaves = prepared, _Leaves(prepared, merges)
        self.max_k = max_k or len(prepared)
        self.metric = prepared.metric
        self.merges = merges
        self.partition = None if k is None and height is None else self.cut(k=k, height=height)

    @classmethod
    def from_merges(
        cls,
        data: Intervals,
        metric: Metric | str | None,
        merges: ArrayLike,
        *,
        k: int | None = None,
        height: float | None = None,
        max_k: int | None = None,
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
        return cls(PreparedData(data, metric), matrix, k, height, max_k)

    def __repr__(self) -> str:
        return summary(self, len(self._prepared), self.metric, self.labels)

    def to_frame(self) -> "pd.DataFrame":
        """A pandas frame with each object's `label` and keys; or without a cut, with the merges."""
        import pandas as pd

        if self.partition is not None:
            return self.partition.to_frame()
        merges = pd.DataFrame(self.merges, columns=["left", "right", "height", "size"])
        return merges.astype({"left": int, "right": int, "size": int})

    def plot(self, kind: str | None = None, features: Sequence[str] = ()) -> "Figure":
        """A Matplotlib figure of the tree.

        kind: `dendrogram` (default), `boxes`, `profiles` or `heatmap`.
        features: For `boxes`, the two to draw. Default: two principal components.
        """
        shown = {"labels": self.labels, "merges": self.merges, "metric": self.metric}
        return picture(self._prepared.data, kind, **shown, features=features)

    def cut(self, *, k: int | None = None, height: float | None = None) -> Partition:
        """Exactly `k` clusters, or those that the merges up to and including `height` make."""
        check_cut(len(self._prepared), k, height, self.max_k)
        if k is not None:
            applied = len(self._prepared) - int(k)
        elif height is not None:
            applied = int(np.searchsorted(self.merges[:, 2], height, side="right"))
        else:
            raise invalid_parameter("k", "is missing. Give k or height.")
        labels, _ = first_appearances(linkage_matrix.top_nodes(self.merges, applied))
        most = most_exemplars(self._prepared.data, self.metric, self.approximate)
        return TreeCut(self._prepared, labels, self._leaves, most)

    @property
    def leaf_order(self) -> Ints:
        """The objects from left to right, as a dendrogram draws them."""
        return self._leaves.order_and_joins[0]

    @property
    def cophenetic(self) -> float | None:
        """The correlation of the objects' distances with the heights at which they join."""
        return self._leaves.cophenetic(no_progress)

    @property
    def approximate(self) -> bool:
        return self.max_k < len(self._prepared)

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
    def model(self) -> Model | None:
        return None if self.partition is None else self.partition.model

    @property
    def warnings(self) -> list[str]:
        approximate = (
            f"This tree is approximate: k-means put the objects into {self.max_k:,} groups, each "
            "of which merges at height 0, and the rest is the tree of their prototypes."
        )
        return [approximate] * self.approximate + metric_warnings(self._prepared.data, self.metric)


def check_cut(count: int, k: int | None, height: float | None, max_k: int | None = None) -> None:
    if k is not None and height is not None:
        raise invalid_parameter("height", "cannot be given together with k. Give one of them.")
    if k is not None:
        check_k(k, count)
        if max_k and k > max_k:
            raise invalid_parameter(
                "k",
                f"is more than the {max_k:,} groups of this two-stage tree. Ask for fewer, or "
                "build the tree again with this k.",
            )
    if height is not None:
        check_number("height", height, sys.float_info.max)


def hierarchical(
    data: Intervals,
    metric: Metric | str | None = None,
    linkage: str = DEFAULT_LINKAGE,
    *,
    k: int | None = None,
    height: float | None = None,
    strategy: str = STRATEGIES[0],
    memory: float | None = None,
    progress: Progress = no_progress,
) -> Tree:
    """The tree of `data`, cut at `k` or `height` if one is given.

    The `two_stage` strategy is for data too large for the exact tree: it joins small groups.
    `memory` is the most bytes of distances to keep: by default 3 GB, or half of what is available.
    With less than it wants, the tree computes some distances again.
    """
    metric = check_metric(data, metric)
    check_choice("linkage", linkage, LINKAGES)
    check_choice("strategy", strategy, STRATEGIES)
    check_cut(len(data), k, height)
    if memory is not None:
        check_number("memory", memory, sys.maxsize)
    prepared = PreparedData(data, metric)
    limit, max_k = None if memory is None else int(memory), None
    if strategy == "two_stage":
        groups = group_count(len(data), k)
        merges, max_k = two_stage_merges(prepared, LINKAGES[linkage], groups, limit, progress)
    else:
        merges = exact_merges(prepared, LINKAGES[linkage], limit, progress)
    progress(1.0)
    return Tree(prepared, merges, k, height, max_k)
