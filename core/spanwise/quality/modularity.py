"""How well a partition keeps neighbours together (Newman & Girvan 2004)."""

import math

import numpy as np

from spanwise._engine.arrays import Ints

_NEIGHBORS, _OBJECTS_PER_NEIGHBOR = 10, 6


def neighbor_count(count: int) -> int:
    """Returns how many neighbours each of `count` objects has in the graph that is scored."""
    return min(_NEIGHBORS, max(1, count // _OBJECTS_PER_NEIGHBOR))


def modularity(neighbors: Ints, labels: Ints) -> float:
    """Computes the share of links that stay within a cluster, less what chance would give.

    Each object is linked to those in its row of `neighbors`, nearest first, but to no more than a
    cluster of the mean size could hold.
    """
    size = int(labels.max()) + 1
    ends = labels[neighbors[:, : max(1, len(labels) // size - 1)]]
    touching = np.bincount(labels, minlength=size) * ends.shape[1]
    shares = (touching + np.bincount(ends.ravel(), minlength=size)) / (2 * ends.size)
    return float((ends == labels[:, None]).mean() - np.square(shares).sum())


def merit(silhouette: float, modularity: float) -> float:
    """Combines two indices that err in opposite ways, to choose k.

    The silhouette favours two clusters, and above all a few outliers against the rest. Modularity
    gives those nearly 0, and alone would cut any cloud into many pieces.
    """
    return silhouette * math.sqrt(max(modularity, 0))
