"""Lloyd's iteration, from several starts in step, so that they share each pass over the data."""

from hashlib import blake2b

import numpy as np

from spanwise._engine.arrays import Flags, Floats, Ints
from spanwise._engine.blocks import LANES
from spanwise._engine.groups import Groups, group
from spanwise._engine.threads import Progress, get_threads, holding, in_parallel
from spanwise.clustering.kmeans import lloyd_kernels
from spanwise.clustering.kmeans.adaptive import Adaptation, Weights
from spanwise.clustering.kmeans.runs import Outcome, share_done, too_few_distinct
from spanwise.clustering.prototypes import Prototypes
from spanwise.clustering.prototypes.centres import MEDOID, POOLED, TERMS_PER_CELL
from spanwise.clustering.prototypes.closest import closest
from spanwise.clustering.prototypes.medoids import find_medoids
from spanwise.metrics.definitions import Centre
from spanwise.metrics.members import GATHERING, member_costs
from spanwise.metrics.prepared import Space


class _History:
    """The states that one run has been in."""

    def __init__(self) -> None:
        self._criteria: list[float] = []
        self._visits: dict[bytes, int] = {}

    def is_best_of_a_cycle(self, state: bytes, criterion: float) -> bool:
        """Record a state. True if the run has been here before, and nowhere better since."""
        self._criteria.append(criterion)
        first = self._visits.setdefault(blake2b(state).digest(), len(self._criteria) - 1)
        return first < len(self._criteria) - 1 and criterion <= min(self._criteria[first:])


def iterate(
    space: Space,
    starts: Ints,
    rule: int,
    adaptive: Adaptation | None,
    max_iter: int,
    progress: Progress,
) -> list[Outcome]:
    """Run k-means from each row of `starts`, which names k objects."""
    state, runs = State(space, starts, rule, adaptive), len(starts)
    histories = {run: _History() for run in range(runs)}
    outcomes: dict[int, Outcome] = {}
    iteration = 0
    while True:
        report = holding(progress, share_done(len(histories), runs, iteration))
        state.assign(np.array(list(histories)), report)
        moving = state.moving()
        for run in list(histories):
            # Under any other rule J never rises, so the states of a cycle are all as good.
            criterion = state.criterion(run, report) if rule == POOLED else 0
            if not moving[run]:
                reason = "converged"
            elif histories[run].is_best_of_a_cycle(state.fingerprint(run), criterion):
                reason = "cycle"
            elif iteration == max_iter:
                reason = "max_iter"
            else:
                continue
            outcomes[run] = state.finish(run, iteration, reason, report)
            del histories[run]
        if not histories:
            return [outcomes[run] for run in range(runs)]
        state.update(np.array(list(histories)), report)
        iteration += 1


# Knowing how far a prototype has moved costs as much as measuring this many objects.
_WORTH_BOUNDS = 3 * LANES
_CLEARLY_LESS = 1 - 1e-12


class State:
    def __init__(self, space: Space, starts: Ints, rule: int, adaptive: Adaptation | None) -> None:
        (runs, k), count = starts.shape, len(space)
        self._space, self._rule, self._k = space, rule, k
        self._weights = Weights(space, runs, k, adaptive)
        self._medoids = starts.copy()
        self._feature_sums = np.zeros((runs, k, space.data.n_features * bool(adaptive)))
        bounded = space.metric.definition.obeys_triangle and not adaptive and count > _WORTH_BOUNDS
        self._measured = space.cells[starts] if bounded else None
        by_ledger = rule == Centre.MEANS and not adaptive
        self._ledger = lloyd_kernels.new_ledger(runs, k, space.cells) if by_ledger else None
        self._batch = lloyd_kernels.Batch(
            prototypes=space.cells[starts],
            weighting=self._weights.rows,
            labels=np.zeros((runs, count), np.int64),
            leads=np.zeros((runs, count)),
            losses=np.full((runs, k), np.inf),
            altered=np.ones((runs, k), np.bool_),
            members=np.empty((runs, count), np.int64),
            starts=np.empty((runs, k + 1), np.int64),
        )

    def moving(self) -> Flags:
        """For each run, whether a prototype is out of date."""
        return np.asarray(self._batch.altered.any(axis=1))

    def fingerprint(self, run: int) -> bytes:
        """All that decides the run's next step."""
        factors = self._weights.factors(run)
        return bytes(self._batch.prototypes[run].data) + (
            b"" if factors is None else factors.tobytes()
        )

    def criterion(self, run: int, progress: Progress) -> float:
        return float(self._costs(run, progress)[1].sum())

    def finish(self, run: int, iterations: int, reason: str, progress: Progress) -> Outcome:
        batch, medoids = self._batch, self._medoids[run] if self._rule == MEDOID else None
        batch.altered[run] = False
        found = batch.labels[run], Prototypes(batch.prototypes[run], medoids), iterations, reason
        return Outcome(self.criterion(run, progress), *found, self._weights.factors(run))

    def assign(self, runs: Ints, progress: Progress) -> None:
        """Label every object, refilling clusters until none is empty."""
        while len(runs):
            self._label(runs, progress)
            empty = self._sizes(runs, progress) == 0
            for run, clusters in zip(runs, empty, strict=True) if empty.any() else ():
                self._refill(run, np.flatnonzero(clusters), progress)
            runs = runs[empty.any(axis=1)]

    def update(self, runs: Ints, progress: Progress) -> None:
        """Place the prototypes that are out of date, and then adapt the weights."""
        space, batch, rule = self._space, self._batch, self._rule
        targets = np.flatnonzero(batch.altered)
        batch.altered[:] = False
        cells = len(targets) / self._k * space.cells.size / 2

        def place(start: int, stop: int) -> None:
            lloyd_kernels.place_anew(
                space.cells, space.on_moments, rule, batch, targets[start:stop]
            )

        def add_up(start: int, stop: int) -> None:
            chosen = targets[start:stop]
            lloyd_kernels.sum_features(space.gauge, space.cells, batch, chosen, self._feature_sums)

        if self._ledger:
            lloyd_kernels.place_means(space.cells, self._ledger, targets, batch.prototypes)
        elif rule == MEDOID:
            for target in targets.tolist():
                self._better_medoid(target // self._k, target % self._k, progress)
        else:
            in_parallel(place, len(targets), cells * TERMS_PER_CELL[rule], progress)
        if self._weights.adapts:
            in_parallel(add_up, len(targets), cells * GATHERING, progress)
            self._weights.adapt(runs, self._feature_sums)

    def _label(self, runs: Ints, progress: Progress) -> None:
        space, batch, gauge = self._space, self._batch, self._weights.space.gauge
        if self._measured is not None:
            lloyd_kernels.measure_moves(gauge, self._measured, batch, runs)
            self._measured[:] = batch.prototypes

        def work(start: int, stop: int) -> None:
            lloyd_kernels.assign(gauge, space.cells, batch, runs, start, stop)

        terms = len(runs) * len(space) * (self._k + 4) * space.pair_cost
        in_parallel(work, len(space), terms, progress)

    def _sizes(self, runs: Ints, progress: Progress) -> Ints:
        """Take note of the new labels, and count each cluster of each of `runs`."""
        cells, batch, book = self._space.cells, self._batch, self._ledger
        terms = len(runs) * len(cells) * 20
        if book is None:
            in_parallel(
                lambda a, b: lloyd_kernels.regroup(batch, runs[a:b]), len(runs), terms, progress
            )
            return batch.starts[runs, 1:] - batch.starts[runs, :-1]
        parts = min(self._k, get_threads())  # each reads every label, so they are few

        def post(start: int, stop: int) -> None:
            clusters = self._k * start // parts, self._k * stop // parts
            lloyd_kernels.post(cells, batch.labels, book, runs, *clusters)

        in_parallel(post, parts, terms, progress)
        for run in runs:
            book.counted[run] = batch.labels[run]
        return book.sizes[runs]

    def _costs(self, run: int, progress: Progress) -> tuple[Ints, Floats]:
        """The objects, and the D^order of each to its prototype."""
        batch = self._batch
        groups = group(batch.labels[run], self._k) if self._ledger else self._groups(run)
        prototypes, rows = batch.prototypes[run], batch.weighting[run]
        return groups.members, member_costs(self._weights.space, groups, prototypes, rows, progress)

    def _groups(self, run: int) -> Groups:
        return Groups(self._batch.members[run], self._batch.starts[run])

    def _refill(self, run: int, empty: Ints, progress: Progress) -> None:
        """Move each empty cluster's prototype onto the object that is worst served, lowering J."""
        members, costs = self._costs(run, progress)
        if not costs.any():
            raise too_few_distinct(self._k - len(empty))
        # The objects with the highest few distinct costs, since the worst may be copies.
        levels = np.unique(costs)
        chosen = np.flatnonzero(costs >= levels[-min(len(levels), 4 * len(empty))])
        chosen = chosen[np.argsort(members[chosen])]
        members, costs = members[chosen], costs[chosen]
        space = self._space.of(self._space.cells[members])
        for cluster in empty:
            if costs[worst := costs.argmax()] == 0:
                return  # these were copies, and the next turn finds others
            self._medoids[run, cluster] = members[worst]
            self._batch.prototypes[run, cluster] = space.cells[worst]
            np.minimum(costs, closest(space, space.cells[worst, None], progress)[1], out=costs)

    def _better_medoid(self, run: int, cluster: int, progress: Progress) -> None:
        """It changes only if J falls, since a large cluster's search is on samples."""
        members, starts = self._groups(run)
        members = members[starts[cluster] : starts[cluster + 1]]
        own = Groups(members, np.array([0, len(members)]))
        factors, cells = self._weights.factors(run), self._space.cells
        space = self._space if factors is None else self._space.weighted(factors[cluster, None])
        rivals = self._medoids[run, cluster], find_medoids(space, own, progress)[0]
        if rivals[0] != rivals[1]:
            old, new = (member_costs(space, own, cells[at, None]).sum() for at in rivals)
            if new < old * _CLEARLY_LESS:
                self._medoids[run, cluster] = rivals[1]
                self._batch.prototypes[run, cluster] = cells[rivals[1]]
                # That changes the weights, and unlike other prototypes a medoid depends on them.
                self._batch.altered[run] |= factors is not None
