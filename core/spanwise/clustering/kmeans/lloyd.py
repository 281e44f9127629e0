"""Lloyd's iteration, from several starts in step, so that they share each pass over the data."""

from hashlib import blake2b

import numpy as np

from spanwise._engine.arrays import Flags, Floats, Ints
from spanwise._engine.blocks import LANES
from spanwise._engine.groups import Groups, group
from spanwise._engine.threads import Progress, get_threads, in_parallel, paused_at
from spanwise.clustering.kmeans import lloyd_kernels
from spanwise.clustering.kmeans.adaptive import Adaptation, Weights
from spanwise.clustering.kmeans.quadratic import scatter, scatter_terms
from spanwise.clustering.kmeans.runs import (
    WITHIN_TOL,
    RunResult,
    Stopping,
    share_done,
    too_few_distinct,
)
from spanwise.clustering.prototypes import Prototypes
from spanwise.clustering.prototypes.centres import MEDOID, POOLED, TERMS_PER_CELL, place_each
from spanwise.clustering.prototypes.closest import nearest_prototypes
from spanwise.clustering.prototypes.medoids import find_medoids
from spanwise.metrics.definitions import PrototypeRule
from spanwise.metrics.members import GATHERING, member_costs
from spanwise.metrics.prepared import PreparedData


class _History:
    """The states that one run has been in."""

    def __init__(self) -> None:
        self._criteria: list[float] = []
        self._visits: dict[bytes, int] = {}

    def is_best_of_a_cycle(self, state: bytes, criterion: float) -> bool:
        """Records a state. Returns whether the run has had it before, and none better since."""
        self._criteria.append(criterion)
        first = self._visits.setdefault(blake2b(state).digest(), len(self._criteria) - 1)
        return first < len(self._criteria) - 1 and criterion <= min(self._criteria[first:])

    def last_change(self) -> float:
        """Returns by how much the last iteration changed J."""
        return abs(self._criteria[-1] - self._criteria[-2]) if len(self._criteria) > 1 else np.inf


def iterate(
    prepared: PreparedData,
    starts: Prototypes,
    rule: int,
    adaptive: Adaptation | None,
    stopping: Stopping,
    progress: Progress,
) -> list[RunResult]:
    """Runs k-means from each set of `starts`, whose first axis is the run.

    `rule` says how prototypes are placed: a `PrototypeRule`, `POOLED` or `MEDOID`.
    """
    state = LloydState(prepared, starts, rule, adaptive)
    runs = len(starts.cells)
    histories = {run: _History() for run in range(runs)}
    results: dict[int, RunResult] = {}
    iteration = 0
    while True:
        report = paused_at(progress, share_done(len(histories), runs, iteration))
        state.assign(np.array(list(histories)), report)
        moving = state.moving()
        for run in list(histories):
            # Under any other rule J never rises, so the states of a cycle are all as good.
            criterion = state.criterion(run, report) if rule == POOLED or stopping.tol else 0
            if not moving[run]:
                reason = "converged"
            elif histories[run].is_best_of_a_cycle(state.fingerprint(run), criterion):
                reason = "cycle"
            elif histories[run].last_change() < stopping.tol * criterion:
                reason = WITHIN_TOL
            elif iteration == stopping.max_iter:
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
    """The labels, prototypes and weights of several runs. It takes the arguments of `iterate`."""

    def __init__(
        self, prepared: PreparedData, starts: Prototypes, rule: int, adaptive: Adaptation | None
    ) -> None:
        runs, k = starts.cells.shape[:2]
        count = len(prepared)
        self._prepared, self._rule, self._k = prepared, rule, k
        self._weights = Weights(prepared, runs, k, adaptive)
        self._medoids = np.zeros((runs, k), np.int64)
        if starts.medoids is not None:
            self._medoids[:] = starts.medoids
        bounded = prepared.obeys_triangle and not adaptive and count > _WORTH_BOUNDS
        # The prototypes as of the last labelling, where Hamerly's bounds are used.
        self._previous = starts.cells.copy() if bounded else None
        by_running_sums = rule == PrototypeRule.MEANS and not adaptive
        self._running_sums = (
            lloyd_kernels.new_running_sums(runs, k, prepared.cells) if by_running_sums else None
        )
        self._batch = lloyd_kernels.Batch(
            prototypes=starts.cells.copy(),
            weight_rows=self._weights.rows,
            labels=np.zeros((runs, count), np.int64),
            hamerly_bounds=np.zeros((runs, count)),
            centre_shifts=np.full((runs, k), np.inf),
            changed=np.ones((runs, k), np.bool_),
            members=np.empty((runs, count), np.int64),
            starts=np.empty((runs, k + 1), np.int64),
        )

    def moving(self) -> Flags:
        """Returns for each run whether a prototype is out of date."""
        return np.asarray(self._batch.changed.any(axis=1))

    def fingerprint(self, run: int) -> bytes:
        """Returns all that decides a run's next step: its prototypes and adaptive weights."""
        factors = self._weights.factors(run)
        prototypes = bytes(self._batch.prototypes[run].data)
        return prototypes if factors is None else prototypes + factors.tobytes()

    def criterion(self, run: int, progress: Progress) -> float:
        """Computes a run's J: the sum of each object's D^order to its prototype."""
        return float(self._costs(run, progress)[1].sum())

    def finish(self, run: int, iterations: int, reason: str, progress: Progress) -> RunResult:
        """Ends a run that stopped for `reason`, and returns its result."""
        batch = self._batch
        batch.changed[run] = False
        medoids = self._medoids[run] if self._rule == MEDOID else None
        return RunResult(
            criterion=self.criterion(run, progress),
            labels=batch.labels[run],
            prototypes=Prototypes(batch.prototypes[run], medoids),
            iterations=iterations,
            stop_reason=reason,
            factors=self._weights.factors(run),
        )

    def assign(self, runs: Ints, progress: Progress) -> None:
        """Labels every object in each of `runs`, refilling clusters until none is empty."""
        while len(runs):
            self._label(runs, progress)
            empty = self._sizes(runs, progress) == 0
            has_empty = empty.any(axis=1)
            runs = runs[has_empty]
            for run, clusters in zip(runs, empty[has_empty], strict=True):
                self._refill(run, np.flatnonzero(clusters), progress)

    def update(self, runs: Ints, progress: Progress) -> None:
        """Recomputes the prototypes that are out of date, and then adapts the weights of `runs`."""
        prepared, batch, rule = self._prepared, self._batch, self._rule
        targets = np.flatnonzero(batch.changed)
        batch.changed[:] = False
        cells = len(targets) / self._k * prepared.cells.size / 2

        def add_up(start: int, stop: int) -> None:
            chosen, sums = targets[start:stop], self._weights.sums
            if not self._weights.is_quadratic:
                lloyd_kernels.sum_features(prepared.compiled, prepared.cells, batch, chosen, sums)
                return
            for run, cluster in zip(*np.divmod(chosen, self._k), strict=True):
                members = batch.members[run, slice(*batch.starts[run, cluster : cluster + 2])]
                sums[run, cluster] = scatter(prepared, batch.prototypes[run, cluster], members)

        if self._running_sums:
            lloyd_kernels.place_means(
                prepared.cells, prepared.on_moments, self._running_sums, targets, batch.prototypes
            )
        elif rule == MEDOID:
            for target in targets.tolist():
                self._better_medoid(target // self._k, target % self._k, progress)
        else:
            self._place(targets, cells * TERMS_PER_CELL[rule], progress)
        if self._weights.adapts:
            features = prepared.data.n_features
            terms = scatter_terms(features) / features if self._weights.is_quadratic else GATHERING
            in_parallel(add_up, len(targets), cells * terms, progress)
            self._weights.adapt(runs, progress)

    def _place(self, targets: Ints, terms: float, progress: Progress) -> None:
        """Computes the prototypes `targets`, of the flattened runs x k, from their members."""
        cells, on_moments, batch = self._prepared.cells, self._prepared.on_moments, self._batch
        members, prototypes = batch.members.ravel(), batch.prototypes.reshape(-1, *cells.shape[1:])
        runs, clusters = np.divmod(targets, self._k)
        firsts = runs * len(cells) + batch.starts[runs, clusters]
        lasts = runs * len(cells) + batch.starts[runs, clusters + 1]

        def work(start: int, stop: int) -> None:
            extents, own = (firsts[start:stop], lasts[start:stop]), targets[start:stop]
            place_each(cells, on_moments, self._rule, members, extents, own, prototypes)

        in_parallel(work, len(targets), terms, progress)

    def _label(self, runs: Ints, progress: Progress) -> None:
        prepared, batch = self._prepared, self._batch
        compiled = self._weights.prepared.compiled
        if self._previous is not None:
            lloyd_kernels.measure_centre_shifts(compiled, self._previous, batch, runs)
            self._previous[:] = batch.prototypes

        def work(start: int, stop: int) -> None:
            lloyd_kernels.assign(compiled, prepared.cells, batch, runs, start, stop)

        terms = len(runs) * len(prepared) * (self._k + 4) * self._weights.prepared.pair_cost
        in_parallel(work, len(prepared), terms, progress)

    def _sizes(self, runs: Ints, progress: Progress) -> Ints:
        """Updates the groups or running sums to the new labels. Returns the clusters' sizes."""
        cells, batch, running = self._prepared.cells, self._batch, self._running_sums
        terms = len(runs) * len(cells) * 20
        if running is None:
            in_parallel(
                lambda a, b: lloyd_kernels.regroup(batch, runs[a:b]), len(runs), terms, progress
            )
            return batch.starts[runs, 1:] - batch.starts[runs, :-1]
        parts = min(self._k, get_threads())  # each reads every label, so they are few

        def update_sums(start: int, stop: int) -> None:
            first, last = self._k * start // parts, self._k * stop // parts
            lloyd_kernels.update_sums(cells, batch.labels, running, runs, first, last)

        in_parallel(update_sums, parts, terms, progress)
        for run in runs:
            running.counted[run] = batch.labels[run]
        return running.sizes[runs]

    def _costs(self, run: int, progress: Progress) -> tuple[Ints, Floats]:
        """Returns the objects, by cluster, and the D^order of each to its prototype."""
        batch = self._batch
        groups = group(batch.labels[run], self._k) if self._running_sums else self._groups(run)
        prototypes, rows = batch.prototypes[run], batch.weight_rows[run]
        costs = member_costs(self._weights.prepared, groups, prototypes, rows, progress)
        return groups.members, costs

    def _groups(self, run: int) -> Groups:
        return Groups(self._batch.members[run], self._batch.starts[run])

    def _refill(self, run: int, empty: Ints, progress: Progress) -> None:
        """Lowers J by moving each empty cluster's prototype onto the costliest object."""
        members, costs = self._costs(run, progress)
        if not costs.any():
            raise too_few_distinct(self._k - len(empty))
        # The objects with the highest few distinct costs, since the worst may be copies.
        levels = np.unique(costs)
        chosen = np.flatnonzero(costs >= levels[-min(len(levels), 4 * len(empty))])
        chosen = chosen[np.argsort(members[chosen])]
        members, costs = members[chosen], costs[chosen]
        prepared = self._prepared.with_cells(self._prepared.cells[members])
        for cluster in empty:
            worst = costs.argmax()
            if costs[worst] == 0:
                return  # these were copies, and the next turn finds others
            self._medoids[run, cluster] = members[worst]
            self._batch.prototypes[run, cluster] = prepared.cells[worst]
            _, to_new = nearest_prototypes(prepared, prepared.cells[worst, None], progress)
            np.minimum(costs, to_new, out=costs)

    def _better_medoid(self, run: int, cluster: int, progress: Progress) -> None:
        """Replaces a medoid, but only if J falls, since a large cluster's search is on samples."""
        members, starts = self._groups(run)
        members = members[starts[cluster] : starts[cluster + 1]]
        own = Groups(members, np.array([0, len(members)]))
        factors, cells = self._weights.factors(run), self._prepared.cells
        prepared = (
            self._prepared if factors is None else self._prepared.weighted(factors[cluster, None])
        )
        current = self._medoids[run, cluster]
        candidate = find_medoids(prepared, own, progress)[0]
        if candidate == current:
            return
        old = member_costs(prepared, own, cells[current, None]).sum()
        new = member_costs(prepared, own, cells[candidate, None]).sum()
        if new < old * _CLEARLY_LESS:
            self._medoids[run, cluster] = candidate
            self._batch.prototypes[run, cluster] = cells[candidate]
            if factors is not None:
                # That changes the weights, and unlike other prototypes a medoid depends on them.
                self._batch.changed[run] = True
