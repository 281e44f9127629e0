"""The compiled halves of a k-means iteration. They serve a batch of runs at once."""

from typing import NamedTuple

import numpy as np

from spanwise.arrays import Flags, Floats, Ints
from spanwise.clustering.prototypes.centres import place
from spanwise.compiled import kernel
from spanwise.groups import group
from spanwise.metrics.sweep import LANES, Gauge, aligned_empty, measure


class Batch(NamedTuple):
    """The first axis of each array is the run."""

    prototypes: Floats
    """runs x k x p x 2."""
    labels: Ints
    costs: Floats
    """Each object's D^order to its prototype."""
    altered: Flags
    """runs x k: whether a cluster has gained or lost a member since its prototype was placed."""
    members: Ints
    starts: Ints
    """With `members`, the `Groups` of `labels`."""


@kernel
def assign(gauge: Gauge, blocks: Floats, batch: Batch, runs: Ints, start: int, stop: int) -> None:
    """Give each object in blocks `start` to `stop` to its nearest prototype, the first on a tie."""
    distances, least = aligned_empty(LANES), aligned_empty(LANES)
    nearest = np.empty(LANES, np.int64)
    for block in range(start, stop):
        base = block * LANES
        for run in runs:
            prototypes, altered = batch.prototypes[run], batch.altered[run]
            for lane in range(LANES):
                least[lane], nearest[lane] = np.inf, 0
            for cluster in range(len(prototypes)):
                measure(gauge, prototypes, cluster, blocks, block, distances)
                for lane in range(LANES):
                    nearer = distances[lane] < least[lane]
                    nearest[lane] += nearer * (cluster - nearest[lane])
                    least[lane] = min(least[lane], distances[lane])
            labels, costs = batch.labels[run, base : base + LANES], batch.costs[run, base:]
            for lane in range(len(labels)):
                costs[lane] = least[lane]
                if labels[lane] != nearest[lane]:
                    altered[labels[lane]] = altered[nearest[lane]] = True
                    labels[lane] = nearest[lane]


@kernel
def regroup(batch: Batch, runs: Ints) -> None:
    for run in runs:
        members, starts = group(batch.labels[run], batch.altered.shape[1])
        for index in range(len(members)):
            batch.members[run, index] = members[index]
        for index in range(len(starts)):
            batch.starts[run, index] = starts[index]


@kernel
def update(cells: Floats, on_moments: bool, rule: int, batch: Batch, targets: Ints) -> None:
    """Place again the prototypes at `targets`, which index the flattened runs x k."""
    for target in targets:
        run, cluster = divmod(target, batch.altered.shape[1])
        members = batch.members[run, batch.starts[run, cluster] : batch.starts[run, cluster + 1]]
        place(cells, on_moments, rule, members, batch.prototypes[run, cluster])
        batch.altered[run, cluster] = False
