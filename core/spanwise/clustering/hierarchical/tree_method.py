"""Hierarchical clustering as a method: its options, estimate, reply and downloads."""

import sys
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import chain
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import numpy as np

from spanwise._engine.arrays import Ints
from spanwise._engine.threads import Progress, no_progress
from spanwise.clustering.clustering_method import (
    ClusteringMethod,
    OptionalExplanation,
    PartitionOptions,
    PartitionsByK,
    describing_cost,
)
from spanwise.clustering.exemplars import exemplars_cost
from spanwise.clustering.hierarchical.builder import least_memory
from spanwise.clustering.hierarchical.by_search import boruvka_tree
from spanwise.clustering.hierarchical.early_merges import merge_early
from spanwise.clustering.hierarchical.linkage_state import Linkage
from spanwise.clustering.hierarchical.merges import exact_merges, two_stage_merges
from spanwise.clustering.hierarchical.small_groups import group_count
from spanwise.clustering.hierarchical.tree import Tree, check_cut, labels_after
from spanwise.clustering.hierarchical.tree_cost import exact_cost, two_stage_cost
from spanwise.clustering.model import Model
from spanwise.clustering.partition import Cluster, Partition
from spanwise.clustering.prototypes.medoids import EXACT_UP_TO
from spanwise.costs import Cost, preparing_cost
from spanwise.data.intervals import Intervals
from spanwise.declaration import (
    BYTES_PER_NUMBER,
    Download,
    Reply,
    metric_option,
    picture,
    warm_up_data,
)
from spanwise.errors import check_number, invalid_parameter
from spanwise.metrics.metric import Metric
from spanwise.metrics.prepared import PreparedData
from spanwise.options import Choices, option, python_only, taking
from spanwise.parts import Piece
from spanwise.quality import Quality
from spanwise.reply_fields import Document, ReplyPieces

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.figure import Figure

LINKAGES = {linkage.name.lower(): linkage for linkage in Linkage}

LinkageName = Annotated[str, Choices("Linkage", LINKAGES)]
Strategy = Annotated[str, Choices("Strategy", ("exact", "two_stage"))]


@dataclass
class TreeOptions(PartitionOptions):
    """The options of `hierarchical`."""

    metric: Metric | str | None = metric_option()
    linkage: LinkageName = option("How the distance between two clusters is taken.", "complete")
    _: KW_ONLY
    k: int | None = option("The number of clusters.", least=1)
    height: float | None = option("Cut the tree at this height, instead of giving k.", least=0)
    strategy: Strategy = option(
        "`two_stage` is approximate, for very large data: it joins small groups.", "exact"
    )
    memory: float | None = python_only(
        "The most bytes of distances to keep. With less than it wants, the tree computes some "
        "again. Default: 3 GB, or half of what is available."
    )


class TreeReply(Reply):
    """The tree, and the cut that was asked for."""

    linkage: LinkageName
    merges: Annotated[list[list[float]], "SciPy's linkage matrix: a, b, height, size."]
    leaf_order: list[int]
    strategy: Strategy
    approximate: Annotated[bool, "Whether it joins groups of objects."]
    max_k: Annotated[int, "The most clusters that it can be cut into."]
    labels: Annotated[list[int] | None, "Null, as are the rest, without k or height."]
    clusters: list[Cluster] | None
    quality: Quality | None
    model: Model | None
    explanation: OptionalExplanation = None


class _Cuts(PartitionsByK):
    """The cuts of one tree. It keeps the merges, and no working copy of the data."""

    def __init__(self, method: ClusteringMethod[Any, Any], shared: Piece) -> None:
        super().__init__(method, shared)
        self._merges, self._max_k = shared["merges"], shared["max_k"]
        self.cophenetic = shared["cophenetic"]

    @staticmethod
    def share(method: ClusteringMethod[Any, Any], ks: Sequence[int], progress: Progress) -> Piece:
        tree = method.varied(k=ks[-1]).run(progress)
        return {"merges": tree.merges, "max_k": tree.max_k, "cophenetic": tree.cophenetic}

    @staticmethod
    def costs(method: ClusteringMethod[Any, Any], ks: Sequence[int]) -> list[Cost]:
        assert isinstance(method, TreeMethod)
        building = method.varied(k=ks[-1]).building_cost()
        return [building, *(describing_cost(method.data, method.metric, k) for k in ks)]

    def partition(self, k: int, progress: Progress) -> Partition:
        prepared = PreparedData(self.method.data, self.method.metric)
        return Tree(prepared, self._merges, max_k=self._max_k).cut(k=k)

    def labels(self, k: int, progress: Progress) -> Ints:
        return labels_after(self._merges, len(self.method.data) - k)


class TreeMethod(ClusteringMethod[TreeOptions, Tree]):
    """The declaration of `hierarchical`."""

    name = "hierarchical"
    path = "/cluster/hierarchical"
    summary = "Hierarchical clustering"
    example: ClassVar[Mapping[str, Any]] = {"linkage": "complete", "k": 2}
    options_type = TreeOptions
    reply_type = TreeReply
    formats = ("csv", "parquet", "newick")
    plot_kinds = ("dendrogram", "boxes", "profiles", "silhouette", "heatmap")
    untuned_options = ("k", "metric", "height")
    builds_tree = True
    partitions_type = _Cuts

    def check(self) -> None:
        check_cut(len(self.data), self.options.k, self.options.height)
        if self.explains and self.options.k is None and self.options.height is None:
            raise invalid_parameter("explain", "needs clusters to explain. Give k or height.")
        if self.options.memory is not None:
            check_number("memory", self.options.memory, sys.maxsize)
        # A cut by height shows its clusters only once it is made.
        self._cluster_count = self.options.k or 0

    @property
    def _leaf_count(self) -> int:
        """The objects, or the groups of them, that the linkage joins."""
        if self.options.strategy == "two_stage":
            return group_count(len(self.data), self.options.k)
        return len(self.data)

    def building_cost(self) -> Cost:
        """The cost of the tree, without a cut."""
        data, metric, leaves = self.data, self.metric, self._leaf_count
        cost, linkage = preparing_cost(data, metric), LINKAGES[self.options.linkage]
        if leaves < len(data):
            return cost.then(two_stage_cost(data, metric, linkage, leaves))
        return cost.then(exact_cost(data, metric, linkage))

    def _cutting_cost(self, is_two_stage: bool) -> Cost:
        """The cost of the cut's `clusters`, `quality` and `model`."""
        data, metric = self.data, self.metric
        if self.options.k is None and self.options.height is None:
            return Cost()
        describing = describing_cost(data, metric, self.options.k or 2)
        return describing.then(exemplars_cost(data, metric, is_two_stage))

    def cost(self) -> Cost:
        return self.building_cost().then(self._cutting_cost(self._leaf_count < len(self.data)))

    def reply_bytes(self) -> int:
        return 3 * len(self.data) * BYTES_PER_NUMBER + self.partition_bytes(self._cluster_count)

    def run(self, progress: Progress) -> Tree:
        options, prepared = self.options, PreparedData(self.data, self.metric)
        linkage, max_k = LINKAGES[options.linkage], None
        memory = None if options.memory is None else int(options.memory)
        if self.spare_memory is not None:
            memory = self.spare_memory + least_memory(self._leaf_count)
        if options.strategy == "two_stage":
            merges, max_k = two_stage_merges(prepared, linkage, self._leaf_count, memory, progress)
        else:
            merges = exact_merges(prepared, linkage, memory, progress)
        progress(1.0)
        return Tree(prepared, merges, k=options.k, height=options.height, max_k=max_k)

    @classmethod
    def warm_up_steps(cls) -> list[Callable[[], object]]:
        few, many = warm_up_data(64), warm_up_data(EXACT_UP_TO + 1)
        prepared, ones = PreparedData(few, None), np.ones(len(few))
        return [
            lambda: boruvka_tree(prepared, no_progress, most_measured=np.inf),
            lambda: merge_early(prepared, Linkage.COMPLETE, ones, 2, no_progress),
            lambda: hierarchical(few, memory=least_memory(len(few))),  # so that rows are dropped
            lambda: hierarchical(many, linkage="single"),
            lambda: hierarchical(many, "p_distance", "single", k=1).clusters,  # medoids on samples
            lambda: hierarchical(many, "p_distance", "single", k=9).clusters,
            cls(few, TreeOptions(linkage="single", k=9)).compute_reply,
        ]

    def partition_of(self, result: Tree) -> Partition | None:
        return result.partition

    def reply(self, result: Tree, progress: Progress, leave_out: Collection[str]) -> Document:
        echoed: Document = {"linkage": self.options.linkage, "strategy": self.options.strategy}
        reply = super().reply(result, progress, [*leave_out, *echoed]) | echoed
        self._cluster_count = len(result.clusters or ())
        return reply

    @classmethod
    def table(cls, reply: ReplyPieces) -> "Iterator[pl.DataFrame]":
        """The labels; or without a cut, the merges."""
        from spanwise import export

        if "labels" in reply:
            yield from super().table(reply)
            return
        ids = export.read_ids(reply)
        for (merges,) in chain([[()]], reply.pieces("merges")):  # one object has no merge
            yield from export.merge_table(ids, np.array(merges, np.float64).reshape(-1, 4))

    @classmethod
    def downloads(cls, reply: ReplyPieces) -> dict[str, Download]:
        from spanwise import export

        def as_newick() -> Iterator[bytes]:
            pieces = [merges for (merges,) in reply.pieces("merges")]
            merges = np.concatenate([np.empty((0, 4)), *pieces])
            return export.to_newick(export.read_ids(reply), merges)

        return super().downloads(reply) | {"newick": as_newick}

    def draw(self, reply: Document, kind: str, features: Sequence[str]) -> "Figure":
        shown = {"labels": reply["labels"], "merges": reply["merges"], "metric": self.metric}
        return picture(self.data, kind, **shown, features=features)


class Recut(TreeMethod):
    """A call that cuts the tree in an earlier reply again, without building it.

    Args:
        data: The objects of that tree.
        earlier: Its reply.
        k: The number of clusters.
        height: Or the height at which to cut.
        explain: Whether to explain the new clusters.

    Examples:
        >>> from spanwise.methods import METHODS, Recut
        >>> data = sw.Intervals([[0], [1], [8]], [[2], [2], [9]])
        >>> earlier = METHODS["hierarchical"].from_json({"data": data}, {}).compute_reply()
        >>> Recut(data, earlier, k=2).compute_reply()["labels"].tolist()
        [0, 0, 1]
    """

    def __init__(
        self,
        data: Intervals,
        earlier: Document,
        k: int | None = None,
        height: float | None = None,
        explain: bool = False,
    ) -> None:
        self._merges, self._max_k = earlier["merges"], earlier["max_k"]
        metric, strategy = Metric.from_dict(earlier["metric"]), earlier["strategy"]
        options = TreeOptions(
            metric, earlier["linkage"], k=k, height=height, strategy=strategy, explain=explain
        )
        super().__init__(data, options)

    def cost(self) -> Cost:
        """Estimates the cost of describing the new cut."""
        return preparing_cost(self.data, self.metric).then(self._cutting_cost(is_two_stage=True))

    def run(self, progress: Progress) -> Tree:
        """Makes the cut, which takes too little time to tell `progress`."""
        k, height = self.options.k, self.options.height
        return Tree.from_merges(
            self.data, self.metric, self._merges, k=k, height=height, max_k=self._max_k
        )


@taking(TreeOptions)
def hierarchical(data: Intervals, options: TreeOptions) -> Tree:
    """Builds the agglomerative tree of some objects, and cuts it if `k` or `height` is given.

    Args:
        data: The objects.

    Returns:
        The tree. It can be cut again without being built again.

    Examples:
        >>> data = sw.Intervals([[0], [1], [8], [20]], [[2], [2], [9], [25]])
        >>> tree = sw.hierarchical(data, linkage="ward", k=2)
        >>> tree.labels.tolist(), tree.cut(k=3).labels.tolist()
        ([0, 0, 0, 1], [0, 0, 1, 2])
    """
    return TreeMethod(data, options).result()
