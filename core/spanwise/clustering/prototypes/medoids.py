"""The member that stands for a cluster, under a metric that has no computed prototype."""

import numpy as np

from spanwise.arrays import Floats, Ints
from spanwise.distances import visit_distances
from spanwise.groups import Groups
from spanwise.metrics.space import Space
from spanwise.parallel import Progress, holding

EXACT_UP_TO = 1000
_FIRST_JURY = 128
_CULL = 4


def find_medoids(space: Space, groups: Groups, progress: Progress) -> Ints:
    """For each group, the member with the least sum of D^order to the rest."""
    starts = groups.starts
    medoids = groups.members[starts[:-1]]
    for index in np.flatnonzero(np.diff(starts) > 2):
        members = groups.members[starts[index] : starts[index + 1]]
        medoids[index] = _medoid(space, members, holding(progress, starts[index] / len(space)))
    return medoids


def _medoid(space: Space, members: Ints, progress: Progress) -> int:
    """In a large cluster, ever fewer candidates are judged by ever larger samples of it."""
    candidates = members
    if len(members) > EXACT_UP_TO:
        shuffled, jury = np.random.default_rng(0).permutation(members), _FIRST_JURY
        while jury < len(members):
            ranking = np.argsort(_sums(space, candidates, shuffled[:jury], progress), kind="stable")
            candidates, jury = candidates[ranking[: len(candidates) // _CULL]], jury * _CULL
    return int(candidates[_sums(space, candidates, members, progress).argmin()])


def _sums(space: Space, candidates: Ints, jury: Ints, progress: Progress) -> Floats:
    sums = np.empty(len(candidates))

    def add_up(rows: slice, distances: Floats) -> None:
        distances **= space.metric.power
        sums[rows] = distances.sum(axis=1)

    visit_distances(space, candidates, jury, add_up, progress)
    return sums
