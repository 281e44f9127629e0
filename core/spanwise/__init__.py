"""Distances and clustering for interval data: arrays in, arrays out."""

from spanwise.clustering.hierarchical import Tree, hierarchical
from spanwise.clustering.kmeans import KMeans, kmeans
from spanwise.clustering.partition import Cluster, Partition
from spanwise.distances import cdist, distance_blocks, pdist
from spanwise.errors import InputError, MemoryLimitError
from spanwise.intervals import Intervals
from spanwise.metrics.metric import Metric
from spanwise.metrics.saturation import metric_warnings
from spanwise.parallel import get_threads, set_threads
from spanwise.quality import Quality, accuracy, adjusted_rand, entropy, silhouette
from spanwise.warmup import warm_up

__all__ = [
    "Cluster",
    "InputError",
    "Intervals",
    "KMeans",
    "MemoryLimitError",
    "Metric",
    "Partition",
    "Quality",
    "Tree",
    "accuracy",
    "adjusted_rand",
    "cdist",
    "distance_blocks",
    "entropy",
    "get_threads",
    "hierarchical",
    "kmeans",
    "metric_warnings",
    "pdist",
    "set_threads",
    "silhouette",
    "warm_up",
]
