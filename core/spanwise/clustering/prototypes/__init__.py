"""The prototypes that minimise each group's criterion, whatever the metric."""

from typing import NamedTuple

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.groups import Groups
from spanwise._engine.threads import Progress
from spanwise.clustering.prototypes.centres import best_centres
from spanwise.clustering.prototypes.medoids import find_medoids
from spanwise.metrics.prepared import Space


class Prototypes(NamedTuple):
    cells: Floats
    """k x p x fields, in working units."""
    medoids: Ints | None = None
    """The objects that they are, if they are members."""

    def take(self, order: Ints) -> "Prototypes":
        return Prototypes(self.cells[order], None if self.medoids is None else self.medoids[order])


def best_prototypes(space: Space, groups: Groups, progress: Progress) -> Prototypes:
    if space.metric.centre is None:
        medoids = find_medoids(space, groups, progress)
        return Prototypes(space.cells[medoids], medoids)
    return Prototypes(best_centres(space, groups, space.metric.centre, progress))
