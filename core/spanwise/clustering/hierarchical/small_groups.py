"""The first stage of a two-stage tree (Peng & Li 2006): k-means into many small groups.

One k-means with thousands of clusters would cost thousands of distances an object. So groups are
split into at most `BRANCHING` parts, and those again, by short runs.
"""

import math

import numpy as np

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.groups import Groups, first_appearances, group
from spanwise._engine.threads import Progress, in_parallel, no_progress, paused_at, stage
from spanwise.clustering.prototypes import best_prototypes
from spanwise.clustering.prototypes.closest import nearest_prototypes
from spanwise.clustering.prototypes.seeding import choose_starts
from spanwise.metrics.prepared import PreparedData

BRANCHING = 128
UPDATES = 3
_FEWEST_GROUPS = 2000
# Starts and prototypes are found on about this many objects for each part.
SAMPLE_PER_PART = 200


def group_count(count: int, k: int | None) -> int:
    """Returns about how many small groups `count` objects get, if they are to be cut at `k`."""
    return min(count, max(_FEWEST_GROUPS, 10 * math.isqrt(count), 4 * int(k or 0)))


def small_groups(prepared: PreparedData, wanted: int, progress: Progress) -> tuple[Ints, bool]:
    """Splits the objects into at least half as many groups as `wanted`.

    Returns each object's group, and whether the tree will be exact. It is exact where each group
    holds only copies of one object, and there may then be fewer groups.
    """
    if wanted == len(prepared):
        return np.arange(wanted), True
    open_groups = [np.arange(len(prepared))]
    closed: list[Ints] = []  # those that cannot be split
    done = 0.0
    while open_groups and len(open_groups) + len(closed) < wanted / 2:
        spare = wanted - len(open_groups) - len(closed)
        splits = _split_all(prepared, open_groups, spare, stage(progress, done, (1 + done) / 2))
        closed += [parts[0] for parts in splits if len(parts) == 1]
        open_groups = [part for parts in splits if len(parts) > 1 for part in parts]
        done = (1 + done) / 2
    labels = np.empty(len(prepared), np.int64)
    for label, members in enumerate(closed + open_groups):
        labels[members] = label
    return labels, not open_groups


def _split_all(
    prepared: PreparedData, groups: list[Ints], spare: int, progress: Progress
) -> list[list[Ints]]:
    """Splits each group into parts. Each gets a share of the `spare` groups by its size."""
    objects = sum(map(len, groups))
    splits = {}

    def work(start: int, stop: int) -> None:
        report = progress if len(groups) == 1 else no_progress
        for at in range(start, stop):
            parts = min(
                BRANCHING, len(groups[at]), 1 + math.ceil(spare * len(groups[at]) / objects)
            )
            splits[at] = _split(prepared, groups[at], parts, report)

    in_parallel(work, len(groups), objects * BRANCHING * 10 * prepared.pair_cost, progress)
    return [splits[at] for at in range(len(groups))]


def _split(prepared: PreparedData, members: Ints, parts: int, progress: Progress) -> list[Ints]:
    """Splits `members` by a short run of k-means. Gives one part only if they are all copies."""
    whole = (
        prepared if len(members) == len(prepared) else prepared.with_cells(prepared.cells[members])
    )
    report = paused_at(progress, 0)
    random = np.random.default_rng(members[0])
    size = min(len(members), SAMPLE_PER_PART * parts)
    sample = whole
    if size < len(members):
        # With the objects that a sample serves worst, so that a small far group is not missed.
        drawn = random.choice(len(members), size, replace=False)
        _, costs = nearest_prototypes(whole, whole.cells[drawn[:parts]], report)
        sample = prepared.with_cells(
            whole.cells[np.union1d(drawn, np.argpartition(costs, -parts)[-parts:])]
        )
    prototypes = sample.cells[choose_starts(sample, 1, parts, random, report)[0]]
    for _ in range(UPDATES):
        prototypes = best_prototypes(
            sample, _group_by_nearest(sample, prototypes, report), report
        ).cells
    places, starts = _group_by_nearest(whole, prototypes, report)
    return np.split(members[places], starts[1:-1])


def _group_by_nearest(prepared: PreparedData, prototypes: Floats, progress: Progress) -> Groups:
    """Groups the objects by their nearest prototype. One that is nearest to none has no group."""
    labels, firsts = first_appearances(nearest_prototypes(prepared, prototypes, progress)[0])
    return group(labels, len(firsts))
