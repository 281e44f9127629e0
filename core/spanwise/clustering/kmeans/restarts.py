"""The restarts of k-means, each by the iteration that its options call for."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from spanwise._engine.arrays import Ints
from spanwise._engine.threads import Progress, paused_at, stage, stages
from spanwise.clustering.kmeans import fuzzy, lloyd, pam
from spanwise.clustering.kmeans.adaptive import Adaptation, balanced_factors
from spanwise.clustering.kmeans.kmeans_options import DEFAULT_TOL, KMeansOptions
from spanwise.clustering.kmeans.runs import RunResult, Stopping
from spanwise.clustering.prototypes import Prototypes
from spanwise.clustering.prototypes.centres import MEDOID
from spanwise.clustering.prototypes.closest import nearest_prototypes
from spanwise.clustering.prototypes.seeding import choose_starts
from spanwise.metrics.prepared import PreparedData

_SAMPLE_TOL = 1e-3  # a sample's J is no surer than this
SEEDED_ON_ALL = 2  # of the restarts, so that a small far group is found though no sample has it
# A later restart must win by more than rounding.
_CLEARLY_LESS = 1 - 1e-12
_MOST_PASSES = 100  # of FasterPAM, where `max_iter` is for the iterations that follow it


class Restarts:
    """Runs the restarts that the `options` ask for, in batches, and keeps the best."""

    def __init__(self, prepared: PreparedData, options: KMeansOptions, progress: Progress) -> None:
        self._prepared, self._options, self._progress = prepared, options, progress
        self._rule = options.rule(prepared.metric)
        self._random = np.random.default_rng(options.seed)
        self._stopping = Stopping(options.max_iter, options.tol or 0)
        self._adaptation, self._initial = None, prepared
        if options.adaptive:
            first = np.ones((1, prepared.data.n_features))
            if options.init is None:
                first = balanced_factors(prepared, paused_at(progress, 0))
            self._adaptation = Adaptation(options.adaptive, first)
            self._initial = prepared.weighted(first)

    def best_run(self) -> RunResult:
        """The run with the least criterion."""
        prepared, options, progress = self._prepared, self._options, self._progress
        count, first_half = len(prepared), stage(progress, 0, 0.5)
        if options.sample_size(count, prepared.metric) < count:
            best = self._best(self._lloyd_on_a_sample(first_half)).prototypes
            stopping = Stopping(options.max_iter, options.tol or DEFAULT_TOL)
        elif self._rule == MEDOID and pam.sample_size(count, options.clusters) < count:
            best = self._best(self._in_batches(self._swap_on_samples, first_half)).prototypes
            stopping = self._stopping
        else:
            return self._best(self._in_batches(self._run, progress))
        # The whole data set has better prototypes than any sample.
        starts = Prototypes(best.cells[None], None if best.medoids is None else best.medoids[None])
        finishing = stage(progress, 0.5, 1)
        return lloyd.iterate(prepared, starts, self._rule, self._adaptation, stopping, finishing)[0]

    def _best(self, results: Iterable[RunResult]) -> RunResult:
        best, best_is_flawed = None, True
        for result in results:
            # A lone member's cluster adds nothing to J, so such runs would win unfairly.
            flawed = self._options.adaptive == "per_cluster" and result.has_a_lone_member()
            rank = flawed, result.criterion
            if best is None or rank < (best_is_flawed, best.criterion * _CLEARLY_LESS):
                best, best_is_flawed = result, flawed
        assert best is not None
        return best

    def _in_batches(
        self, run: Callable[[Ints, Progress], list[RunResult]], progress: Progress
    ) -> Iterator[RunResult]:
        """Chooses each restart's starts among all objects, and has `run` go on from those."""
        options = self._options
        if options.init is not None:
            yield from run(np.array([options.init], np.int64), progress)
            return
        for runs, report in self._batches(options.runs, progress):
            starts = choose_starts(
                self._initial, runs, options.clusters, self._random, stage(report, 0, 0.1)
            )
            yield from run(starts, stage(report, 0.1, 1))

    def _batches(self, runs: int, progress: Progress) -> Iterator[tuple[int, Progress]]:
        """The size and the progress of each batch of so many `runs`."""
        size = self._options.batch_size(self._prepared.data)
        for done in range(0, runs, size):
            end = min(done + size, runs)
            yield end - done, stage(progress, done / runs, end / runs)

    def _lloyd_on_a_sample(self, progress: Progress) -> Iterator[RunResult]:
        """Runs each restart on one sample, and scores its prototypes on all objects."""
        prepared, options, random = self._prepared, self._options, self._random
        count, k, quietly = len(prepared), options.clusters, paused_at(progress, 0)
        on_all = choose_starts(prepared, min(options.runs, SEEDED_ON_ALL), k, random, quietly)
        drawn = random.choice(count, options.sample_size(count, prepared.metric), replace=False)
        sample = prepared.with_cells(prepared.cells[np.union1d(drawn, on_all)])
        stopping = Stopping(options.max_iter, max(options.tol or 0, _SAMPLE_TOL))
        chosen = prepared.cells[on_all]
        for runs, report in self._batches(options.runs, progress):
            given, chosen = chosen[:runs], chosen[runs:]
            more = choose_starts(sample, runs - len(given), k, random, paused_at(report, 0))
            starts = Prototypes(np.concatenate([given, sample.cells[more]]))
            results = lloyd.iterate(
                sample, starts, self._rule, None, stopping, stage(report, 0, 0.8)
            )
            for result in results:
                costs = nearest_prototypes(prepared, result.prototypes.cells, paused_at(report, 1))[
                    1
                ]
                yield result._replace(criterion=float(costs.sum()))

    def _run(self, starts: Ints, progress: Progress) -> list[RunResult]:
        if self._options.fuzziness is not None:
            return self._run_fuzzy(starts, self._options.fuzziness, progress)
        if self._rule != MEDOID:
            return self._run_lloyd(starts, progress)
        limit = _MOST_PASSES if self._adaptation else self._options.max_iter
        medoids, passes, settled = pam.swap(self._initial, starts, limit, stage(progress, 0, 0.8))
        if self._adaptation:
            return self._run_lloyd(medoids, stage(progress, 0.8, 1))
        labelled = self._label_by(medoids, stage(progress, 0.8, 1))
        return [
            result._replace(iterations=int(count), stop_reason="converged" if done else "max_iter")
            for result, count, done in zip(labelled, passes, settled, strict=True)
        ]

    def _run_fuzzy(self, starts: Ints, fuzziness: float, progress: Progress) -> list[RunResult]:
        prototypes = self._prepared.cells[starts]
        if self._options.init is None:  # an object on a prototype outweighs the rest, and pins it
            first, quietly = Prototypes(prototypes), paused_at(progress, 0)
            sharp = lloyd.iterate(self._initial, first, self._rule, None, Stopping(1), quietly)
            prototypes = np.array([result.prototypes.cells for result in sharp])
        return fuzzy.iterate(
            self._prepared, prototypes, fuzziness, self._adaptation, self._stopping, progress
        )

    def _run_lloyd(self, starts: Ints, progress: Progress) -> list[RunResult]:
        first = Prototypes(self._prepared.cells[starts], starts)
        return lloyd.iterate(
            self._prepared, first, self._rule, self._adaptation, self._stopping, progress
        )

    def _label_by(self, medoids: Ints, progress: Progress) -> list[RunResult]:
        """The labels and the criterion that each row of `medoids` gives."""
        first = Prototypes(self._prepared.cells[medoids], medoids)
        return lloyd.iterate(self._initial, first, MEDOID, None, Stopping(0), progress)

    def _swap_on_samples(self, starts: Ints, progress: Progress) -> list[RunResult]:
        """Each run swaps on a sample of its own, and is scored on all objects."""
        reports = stages(stage(progress, 0, 0.8), len(starts))
        medoids = [
            pam.swap_on_a_sample(self._initial, start, _MOST_PASSES, self._random, report)
            for start, report in zip(starts, reports, strict=True)
        ]
        return self._label_by(np.array(medoids), stage(progress, 0.8, 1))
