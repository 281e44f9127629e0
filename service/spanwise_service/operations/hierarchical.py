"""The tree, and a cut of it."""

from typing import ClassVar

import spanwise as sw
from spanwise._engine.threads import Progress, stage
from spanwise.clustering.hierarchical import DEFAULT_LINKAGE, STRATEGIES, check_cut
from spanwise.clustering.hierarchical.builder import least_memory
from spanwise.clustering.hierarchical.exemplars import exemplar_numbers
from spanwise.costs import Cost, description_cost, tree_cost, tree_objects
from spanwise_service.operations.base import BYTES_PER_NUMBER, Document, Operation, describe
from spanwise_service.schemas.replies import TreeReply
from spanwise_service.schemas.requests import TreeOptions, TreeRequest

_BUILDING = 0.95


class Hierarchical(Operation[TreeOptions]):
    name = "hierarchical"
    path = "/cluster/hierarchical"
    summary = "Hierarchical clustering"
    example: ClassVar[Document] = {"linkage": "complete", "k": 2}
    options_type = TreeOptions
    request_type = TreeRequest
    reply_type = TreeReply
    plot_kinds = ("dendrogram", *Operation.plot_kinds)

    @property
    def linkage(self) -> str:
        return self.options.linkage or DEFAULT_LINKAGE

    @property
    def strategy(self) -> str:
        return self.options.strategy or STRATEGIES[0]

    def check(self) -> None:
        check_cut(len(self.data), self.options.k, self.options.height)
        self._k = self.options.k or 0  # a cut by height shows its k only once it is made
        self._exemplars = 0  # likewise

    def cost(self) -> Cost:
        k = self.options.k if self.options.height is None else 2
        return tree_cost(self.data, self.metric, self.linkage, k, self.strategy)

    def reply_bytes(self) -> int:
        numbers = 3 * len(self.data) + self._exemplars * exemplar_numbers(self.data, self.metric)
        return numbers * BYTES_PER_NUMBER + self.partition_bytes(self._k)

    def run(self, memory: int, progress: Progress) -> Document:
        tree = self.tree(memory, stage(progress, 0, _BUILDING))
        self._k = 0 if tree.labels is None else int(tree.labels.max()) + 1
        described = describe(tree.partition, stage(progress, _BUILDING, 1))
        warnings = tree.warnings
        if model := tree.model:
            self._exemplars, warnings = len(model.exemplars or ()), warnings + model.warnings
        return (
            self.heading(warnings)
            | {"linkage": self.linkage, "merges": tree.merges, "leaf_order": tree.leaf_order}
            | {"strategy": self.strategy, "approximate": tree.approximate, "max_k": tree.max_k}
            | described
        )

    def tree(self, memory: int, progress: Progress) -> sw.Tree:
        joined = tree_objects(self.data, self.options.k, self.strategy)
        return sw.hierarchical(
            self.data,
            self.metric,
            self.linkage,
            k=self.options.k,
            height=self.options.height,
            strategy=self.strategy,
            memory=memory - self.cost().memory + least_memory(joined),
            progress=progress,
        )


class Recut(Hierarchical):
    """Another cut of the tree in an earlier reply."""

    def __init__(
        self, data: sw.Intervals, earlier: Document, k: int | None, height: float | None
    ) -> None:
        self._merges, self._max_k = earlier["merges"], earlier.get("max_k")
        options = {name: earlier.get(name) for name in ("metric", "linkage", "strategy")}
        super().__init__(TreeOptions(**options, k=k, height=height), {"data": data})

    def cost(self) -> Cost:
        return description_cost(self.data, self.metric, self.options.k or 2)

    def tree(self, memory: int, progress: Progress) -> sw.Tree:
        k, height = self.options.k, self.options.height
        return sw.Tree.from_merges(
            self.data, self.metric, self._merges, k=k, height=height, max_k=self._max_k
        )
