"""Compiles every kernel ahead of its first use."""

import numpy as np

from spanwise._engine.threads import no_progress
from spanwise.clustering.assignment import assign
from spanwise.clustering.hierarchical import hierarchical
from spanwise.clustering.hierarchical.builder import least_memory
from spanwise.clustering.kmeans import kmeans
from spanwise.clustering.prototypes.medoids import EXACT_UP_TO
from spanwise.data.intervals import Intervals
from spanwise.distances.neighbors import nearest
from spanwise.distances.pairwise import pdist
from spanwise.metrics.definitions import METRICS
from spanwise.metrics.locality import local_order
from spanwise.metrics.matrix import with_precomputed_distances
from spanwise.metrics.metric import Metric
from spanwise.metrics.prepared import PreparedData
from spanwise.metrics.saturation import metric_warnings
from spanwise.metrics.shapes.shape import SHAPES

_NEED_WEIGHTS = ("histogram", "estimated")


def every_metric() -> list[Metric]:
    """Each metric at each of its orders, and each shape that needs no bin weights."""
    shapes = [name for name in SHAPES if name not in _NEED_WEIGHTS]
    return [
        Metric(name, order=order, pdf=pdf)
        for name, definition in METRICS.items()
        for order in definition.orders
        for pdf in (shapes if "pdf" in definition.options else [None])
    ]


def warm_up() -> None:
    """Compile the kernels, or load them from the disk cache, so that no later call waits."""
    lower = np.random.default_rng(0).random((EXACT_UP_TO + 1, 2))
    plain = Intervals(lower, lower + 1, histograms=(bins := [[1, 2]] * 2))
    for metric in [*every_metric(), Metric("p_distance", pdf="estimated")]:
        metric_warnings(plain, metric)
        for data in (plain, Intervals(lower, lower + 1, lower, lower, histograms=bins)):
            _ = PreparedData(data, metric).compiled
    Intervals([[0.0, 0.0], [0.0, np.nan]], np.ones((2, 2)), missing="neighbors")
    _ = kmeans(Intervals(lower, lower + 1, lower, lower), 2, n_init=1).clusters
    few, l2 = Intervals(lower[:64], lower[:64] + 1, classes=range(64)), Metric("l2")
    _ = pdist(few), nearest(few, 1)
    tree = hierarchical(few, k=2, memory=least_memory(len(few)))  # so little that rows are dropped
    _ = tree.quality, assign(few, tree.cut(k=9).model), hierarchical(plain, linkage="single")
    local_order(PreparedData(plain, None), no_progress)
    with_precomputed_distances(PreparedData(few, None), no_progress)
    other = hierarchical(plain, Metric("p_distance"))
    _ = other.cut(k=1).clusters, other.cut(k=9).clusters  # medoids both ways
    _ = kmeans(plain, 2, l2, n_init=1), kmeans(few, 2, adaptive="global")
    _ = kmeans(few, 2, prototype="medoid"), kmeans(few, 2, l2, fuzziness=2, n_init=1).memberships
