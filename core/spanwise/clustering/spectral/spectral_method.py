"""Spectral clustering as a method: its options, estimate and reply."""

import math
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any, ClassVar

import numpy as np

from spanwise._engine.algebra import one_blas_thread
from spanwise._engine.arrays import Ints
from spanwise._engine.groups import first_appearances
from spanwise._engine.threads import Progress, paused_at, stage
from spanwise.clustering.clustering_method import (
    ClusteringMethod,
    PartitionOptions,
    PartitionReply,
    describing_cost,
)
from spanwise.clustering.exemplars import ShapedPartition, exemplars_cost
from spanwise.clustering.hierarchical.linkage_state import Linkage
from spanwise.clustering.hierarchical.merges import merges_of_clusters
from spanwise.clustering.hierarchical.tree import labels_after
from spanwise.clustering.kmeans.kmeans_options import check_distinct
from spanwise.clustering.spectral.embedding import Embedding
from spanwise.costs import Cost, preparing_cost, terms_cost
from spanwise.data.intervals import Intervals
from spanwise.declaration import k_option, metric_option, seed_option
from spanwise.distances.neighbors import nearest
from spanwise.distances.search_cost import SearchCosts
from spanwise.metrics.metric import Metric
from spanwise.metrics.prepared import PreparedData
from spanwise.options import option, taking

_USUAL_NEIGHBORS, _FEWEST_NEIGHBORS = 15, 2
_KMEANS_RESTARTS = 10
_SECONDS_TO_START, _SECONDS_PER_LINK, _SECONDS_PER_ENTRY = 1.5e-3, 0.1e-6, 0.45e-9
_BYTES_PER_LINK = 200  # in the graph's copies, and in a thin one's factors


@dataclass
class SpectralOptions(PartitionOptions):
    """The options of `spectral`."""

    k: int = k_option()
    metric: Metric | str | None = metric_option()
    _: KW_ONLY
    neighbors: int | None = option(
        f"How many of its nearest each object is linked to. Default {_USUAL_NEIGHBORS}, or half "
        "the mean size of a cluster if that is less.",
        least=1,
    )
    seed: int = seed_option()

    def linked(self, count: int) -> int:
        """How many neighbours each of `count` objects gets."""
        usual = min(_USUAL_NEIGHBORS, max(_FEWEST_NEIGHBORS, count // (2 * self.k)))
        return min(self.neighbors or usual, count - 1)


class Spectral(ShapedPartition):
    """The result of `spectral`: a `Partition` whose clusters may have any shape.

    Attributes:
        neighbors: How many of its nearest each object was linked to.

    Examples:
        >>> data = sw.Intervals([[0], [1], [8], [9]], [[2], [2], [9], [11]])
        >>> sw.spectral(data, 2).neighbors
        2
    """

    def __init__(self, prepared: PreparedData, labels: Ints, neighbors: int, pieces: int) -> None:
        super().__init__(prepared, labels, is_hasty=True)
        self.neighbors, self._piece_count = neighbors, pieces

    @property
    def warnings(self) -> list[str]:
        """Reasons to doubt the result, each a sentence."""
        if self._piece_count <= self.labels.max() + 1:
            return super().warnings
        return [
            f"The graph falls into {self._piece_count:,} pieces, which is more than k, so Ward's "
            "linkage joined the nearest of them. Raise k, or neighbors.",
            *super().warnings,
        ]


class SpectralReply(PartitionReply):
    """The cut of the graph."""

    neighbors: Annotated[int, "How many of its nearest each object was linked to."]


class SpectralMethod(ClusteringMethod[SpectralOptions, Spectral]):
    """The declaration of `spectral`."""

    name = "spectral"
    path = "/cluster/spectral"
    summary = "Spectral clustering"
    example: ClassVar[Mapping[str, Any]] = {"k": 2}
    options_type = SpectralOptions
    reply_type = SpectralReply

    def check(self) -> None:
        check_distinct(self.data, self.metric, self.options.k)

    def cost(self) -> Cost:
        data, metric, k = self.data, self.metric, self.options.k
        count, neighbors = len(data), max(1, self.options.linked(len(data)))
        searching, links = SearchCosts(data, metric, count), count * neighbors
        steps = 3 * k + 4 * math.cbrt(count)
        seconds = _SECONDS_TO_START + links * _SECONDS_PER_LINK
        seconds += steps * (12 * links + count * (20 + 3 * k)) * _SECONDS_PER_ENTRY
        cost = Cost(seconds, links * _BYTES_PER_LINK + 8 * count * (20 + 10 * k))
        cost = cost.then(terms_cost(min(count, 20_000) * _KMEANS_RESTARTS * 20 * k * (k + 10)))
        cost = cost.then(searching.ordering()).then(searching.nearest(neighbors))
        cost = cost.then(preparing_cost(data, metric)).then(describing_cost(data, metric, k))
        return cost.then(exemplars_cost(data, metric, is_hasty=True))

    def run(self, progress: Progress) -> Spectral:
        data, k, prepared = self.data, self.options.k, PreparedData(self.data, self.metric)
        count, pieces = self.options.linked(len(data)), 1
        if k == 1:
            labels = np.zeros(len(data), np.int64)
        else:
            found = nearest(data, count, self.metric, progress=stage(progress, 0, 0.4))
            with one_blas_thread():
                embedding = Embedding(found.indices, k, paused_at(progress, 0.4))
                labels = embedding.labels(k, _KMEANS_RESTARTS, self.options.seed)
            pieces = embedding.piece_count
        if pieces > k:
            merges = merges_of_clusters(
                prepared, labels, Linkage.WARD, None, stage(progress, 0.9, 1)
            )
            labels = labels_after(merges, len(data) - k)
        progress(1.0)
        return Spectral(prepared, first_appearances(labels)[0], count, pieces)


@taking(SpectralOptions)
def spectral(data: Intervals, options: SpectralOptions) -> Spectral:
    """Links each object to its nearest, and cuts that graph into k clusters where it is weakest.

    Args:
        data: The objects.

    Returns:
        The clusters.

    Examples:
        >>> data = sw.Intervals([[0], [1], [2], [8], [9], [10]], [[2], [2], [3], [9], [11], [12]])
        >>> sw.spectral(data, 2).labels.tolist()
        [0, 0, 0, 1, 1, 1]
    """
    return SpectralMethod(data, options).result()
