"""Agglomerative clustering: the tree, and its cuts."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.groups import first_appearances
from spanwise._engine.threads import Progress, no_progress
from spanwise.clustering.exemplars import ShapedPartition
from spanwise.clustering.explaining.explanation import Explanation
from spanwise.clustering.hierarchical import linkage_matrix
from spanwise.clustering.model import Model
from spanwise.clustering.partition import Cluster, Partition
from spanwise.clustering.presenting import Reportable, summary
from spanwise.data.intervals import Intervals
from spanwise.declaration import picture
from spanwise.errors import check_k, check_number, invalid_parameter
from spanwise.metrics.metric import Metric
from spanwise.metrics.prepared import PreparedData
from spanwise.metrics.saturation import metric_warnings
from spanwise.quality import Quality
from spanwise.quality.cophenetic import cophenetic

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


class _Leaves:
    """What all cuts of a tree share. It is apart from the tree so that none refers back to that."""

    def __init__(self, prepared: PreparedData, merges: Floats) -> None:
        self._prepared, self._merges = prepared, merges
        self._cophenetic: float | None = None
        self._has_cophenetic = False

    @cached_property
    def order_and_joins(self) -> tuple[Ints, Floats]:
        return linkage_matrix.leaves(self._merges)

    def cophenetic(self, progress: Progress) -> float | None:
        if not self._has_cophenetic:
            self._cophenetic = cophenetic(self._prepared, *self.order_and_joins, progress)
            self._has_cophenetic = True
        return self._cophenetic


class TreeCut(ShapedPartition):
    """A cut of a tree that has up to `max_k` clusters."""

    def __init__(self, prepared: PreparedData, labels: Ints, leaves: _Leaves, max_k: int) -> None:
        super().__init__(prepared, labels, leaves.cophenetic, is_hasty=max_k < len(prepared))
        self._max_k = max_k

    @property
    def warnings(self) -> list[str]:
        """Reasons to doubt the result, each a sentence."""
        return _approximation_warnings(len(self.labels), self._max_k) + super().warnings


class Tree(Reportable):
    """An agglomerative tree, as `hierarchical` builds it.

    Attributes:
        merges: SciPy's linkage matrix: for each merge, its two sides, its height and its size.
        partition: The cut that was asked for, or None. `labels`, `clusters`, `quality`, `model` and
            `explanation` are its own, and None without it.
        max_k: The most clusters that it can be cut into: for an exact tree, all its objects.
        metric: The metric used, with its defaults filled in.

    Examples:
        >>> data = sw.Intervals([[0], [1], [8]], [[2], [2], [9]])
        >>> sw.hierarchical(data, "hausdorff").merges.tolist()
        [[0.0, 1.0, 1.0, 2.0], [2.0, 3.0, 8.0, 3.0]]
    """

    def __init__(
        self,
        prepared: PreparedData,
        merges: Floats,
        *,
        k: int | None = None,
        height: float | None = None,
        max_k: int | None = None,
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
        """Makes a tree that was built earlier, so that it can be cut again.

        Args:
            data: Its objects.
            metric: Its metric.
            merges: Its linkage matrix.
            k: The number of clusters to cut it into, if any.
            height: Or the height at which to cut.
            max_k: For a two-stage tree, its `max_k`.

        Returns:
            The tree.
        """
        matrix = np.array(merges, np.float64).reshape(-1, 4)
        joined, sizes = np.sort(matrix[:, :2], axis=None), np.r_[np.ones(len(data)), matrix[:, 3]]
        if not (
            len(matrix) == len(data) - 1
            and np.array_equal(joined, np.arange(2 * len(matrix)))
            and (np.arange(len(data), len(data) + len(matrix)) > matrix[:, :2].T).all()
            and np.array_equal(matrix[:, 3], sizes[matrix[:, :2].astype(int)].sum(axis=1))
        ):
            raise invalid_parameter("merges", "must be the linkage matrix of a tree of these data.")
        return cls(PreparedData(data, metric), matrix, k=k, height=height, max_k=max_k)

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
        """Draws the tree.

        Args:
            kind: `dendrogram` (default), `boxes`, `profiles`, `silhouette` or `heatmap`.
            features: For `boxes`, the two to draw. Default: two principal components.

        Returns:
            A Matplotlib figure.
        """
        shown = {"labels": self.labels, "merges": self.merges, "metric": self.metric}
        return picture(self._prepared.data, kind, **shown, features=features)

    def cut(self, *, k: int | None = None, height: float | None = None) -> Partition:
        """Cuts the tree, without building it again.

        Args:
            k: Exactly this many clusters.
            height: Or the clusters that the merges up to and including this height make.

        Returns:
            The partition.
        """
        check_cut(len(self._prepared), k, height, self.max_k)
        if k is not None:
            applied = len(self._prepared) - int(k)
        elif height is not None:
            applied = int(np.searchsorted(self.merges[:, 2], height, side="right"))
        else:
            raise invalid_parameter("k", "is missing. Give k or height.")
        return TreeCut(self._prepared, labels_after(self.merges, applied), self._leaves, self.max_k)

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
        """Whether it was built in two stages, and so joins groups of objects."""
        return self.max_k < len(self._prepared)

    @property
    def labels(self) -> Ints | None:
        """Each object's cluster in the cut."""
        return None if self.partition is None else self.partition.labels

    @property
    def clusters(self) -> list[Cluster] | None:
        """The size, prototype and hull of each cluster of the cut."""
        return None if self.partition is None else self.partition.clusters

    @property
    def quality(self) -> Quality | None:
        """The indices that say how good the cut is."""
        return None if self.partition is None else self.partition.quality

    @property
    def explanation(self) -> Explanation | None:
        """What sets the clusters of the cut apart, and which objects are odd for theirs."""
        return None if self.partition is None else self.partition.explanation

    @property
    def model(self) -> Model | None:
        """What `assign` needs to label new objects as the cut does."""
        return None if self.partition is None else self.partition.model

    @property
    def warnings(self) -> list[str]:
        """Reasons to doubt the result, each a sentence."""
        if self.partition is not None:
            return self.partition.warnings
        said = _approximation_warnings(len(self._prepared), self.max_k)
        return said + metric_warnings(self._prepared.data, self.metric)


def check_cut(count: int, k: int | None, height: float | None, max_k: int | None = None) -> None:
    """Refuses a cut at `k` or `height` that a tree of `count` objects cannot have."""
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
        check_number("height", height, None)


def labels_after(merges: Floats, applied: int) -> Ints:
    """Each object's label once the first `applied` of the `merges` have been made."""
    return first_appearances(linkage_matrix.top_nodes(merges, applied))[0]


def _approximation_warnings(count: int, max_k: int) -> list[str]:
    if max_k == count:
        return []
    return [
        f"This tree is approximate: k-means put the objects into {max_k:,} groups, each "
        "of which merges at height 0, and the rest is the tree of their prototypes."
    ]
