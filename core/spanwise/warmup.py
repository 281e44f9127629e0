"""Compiles every kernel ahead of its first use."""

import numpy as np

from spanwise.clustering.hierarchical import hierarchical
from spanwise.clustering.kmeans import kmeans
from spanwise.clustering.prototypes.medoids import EXACT_UP_TO
from spanwise.clustering.tree.builder import least_memory
from spanwise.intervals import Intervals
from spanwise.metrics.metric import Metric
from spanwise.metrics.saturation import metric_warnings
from spanwise.metrics.space import Space
from spanwise.metrics.table import METRICS, SHAPES
from spanwise.parallel import no_progress


def every_metric() -> list[Metric]:
    """Each metric at each of its orders and shapes."""
    return [
        Metric(name, order=order, pdf=pdf)
        for name, definition in METRICS.items()
        for order in definition.orders
        for pdf in (SHAPES if "pdf" in definition.options else [None])
    ]


def warm_up() -> None:
    """Compile the kernels, or load them from the disk cache, so that no later call waits."""
    lower = np.random.default_rng(0).random((EXACT_UP_TO + 1, 2))
    plain = Intervals(lower, lower + 1)
    for metric in every_metric():
        metric_warnings(plain, metric)
        for data in (plain, Intervals(lower, lower + 1, lower, lower)):
            _ = Space(data, metric).gauge
    few = Intervals(lower[:64], lower[:64] + 1, classes=range(64))
    tree = hierarchical(few, memory=least_memory(len(few)))  # so little that rows are dropped
    _ = hierarchical(plain, linkage="single").leaf_order
    tree.cut(k=2).describe(no_progress)
    other = hierarchical(plain, Metric("p_distance"))
    _ = other.cut(k=1).clusters, other.cut(k=9).clusters  # medoids both ways
    kmeans(plain, 2).describe(no_progress)
