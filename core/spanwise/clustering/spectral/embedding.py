"""Places objects by the leading eigenvectors of their graph (Ng, Jordan & Weiss 2002)."""

import math
from collections.abc import Callable

import numpy as np
import scipy.linalg
from scipy.sparse import csr_array, eye_array
from scipy.sparse.csgraph import connected_components, reverse_cuthill_mckee
from scipy.sparse.linalg import LinearOperator, eigsh, splu

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.threads import Progress
from spanwise.clustering.points import Points

_DENSE_UP_TO, _OBJECTS_PER_VECTOR = 300, 8
_THIN = 4  # times √n: the bandwidth of a graph along a line or in a plane
_SHIFT = 1e-12  # below the least eigenvalue of a line of a million objects
_TOLERANCE = 1e-6
_TIMES_PER_STEP = 8  # of the graph, for each step of Lanczos' method, which costs as much as those


class Embedding:
    """Serves partitions into up to `most` clusters. Each object has a row of `neighbors`.

    A link counts 1 in each direction in which it was found, or as `weights` says.

    Attributes:
        pieces: Each object's connected part of the graph.
        piece_count: Their number. A partition into fewer clusters needs more than the graph.
    """

    def __init__(
        self, neighbors: Ints, most: int, progress: Progress, weights: Floats | None = None
    ) -> None:
        count, each = neighbors.shape
        strengths = np.ones(neighbors.size) if weights is None else weights.ravel()
        links = strengths, neighbors.ravel(), np.arange(count + 1) * each
        directed = csr_array(links, shape=(count, count))
        graph = csr_array(directed + directed.T)
        self.piece_count, pieces = connected_components(graph, directed=False)
        self.pieces, self._progress = pieces.astype(np.int64), progress
        self._vectors = np.empty((count, 0))
        if most > self.piece_count:
            # Linked objects then lie near each other in memory.
            order = reverse_cuthill_mckee(graph, symmetric_mode=True)
            found = _eigenvectors(graph[order][:, order], self.pieces[order], most, progress)
            self._vectors = found[np.argsort(order)]

    def labels(self, k: int, restarts: int, seed: int) -> Ints:
        """k-means on the first `k` eigenvectors; or the `pieces`, if there are at least `k`."""
        if k <= self.piece_count:
            return self.pieces
        return Points(self.places(k), self._progress).kmeans(k, restarts, seed)

    def places(self, k: int) -> Floats:
        """n x k: each object's direction among the first `k` eigenvectors."""
        vectors = self._vectors[:, :k]
        on_sphere: Floats = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
        return on_sphere


def _eigenvectors(graph: csr_array, pieces: Ints, wanted: int, progress: Progress) -> Floats:
    """n x `wanted`: the leading ones of D^(-1/2) A D^(-1/2), for the `graph` A with degrees D.

    Each of its `pieces` has one with eigenvalue 1. Those are known, and Lanczos' method would miss
    some of them, so it looks only for the rest.
    """
    count, degrees = len(pieces), graph.sum(axis=1)
    roots = np.sqrt(degrees)
    rows = np.repeat(np.arange(count), np.diff(graph.indptr))
    graph.data /= roots[rows] * roots[graph.indices]
    known = np.zeros((count, pieces.max() + 1))
    known[np.arange(count), pieces] = roots / np.sqrt(np.bincount(pieces, degrees))[pieces]
    more = wanted - known.shape[1]
    if count <= max(_DENSE_UP_TO, _OBJECTS_PER_VECTOR * more):
        rest = graph.toarray() - 3 * known @ known.T
        _, vectors = scipy.linalg.eigh(rest, subset_by_index=(count - more, count - 1))
    else:
        is_thin = abs(rows - graph.indices).max() <= _THIN * math.sqrt(count)
        sharpen = _inverse(graph) if is_thin else _polynomial(graph)

        def apply(vector: Floats) -> Floats:
            progress(0)
            sharp = sharpen(vector - known @ (vector @ known))
            return sharp - known @ (sharp @ known)

        operator = LinearOperator((count, count), apply, dtype=np.float64)
        _, vectors = eigsh(operator, more, which="LA", tol=_TOLERANCE, rng=0)
    return np.column_stack([known, vectors[:, ::-1]])


def _inverse(graph: csr_array) -> Callable[[Floats], Floats]:
    """A thin graph's leading eigenvalues nearly coincide, but it has small factors to part them."""
    laplacian = ((1 + _SHIFT) * eye_array(graph.shape[0]) - graph).tocsc()
    options = {"SymmetricMode": True}
    return splu(laplacian, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options=options).solve


def _polynomial(graph: csr_array) -> Callable[[Floats], Floats]:
    """Applies ((A + I) / 2)^t, which has the eigenvectors of A in the same order."""
    lazy = csr_array((graph + eye_array(graph.shape[0])) / 2)

    def apply(vector: Floats) -> Floats:
        for _ in range(_TIMES_PER_STEP):
            vector = lazy @ vector
        return vector

    return apply
