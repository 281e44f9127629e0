"""Indices that judge a partition by known classes."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from spanwise._engine.arrays import Ints
from spanwise.errors import invalid_parameter


class _Table(NamedTuple):
    """The cells of the clusters-by-classes table that are not 0, sorted by cluster."""

    clusters: Ints
    classes: Ints
    counts: Ints
    cluster_sizes: Ints
    class_sizes: Ints


def entropy(labels: ArrayLike, classes: ArrayLike) -> float | None:
    """Ouyang & Sethi (2007), section 4.1: 0 for pure clusters, at most 1. None for one class."""
    return _entropy(_tabulate(labels, classes))


def adjusted_rand(labels: ArrayLike, classes: ArrayLike) -> float | None:
    """1 for the same partition, about 0 by chance. None if chance alone would give it."""
    return _adjusted_rand(_tabulate(labels, classes))


def accuracy(labels: ArrayLike, classes: ArrayLike) -> float:
    """The share of objects in the right cluster, under the best one-to-one matching."""
    return _accuracy(_tabulate(labels, classes))


def by_classes(labels: Ints, classes: ArrayLike) -> dict[str, float | None]:
    table = _tabulate(labels, classes)
    return {
        "entropy": _entropy(table),
        "adjusted_rand": _adjusted_rand(table),
        "accuracy": _accuracy(table),
    }


def encode(names: ArrayLike, field: str, count: int | None = None) -> Ints:
    listed = np.asarray(names, object)
    if listed.ndim != 1 or not len(listed) or count not in (None, len(listed)):
        raise invalid_parameter(field, "must be a list with one entry for each object.")
    codes = {name: code for code, name in enumerate(dict.fromkeys(listed))}
    return np.fromiter(map(codes.__getitem__, listed), np.int64, len(listed))


def _tabulate(labels: ArrayLike, classes: ArrayLike) -> _Table:
    rows = encode(labels, "labels")
    columns = encode(classes, "classes", len(rows))
    cells, counts = np.unique(rows * len(rows) + columns, return_counts=True)
    return _Table(*np.divmod(cells, len(rows)), counts, np.bincount(rows), np.bincount(columns))


def _entropy(table: _Table) -> float | None:
    if len(table.class_sizes) == 1:
        return None
    surprise = table.counts * np.log(table.cluster_sizes[table.clusters] / table.counts)
    return min(1.0, float(surprise.sum() / table.counts.sum()) / math.log(len(table.class_sizes)))


def _adjusted_rand(table: _Table) -> float | None:
    together, by_cluster, by_class = (
        int((sizes * (sizes - 1) // 2).sum())
        for sizes in (table.counts, table.cluster_sizes, table.class_sizes)
    )
    pairs, chance = math.comb(int(table.counts.sum()), 2), by_cluster * by_class
    most = pairs * (by_cluster + by_class) - 2 * chance
    return 2 * (pairs * together - chance) / most if most else None


def _accuracy(table: _Table) -> float:
    # Sparse, since there may be thousands of both. Each cluster has a column of its own to be
    # left unmatched in, and every edge is worth one more, because 0 would mean no edge.
    k, q = len(table.cluster_sizes), len(table.class_sizes)
    if k > q:  # the matching makes a pass for each row, so the rows should be the fewer
        order = np.argsort(table.classes, kind="stable")
        cells = table.classes[order], table.clusters[order], table.counts[order]
        return _accuracy(_Table(*cells, table.class_sizes, table.cluster_sizes))
    ends = np.searchsorted(table.clusters, np.arange(k + 1))
    worth = np.insert(table.counts + 1.0, ends[1:], 1.0)
    columns = np.insert(table.classes, ends[1:], q + np.arange(k))
    graph = csr_array((worth, columns, ends + np.arange(k + 1)), shape=(k, q + k))
    _, partner = min_weight_full_bipartite_matching(graph, maximize=True)
    return float(table.counts[partner[table.clusters] == table.classes].sum() / table.counts.sum())
