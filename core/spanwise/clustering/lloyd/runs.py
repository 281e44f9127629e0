"""Iterates k-means from several starts in step, so that they share each pass over the data."""

from hashlib import blake2b
from typing import NamedTuple

import numpy as np

from spanwise.arrays import Floats, Ints
from spanwise.clustering.lloyd import steps
from spanwise.clustering.prototypes.centres import TERMS_PER_CELL
from spanwise.distances import visit_distances
from spanwise.errors import InputError, invalid_parameter
from spanwise.metrics.space import Space
from spanwise.parallel import Progress, holding, in_parallel

STOP_REASONS = ("converged", "cycle", "max_iter")


class Outcome(NamedTuple):
    """Where one run stopped, in working units. `labels` are the nearest `prototypes`."""

    criterion: float
    labels: Ints
    prototypes: Floats
    iterations: int
    stop_reason: str


class _History:
    """The states that one run has been in."""

    def __init__(self) -> None:
        self._criteria: list[float] = []
        self._visits: dict[tuple[float, bytes], int] = {}

    def is_best_of_a_cycle(self, prototypes: Floats, criterion: float) -> bool:
        """Record a state. True if the run has been here before, and nowhere better since."""
        self._criteria.append(criterion)
        state = criterion, blake2b(prototypes.data, digest_size=16).digest()
        first = self._visits.setdefault(state, len(self._criteria) - 1)
        return first < len(self._criteria) - 1 and criterion <= min(self._criteria[first:])


def too_few_distinct(count: int) -> InputError:
    objects = "object" if count == 1 else "objects"
    return invalid_parameter(
        "k",
        f"is too large: the data have only {count} distinct {objects} under this metric. "
        f"Ask for {count} or fewer.",
    )


def iterate(
    space: Space, starts: Ints, rule: int, max_iter: int, progress: Progress
) -> list[Outcome]:
    """Run k-means from each row of `starts`, which names k objects."""
    (runs, k), count = starts.shape, len(space)
    batch = steps.Batch(
        prototypes=space.cells[starts],
        labels=np.zeros((runs, count), np.int64),
        costs=np.empty((runs, count)),
        altered=np.ones((runs, k), np.bool_),
        members=np.empty((runs, count), np.int64),
        starts=np.empty((runs, k + 1), np.int64),
    )
    histories = {run: _History() for run in range(runs)}
    outcomes: dict[int, Outcome] = {}
    iteration = 0
    while True:
        # Runs end when they please, so the share only nears 1 as the iterations go by.
        report = holding(progress, 1 - len(histories) / runs / (1 + iteration / 10))
        active = np.array(list(histories))
        _assign(space, batch, active, report)
        moving = np.count_nonzero(batch.altered, axis=1)
        for run in list(histories):
            criterion, prototypes = float(batch.costs[run].sum()), batch.prototypes[run]
            if not moving[run]:
                reason = "converged"
            elif histories[run].is_best_of_a_cycle(prototypes, criterion):
                reason = "cycle"
            elif iteration == max_iter:
                reason = "max_iter"
            else:
                continue
            outcomes[run] = Outcome(criterion, batch.labels[run], prototypes, iteration, reason)
            batch.altered[run] = False
            del histories[run]
        if not histories:
            return [outcomes[run] for run in range(runs)]
        _update(space, batch, rule, report)
        iteration += 1


def _assign(space: Space, batch: steps.Batch, runs: Ints, progress: Progress) -> None:
    """Label every object, refilling clusters until none is empty."""
    gauge, blocks, k = space.gauge, space.blocks, batch.altered.shape[1]

    def label(start: int, stop: int) -> None:
        steps.assign(gauge, blocks, batch, runs, start, stop)

    def regroup(start: int, stop: int) -> None:
        steps.regroup(batch, runs[start:stop])

    while len(runs):
        objects = len(runs) * len(space)
        in_parallel(label, len(blocks), objects * k * space.pair_cost, progress)
        in_parallel(regroup, len(runs), objects * 20, progress)
        empty = batch.starts[:, 1:] == batch.starts[:, :-1]
        runs = np.flatnonzero(empty.any(axis=1))
        for run in runs:
            _refill(space, batch.prototypes[run], batch.costs[run], np.flatnonzero(empty[run]))
            progress(0)


def _refill(space: Space, prototypes: Floats, costs: Floats, empty: Ints) -> None:
    """Move each empty cluster's prototype onto the object that is worst served, lowering J."""

    def lower_costs(rows: slice, distances: Floats) -> None:
        np.minimum(costs, distances[0] ** space.metric.power, out=costs)

    for filled, cluster in enumerate(empty):
        worst = costs.argmax(axis=0, keepdims=True)
        if costs[worst] == 0:
            raise too_few_distinct(len(prototypes) - len(empty) + filled)
        prototypes[cluster] = space.cells[worst[0]]
        visit_distances(space, worst, np.arange(len(space)), lower_costs)


def _update(space: Space, batch: steps.Batch, rule: int, progress: Progress) -> None:
    targets = np.flatnonzero(batch.altered)
    cells = len(targets) / batch.altered.shape[1] * space.cells.size / 2

    def work(start: int, stop: int) -> None:
        steps.update(space.cells, space.on_moments, rule, batch, targets[start:stop])

    in_parallel(work, len(targets), cells * TERMS_PER_CELL[rule], progress)
