"""Indices that score a partition against known classes."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from spanwise._engine.arrays import Ints
from spanwise.errors import invalid_parameter


class _Contingency(NamedTuple):
    """The contingency table of clusters by classes: its cells that are not 0, sorted by cluster."""

    clusters: Ints
    """Each cell's row."""
    classes: Ints
    """Each cell's column."""
    counts: Ints
    """Each cell's number of objects."""
    cluster_sizes: Ints
    """The rows' totals."""
    class_sizes: Ints
    """The columns' totals."""


def entropy(labels: ArrayLike, classes: ArrayLike) -> float | None:
    """Computes how mixed the known classes are within the clusters.

    It is the mean of the clusters' class entropies, weighted by size, to base q for q classes:
    Ouyang & Sethi (2007), section 4.1.

    Args:
        labels: Each object's cluster.
        classes: Each object's known class.

    Returns:
        From 0, for pure clusters, to 1. None if there is only one class.

    Examples:
        >>> sw.entropy([0, 0, 1, 1], ["a", "a", "a", "b"])
        0.5
    """
    return _entropy(_tabulate(labels, classes))


def adjusted_rand(labels: ArrayLike, classes: ArrayLike) -> float | None:
    """Computes Hubert and Arabie's adjusted Rand index of two partitions.

    Args:
        labels: Each object's cluster.
        classes: Each object's known class.

    Returns:
        1 for the same partition, and about 0 by chance. None if both are one group, or both are all
        singletons, since chance alone then makes them agree.

    Examples:
        >>> sw.adjusted_rand([0, 0, 1, 1], ["b", "b", "a", "a"])
        1.0
    """
    return _adjusted_rand(_tabulate(labels, classes))


def accuracy(labels: ArrayLike, classes: ArrayLike) -> float:
    """Computes the share of objects that are right, once clusters are matched to classes.

    Args:
        labels: Each object's cluster.
        classes: Each object's known class.

    Returns:
        The share under the best one-to-one matching, from 0 to 1.

    Examples:
        >>> sw.accuracy([0, 0, 1, 1], ["a", "a", "a", "b"])
        0.75
    """
    return _accuracy(_tabulate(labels, classes))


def class_indices(labels: Ints, classes: ArrayLike) -> dict[str, float | None]:
    """Computes all three indices, under their names in `Quality`."""
    table = _tabulate(labels, classes)
    return {
        "entropy": _entropy(table),
        "adjusted_rand": _adjusted_rand(table),
        "accuracy": _accuracy(table),
    }


def encode(names: ArrayLike, field: str, count: int | None = None) -> Ints:
    """Numbers `names` from 0, in order of first appearance.

    There must be `count` of them, if that is given. `field` is what an error calls them.
    """
    listed = np.asarray(names, object)
    if listed.ndim != 1 or not len(listed) or count not in (None, len(listed)):
        raise invalid_parameter(field, "must be a list with one entry for each object.")
    codes = {name: code for code, name in enumerate(dict.fromkeys(listed))}
    return np.fromiter(map(codes.__getitem__, listed), np.int64, len(listed))


def _tabulate(labels: ArrayLike, classes: ArrayLike) -> _Contingency:
    rows = encode(labels, "labels")
    columns = encode(classes, "classes", len(rows))
    cells, counts = np.unique(rows * len(rows) + columns, return_counts=True)
    cell_rows, cell_columns = np.divmod(cells, len(rows))
    return _Contingency(cell_rows, cell_columns, counts, np.bincount(rows), np.bincount(columns))


def _entropy(table: _Contingency) -> float | None:
    if len(table.class_sizes) == 1:
        return None
    surprise = table.counts * np.log(table.cluster_sizes[table.clusters] / table.counts)
    return min(1.0, float(surprise.sum() / table.counts.sum()) / math.log(len(table.class_sizes)))


def _adjusted_rand(table: _Contingency) -> float | None:
    together, by_cluster, by_class = (
        int((sizes * (sizes - 1) // 2).sum())
        for sizes in (table.counts, table.cluster_sizes, table.class_sizes)
    )
    pairs = math.comb(int(table.counts.sum()), 2)
    chance = by_cluster * by_class
    most = pairs * (by_cluster + by_class) - 2 * chance
    return 2 * (pairs * together - chance) / most if most else None


def _accuracy(table: _Contingency) -> float:
    # Sparse, since there may be thousands of both. Each cluster has a column of its own to be
    # left unmatched in, and every edge is worth one more, because 0 would mean no edge.
    k, q = len(table.cluster_sizes), len(table.class_sizes)
    if k > q:  # the matching makes a pass for each row, so the rows should be the fewer
        order = np.argsort(table.classes, kind="stable")
        transposed = _Contingency(
            clusters=table.classes[order],
            classes=table.clusters[order],
            counts=table.counts[order],
            cluster_sizes=table.class_sizes,
            class_sizes=table.cluster_sizes,
        )
        return _accuracy(transposed)
    ends = np.searchsorted(table.clusters, np.arange(k + 1))
    worth = np.insert(table.counts + 1.0, ends[1:], 1.0)
    columns = np.insert(table.classes, ends[1:], q + np.arange(k))
    graph = csr_array((worth, columns, ends + np.arange(k + 1)), shape=(k, q + k))
    _, partner = min_weight_full_bipartite_matching(graph, maximize=True)
    return float(table.counts[partner[table.clusters] == table.classes].sum() / table.counts.sum())
