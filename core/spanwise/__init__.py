"""Distances and clustering for interval data: arrays in, arrays out."""

from spanwise._engine.threads import get_threads, set_threads
from spanwise.clustering.assignment import Assignment, assign
from spanwise.clustering.auto.auto_method import AutoClustering, auto_cluster
from spanwise.clustering.explaining.explanation import Explanation
from spanwise.clustering.hierarchical.tree import Tree
from spanwise.clustering.hierarchical.tree_method import hierarchical
from spanwise.clustering.kmeans.kmeans_method import KMeans, kmeans
from spanwise.clustering.leaders.leaders_method import Leaders, leaders
from spanwise.clustering.mixture.mixture_method import Mixture, mixture
from spanwise.clustering.model import Model
from spanwise.clustering.partition import Cluster, Partition, evaluate, silhouette
from spanwise.clustering.spectral.spectral_method import Spectral, spectral
from spanwise.clustering.stability.stability_method import Stability, stability
from spanwise.clustering.tuning.grid_search import Tuning
from spanwise.clustering.tuning.tune_method import tune
from spanwise.data.intervals import Intervals
from spanwise.distances.neighbors import Neighbors, nearest
from spanwise.distances.pairwise import cdist, distance_blocks, pdist
from spanwise.errors import InputError, MemoryLimitError
from spanwise.metrics.metric import DEFAULT_METRIC, Metric
from spanwise.metrics.saturation import metric_warnings
from spanwise.metrics.shapes.shape import Shape
from spanwise.pca_method import PCA, pca
from spanwise.quality import Quality
from spanwise.quality.classes import accuracy, adjusted_rand, entropy
from spanwise.warmup import warm_up

__version__ = "0.3.0"

__all__ = [
    "DEFAULT_METRIC",
    "PCA",
    "Assignment",
    "AutoClustering",
    "Cluster",
    "Explanation",
    "InputError",
    "Intervals",
    "KMeans",
    "Leaders",
    "MemoryLimitError",
    "Metric",
    "Mixture",
    "Model",
    "Neighbors",
    "Partition",
    "Quality",
    "Shape",
    "Spectral",
    "Stability",
    "Tree",
    "Tuning",
    "accuracy",
    "adjusted_rand",
    "assign",
    "auto_cluster",
    "cdist",
    "distance_blocks",
    "entropy",
    "evaluate",
    "get_threads",
    "hierarchical",
    "kmeans",
    "leaders",
    "metric_warnings",
    "mixture",
    "nearest",
    "pca",
    "pdist",
    "set_threads",
    "silhouette",
    "spectral",
    "stability",
    "tune",
    "warm_up",
]
