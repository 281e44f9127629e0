"""A division of the objects into clusters, and what there is to say about it."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from spanwise.arrays import Floats, Ints
from spanwise.clustering.prototypes.centres import best_centres
from spanwise.clustering.prototypes.medoids import find_medoids
from spanwise.compiled import kernel
from spanwise.errors import check_whole, invalid_parameter
from spanwise.groups import Groups, group
from spanwise.metrics.frame import to_callers
from spanwise.metrics.space import Space
from spanwise.parallel import Progress, no_progress, stage
from spanwise.quality import Quality, score


class Cluster(NamedTuple):
    """`prototype` and `hull` are p x 2 intervals in the caller's units.

    Where the metric read `mean` and `std`, the prototype has them, and spans mean ± √3 std.
    """

    size: int
    prototype: Floats
    hull: Floats
    mean: Floats | None = None
    std: Floats | None = None


class Partition:
    """`labels` count from 0 in order of first appearance. The rest is computed on first use."""

    def __init__(self, space: Space, labels: Ints, prototypes: Floats | None = None) -> None:
        self._space, self._prototypes = space, prototypes
        self._clusters: list[Cluster] | None = None
        self._quality: Quality | None = None
        self.metric = space.metric
        self.labels = labels

    @property
    def clusters(self) -> list[Cluster]:
        return self._find_clusters(no_progress)

    @property
    def quality(self) -> Quality:
        return self._find_quality(no_progress)

    def describe(self, progress: Progress) -> tuple[list[Cluster], Quality]:
        """`clusters` and `quality`, for a caller who watches the work or may stop it."""
        clusters = self._find_clusters(stage(progress, 0, 0.5))
        return clusters, self._find_quality(stage(progress, 0.5, 1))

    @cached_property
    def _groups(self) -> Groups:
        return group(self.labels, int(self.labels.max()) + 1)

    def _find_quality(self, progress: Progress) -> Quality:
        if self._quality is None:
            self._quality = score(self._space, self.labels, self._groups, progress)
        return self._quality

    def _find_clusters(self, progress: Progress) -> list[Cluster]:
        if self._clusters is None:
            sizes = np.diff(self._groups.starts).tolist()
            hulls = _hulls(self._space.data.bounds, self._groups)
            prototypes = self._callers_prototypes(progress)
            moments: list[Floats] = []
            if self._space.on_moments:
                moments = [prototypes[..., 0].copy(), prototypes[..., 1].copy()]
                reach = moments[1] * self._space.frame.stretch
                prototypes = np.stack([moments[0] - reach, moments[0] + reach], axis=-1)
            self._clusters = list(map(Cluster, sizes, prototypes, hulls, *moments))
        return self._clusters

    def _callers_prototypes(self, progress: Progress) -> Floats:
        space, centre = self._space, self._space.metric.centre
        if self._prototypes is not None:
            return to_callers(space.frame, self._prototypes)
        if centre is None:
            return space.data.bounds[find_medoids(space, self._groups, progress)]
        return to_callers(space.frame, best_centres(space, self._groups, centre, progress))


def check_k(k: int, count: int) -> None:
    check_whole("k", k, 1)
    if k > count:
        raise invalid_parameter(
            "k", f"is more than the number of objects, {count}. Ask for {count} clusters or fewer."
        )


@kernel
def _hulls(bounds: Floats, groups: Groups) -> Floats:
    hulls = np.empty((len(groups.starts) - 1, bounds.shape[1], 2))
    for cluster, hull in enumerate(hulls):
        for j in range(len(hull)):
            hull[j, 0], hull[j, 1] = np.inf, -np.inf
        for member in groups.members[groups.starts[cluster] : groups.starts[cluster + 1]]:
            for j in range(len(hull)):
                hull[j, 0] = min(hull[j, 0], bounds[member, j, 0])
                hull[j, 1] = max(hull[j, 1], bounds[member, j, 1])
    return hulls
