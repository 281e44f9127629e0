"""Plain points, which other methods derive from intervals, in the hands of the same engine."""

import numpy as np

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.groups import first_appearances, group
from spanwise._engine.threads import Progress
from spanwise.clustering.hierarchical.linkage_state import Linkage
from spanwise.clustering.hierarchical.merges import exact_merges
from spanwise.clustering.kmeans.kmeans_options import KMeansOptions, count_distinct
from spanwise.clustering.kmeans.restarts import Restarts
from spanwise.data.intervals import Intervals
from spanwise.distances.neighbors import Neighbors, nearest
from spanwise.metrics.prepared import PreparedData
from spanwise.quality.pairs import pair_indices


class Points:
    """The rows of `coordinates`, under Euclidean distance. Its work reports to `progress`."""

    def __init__(self, coordinates: Floats, progress: Progress) -> None:
        count, width = coordinates.shape
        # `l2` is Euclidean on the bounds, so each two coordinates make one interval.
        cells = np.zeros((count, (width + 1) // 2, 2))
        cells.reshape(count, -1)[:, :width] = coordinates
        cells[..., 1] += 2 * np.ptp(cells)
        self._prepared = PreparedData(Intervals.from_pairs(cells, copy=False), "l2")
        self._progress = progress

    def kmeans(self, k: int, restarts: int, seed: int) -> Ints:
        """The labels of the best of so many `restarts`. Copies may leave fewer than `k`."""
        prepared = self._prepared
        k = min(k, count_distinct(prepared.data, prepared.metric, k))
        options = KMeansOptions(k, n_init=restarts, seed=seed)
        return first_appearances(Restarts(prepared, options, self._progress).best_run().labels)[0]

    def ward(self) -> Floats:
        """The linkage matrix of Ward's tree."""
        return exact_merges(self._prepared, Linkage.WARD, None, self._progress)

    def nearest(self, count: int) -> Neighbors:
        """Each point's `count` nearest others."""
        return nearest(self._prepared.data, count, "l2", progress=self._progress)

    def silhouette(self, labels: Ints) -> float | None:
        """The mean silhouette width of `labels`."""
        groups = group(labels, int(labels.max()) + 1)
        return pair_indices(self._prepared, labels, groups, self._progress).silhouette
