"""Lloyd's iteration, from several starts in step, so that they share each pass over the data."""

from hashlib import blake2b

import numpy as np

from spanwise._engine.arrays import Flags, Floats, Ints
from spanwise._engine.blocks import LANES
from spanwise._engine.groups import Groups, group
from spanwise._engine.threads import Progress, get_threads, in_parallel, paused_at
from spanwise.clustering.kmeans import lloyd_kernels
from spanwise.clustering.kmeans.adaptive import Adaptation, Weights
from spanwise.clustering.kmeans.runs import RunResult, share_done, too_few_distinct
from spanwise.clustering.prototypes import Prototypes
from spanwise.clustering.prototypes.centres import MEDOID, POOLED, TERMS_PER_CELL
from spanwise.clustering.prototypes.closest import closest
from spanwise.clustering.prototypes.medoids import find_medoids
from spanwise.metrics.definitions import Centre
from spanwise.metrics.members import GATHERING, member_costs
from spanwise.metrics.prepared import PreparedData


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
    prepared: PreparedData,
    starts: Ints,
    rule: int,
    adaptive: Adaptation | None,
    max_iter: int,
    progress: Progress,
) -> list[RunResult]:
    """Run k-means from each row of `starts`, which names k objects."""
    state, runs = LloydState(prepared, starts, rule, adaptive), len(starts)
    histories = {run: _History() for run in range(runs)}
    results: dict[int, RunResult] = {}
    iteration = 0
    while True:
        report = paused_at(progress, share_done(len(histories), runs, iteration))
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
            results[run] = state.finish(run, iteration, reason, report)
            del histories[run]
        if not histories:
            return [results[run] for run in range(runs)]
        state.update(np.array(list(histories)), report)
        iteration += 1


# Knowing how far a prototype has moved costs as much as measuring this many objects.
_WORTH_BOUNDS = 3 * LANES
_CLEARLY_LESS = 1 - 1e-12


class LloydState:
    def __init__(
        self, prepared: PreparedData, starts: Ints, rule: int, adaptive: Adaptation | None
    ) -> None:
        (runs, k), count = starts.shape, len(prepared)
        self._prepared, self._rule, self._k = prepared, rule, k
        self._weights = Weights(prepared, runs, k, adaptive)
        self._medoids = starts.copy()
        self._feature_sums = np.zeros((runs, k, prepared.data.n_features * bool(adaptive)))
        bounded = (
            prepared.metric.definition.obeys_triangle and not adaptive and count > _WORTH_BOUNDS
        )
        self._measured = prepared.cells[starts] if bounded else None
        by_running_sums = rule == Centre.MEANS and not adaptive
        self._running_sums = (
            lloyd_kernels.new_running_sums(runs, k, prepared.cells) if by_running_sums else None
        )
        self._batch = lloyd_kernels.Batch(
            prototypes=prepared.cells[starts],
            weight_rows=self._weights.rows,
            labels=np.zeros((runs, count), np.int64),
            hamerly_bounds=np.zeros((runs, count)),
            centre_shifts=np.full((runs, k), np.inf),
            changed=np.ones((runs, k), np.bool_),
            members=np.empty((runs, count), np.int64),
            starts=np.empty((runs, k + 1), np.int64),
        )

    def moving(self) -> Flags:
        """For each run, whether a prototype is out of date."""
        return np.asarray(self._batch.changed.any(axis=1))

    def fingerprint(self, run: int) -> bytes:
        """All that decides the run's next step."""
        factors = self._weights.factors(run)
        return bytes(self._batch.prototypes[run].data) + (
            b"" if factors is None else factors.tobytes()
        )

    def criterion(self, run: int, progress: Progress) -> float:
        return float(self._costs(run, progress)[1].sum())

    def finish(self, run: int, iterations: int, reason: str, progress: Progress) -> RunResult:
        batch, medoids = self._batch, self._medoids[run] if self._rule == MEDOID else None
        batch.changed[run] = False
        found = batch.labels[run], Prototypes(batch.prototypes[run], medoids), iterations, reason
        return RunResult(self.criterion(run, progress), *found, self._weights.factors(run))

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
        prepared, batch, rule = self._prepared, self._batch, self._rule
        targets = np.flatnonzero(batch.changed)
        batch.changed[:] = False
        cells = len(targets) / self._k * prepared.cells.size / 2

        def place(start: int, stop: int) -> None:
            lloyd_kernels.recompute_prototypes(
                prepared.cells, prepared.on_moments, rule, batch, targets[start:stop]
            )

        def add_up(start: int, stop: int) -> None:
            chosen = targets[start:stop]
            lloyd_kernels.sum_features(
                prepared.compiled, prepared.cells, batch, chosen, self._feature_sums
            )

        if self._running_sums:
            lloyd_kernels.place_means(prepared.cells, self._running_sums, targets, batch.prototypes)
        elif rule == MEDOID:
            for target in targets.tolist():
                self._better_medoid(target // self._k, target % self._k, progress)
        else:
            in_parallel(place, len(targets), cells * TERMS_PER_CELL[rule], progress)
        if self._weights.adapts:
            in_parallel(add_up, len(targets), cells * GATHERING, progress)
            self._weights.adapt(runs, self._feature_sums)

    def _label(self, runs: Ints, progress: Progress) -> None:
        prepared, batch, compiled = self._prepared, self._batch, self._weights.prepared.compiled
        if self._measured is not None:
            lloyd_kernels.measure_centre_shifts(compiled, self._measured, batch, runs)
            self._measured[:] = batch.prototypes

        def work(start: int, stop: int) -> None:
            lloyd_kernels.assign(compiled, prepared.cells, batch, runs, start, stop)

        terms = len(runs) * len(prepared) * (self._k + 4) * prepared.pair_cost
        in_parallel(work, len(prepared), terms, progress)

    def _sizes(self, runs: Ints, progress: Progress) -> Ints:
        """Take note of the new labels, and count each cluster of each of `runs`."""
        cells, batch, running = self._prepared.cells, self._batch, self._running_sums
        terms = len(runs) * len(cells) * 20
        if running is None:
            in_parallel(
                lambda a, b: lloyd_kernels.regroup(batch, runs[a:b]), len(runs), terms, progress
            )
            return batch.starts[runs, 1:] - batch.starts[runs, :-1]
        parts = min(self._k, get_threads())  # each reads every label, so they are few

        def update_sums(start: int, stop: int) -> None:
            clusters = self._k * start // parts, self._k * stop // parts
            lloyd_kernels.update_sums(cells, batch.labels, running, runs, *clusters)

        in_parallel(update_sums, parts, terms, progress)
        for run in runs:
            running.counted[run] = batch.labels[run]
        return running.sizes[runs]

    def _costs(self, run: int, progress: Progress) -> tuple[Ints, Floats]:
        """The objects, and the D^order of each to its prototype."""
        batch = self._batch
        groups = group(batch.labels[run], self._k) if self._running_sums else self._groups(run)
        prototypes, rows = batch.prototypes[run], batch.weight_rows[run]
        return groups.members, member_costs(
            self._weights.prepared, groups, prototypes, rows, progress
        )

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
        prepared = self._prepared.of(self._prepared.cells[members])
        for cluster in empty:
            if costs[worst := costs.argmax()] == 0:
                return  # these were copies, and the next turn finds others
            self._medoids[run, cluster] = members[worst]
            self._batch.prototypes[run, cluster] = prepared.cells[worst]
            np.minimum(
                costs, closest(prepared, prepared.cells[worst, None], progress)[1], out=costs
            )

    def _better_medoid(self, run: int, cluster: int, progress: Progress) -> None:
        """It changes only if J falls, since a large cluster's search is on samples."""
        members, starts = self._groups(run)
        members = members[starts[cluster] : starts[cluster + 1]]
        own = Groups(members, np.array([0, len(members)]))
        factors, cells = self._weights.factors(run), self._prepared.cells
        prepared = (
            self._prepared if factors is None else self._prepared.weighted(factors[cluster, None])
        )
        rivals = self._medoids[run, cluster], find_medoids(prepared, own, progress)[0]
        if rivals[0] != rivals[1]:
            old, new = (member_costs(prepared, own, cells[at, None]).sum() for at in rivals)
            if new < old * _CLEARLY_LESS:
                self._medoids[run, cluster] = rivals[1]
                self._batch.prototypes[run, cluster] = cells[rivals[1]]
                # That changes the weights, and unlike other prototypes a medoid depends on them.
                self._batch.changed[run] |= factors is not None
