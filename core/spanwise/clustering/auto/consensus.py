"""Divides objects whose groups touch, by what four different clusterings agree on."""

import numpy as np

from spanwise._engine.algebra import main_axes, whitening
from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.threads import Progress
from spanwise.clustering.auto.views import POSITION, WIDTH, View, standardised
from spanwise.clustering.points import Points
from spanwise.clustering.spectral.embedding import Embedding
from spanwise.data.intervals import Intervals
from spanwise.quality.modularity import merit, modularity, neighbor_count

_MOST_AXES = 30
_FARTHEST = 4  # in deviations, so that no long tail takes a cluster
_NEAR, _ROUNDS, _SHRINKAGE = 5, 2, 0.4
_LINKS, _OBJECTS_PER_LINK = 6, 6
_RESTARTS = 4
_WEAKEST_LINK = -10  # as a logarithm


class Consensus:
    """Partitions of `data` into up to `most` clusters.

    k-means and spectral clustering each see the objects in two ways: by how their cells overlap,
    and by their positions and widths.
    """

    def __init__(self, data: Intervals, most: int, seed: int, progress: Progress) -> None:
        self._seed, self._progress, count = seed, progress, len(data)
        view = View.fit(data)
        traits = view.traits(data)
        by_overlap = _whitened_locally(_reduced(view.shares(traits).reshape(count, -1)), progress)
        by_traits = standardised(traits[..., [POSITION, WIDTH]].reshape(count, -1))
        by_traits = _reduced(by_traits.clip(-_FARTHEST, _FARTHEST))
        self._spaces = [Points(points, progress) for points in (by_overlap, by_traits)]
        self._embeddings = [_embedding(space, count, most, progress) for space in self._spaces]
        self._neighbors = self._spaces[0].nearest(neighbor_count(count)).indices

    def labels(self, k: int) -> Ints:
        """The partition into `k` clusters, or into fewer if there are too many copies."""
        votes = [space.kmeans(k, _RESTARTS, self._seed) for space in self._spaces]
        votes += [each.labels(k, _RESTARTS, self._seed) for each in self._embeddings]
        # The leading axes of the clusters' indicators are those of how often two objects meet.
        members = np.column_stack([np.eye(vote.max() + 1)[vote] for vote in votes])
        members /= np.sqrt(members.sum(axis=0))
        places = members @ main_axes(members, k)
        lengths = np.linalg.norm(places, axis=1, keepdims=True)
        on_sphere = places / np.maximum(lengths, np.finfo(float).eps)
        return Points(on_sphere, self._progress).kmeans(k, _RESTARTS, self._seed)

    def merit(self, labels: Ints) -> float:
        """How compact the clusters of `labels` are, and how few neighbours they part."""
        silhouette = self._spaces[0].silhouette(labels) or 0
        return merit(silhouette, modularity(self._neighbors, labels))


def _reduced(points: Floats) -> Floats:
    centred = points - points.mean(axis=0)
    return centred @ main_axes(centred, _MOST_AXES)


def _whitened_locally(points: Floats, progress: Progress) -> Floats:
    """Shrinks the directions in which near objects differ, since those are noise and not groups."""
    whitened, identity = points, np.eye(points.shape[1])
    for _ in range(_ROUNDS):
        neighbors = Points(whitened, progress).nearest(min(_NEAR, len(points) - 1)).indices
        steps = (points[:, None] - points[neighbors]).reshape(-1, len(identity))
        scatter = steps.T @ steps
        if (size := np.trace(scatter) / len(identity)) <= 1e-20:  # all are copies
            break
        whitened = points @ whitening((1 - _SHRINKAGE) * scatter / size + _SHRINKAGE * identity)
    return whitened


def _embedding(space: Points, count: int, most: int, progress: Progress) -> Embedding:
    """Links weaken with their length, beside those around them (Zelnik-Manor & Perona 2004)."""
    links = min(_LINKS, max(3, count // _OBJECTS_PER_LINK), count - 1)
    neighbors, distances = space.nearest(links)
    usual = distances[:, links // 2]
    scales = np.maximum(usual[:, None] * usual[neighbors], 1e-100)
    weights = np.exp(np.maximum(-np.square(distances) / scales, _WEAKEST_LINK))
    return Embedding(neighbors, most, progress, weights)
