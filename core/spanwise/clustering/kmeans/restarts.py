"""The restarts of k-means, each by the iteration that its options call for."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.threads import Progress, paused_at, stage, stages
from spanwise.clustering.kmeans import fuzzy, lloyd, pam
from spanwise.clustering.kmeans.adaptive import (
    Adaptation,
    first_factors,
    is_per_cluster,
    plain_factors,
)
from spanwise.clustering.kmeans.gaussian_kernel import working_scale
from spanwise.clustering.kmeans.kmeans_options import DEFAULT_TOL, KMeansOptions
from spanwise.clustering.kmeans.runs import RunResult, Stopping
from spanwise.clustering.prototypes import Prototypes
from spanwise.clustering.prototypes.centres import MEDOID
from spanwise.clustering.prototypes.closest import nearest_prototypes
from spanwise.clustering.prototypes.seeding import choose_starts
from spanwise.metrics.prepared import PreparedData

_SAMPLE_TOL = 1e-3  # a sample's J is no surer than this
_ADAPTING_SAMPLE_TOL = 1e-5  # matrices and memberships pass through long, nearly flat stretches
_NEARLY_HARD = 1.05
SEEDED_ON_ALL = 2  # of the restarts, so that a small far group is found though no sample has it
# A later restart must win by more than rounding.
_CLEARLY_LESS = 1 - 1e-12
_MOST_PASSES = 100  # of FasterPAM, where `max_iter` is for the iterations that follow it


def run_from(
    prepared: PreparedData,
    options: KMeansOptions,
    start: Prototypes,
    factors: Floats | None,
    stopping: Stopping,
    progress: Progress,
) -> RunResult:
    """One run from the prototypes `start`, and from any adaptive `factors`."""
    adaptation = None
    if kind := options.adaptive:
        first = plain_factors(kind, prepared.data.n_features) if factors is None else factors
        adaptation = Adaptation(kind, first if is_per_cluster(kind) else first[:1])
    starts = Prototypes(
        start.cells[None].copy(), None if start.medoids is None else start.medoids[None]
    )
    if (softness := options.softness) is not None:
        return fuzzy.iterate(prepared, starts.cells, softness, adaptation, stopping, progress)[0]
    rule = options.rule(prepared.metric)
    return lloyd.iterate(prepared, starts, rule, adaptation, stopping, progress)[0]


class Restarts:
    """Runs the restarts that the `options` ask for, in batches, and keeps the best."""

    def __init__(self, prepared: PreparedData, options: KMeansOptions, progress: Progress) -> None:
        self._prepared, self._options, self._progress = prepared, options, progress
        self._rule = options.rule(prepared.metric)
        self._random = np.random.default_rng(options.seed)
        self._stopping = Stopping(options.max_iter, options.tol or 0)
        self._adaptation: Adaptation | None = None
        self._initial = prepared
        # Under a kernel a far object costs no more than any other that no prototype serves.
        self._greatest_cost = working_scale(prepared, options.kernel_width) or np.inf

    def best_run(self) -> RunResult:
        """The run with the least criterion."""
        prepared, options, progress = self._prepared, self._options, self._progress
        count, first_half = len(prepared), stage(progress, 0, 0.5)
        stopping = Stopping(options.max_iter, options.tol or DEFAULT_TOL)
        if self._sample_size == count:
            if self._rule != MEDOID or pam.sample_size(count, options.clusters) == count:
                return self._best(self._in_batches(self._run, progress))
            best = self._best(self._in_batches(self._swap_on_samples, first_half))
            best, stopping = best._replace(factors=self._first_factors), self._stopping
        elif options.is_quadratic or options.kernel:
            on_sample = replace(options, tol=options.tol or _ADAPTING_SAMPLE_TOL)
            restarts = Restarts(self._draw_sample(first_half)[0], on_sample, first_half)
            best = restarts._best(restarts._in_batches(restarts._run, first_half))
        else:
            best = self._best(self._lloyd_on_a_sample(first_half))
        # The whole data set has better prototypes than any sample.
        finishing = stage(progress, 0.5, 1)
        return run_from(prepared, options, best.prototypes, best.factors, stopping, finishing)

    @property
    def _first_factors(self) -> Floats | None:
        return None if self._adaptation is None else self._adaptation.first

    @property
    def _sample_size(self) -> int:
        prepared = self._prepared
        return self._options.sample_size(len(prepared), prepared.data.n_features, prepared.metric)

    def _best(self, results: Iterable[RunResult]) -> RunResult:
        best, best_is_flawed = None, True
        fewest = self._options.fewest_members(self._prepared.data.n_features)
        for result in results:
            # So small a cluster adds next to nothing to J, and such runs would win unfairly.
            flawed = bool(fewest) and result.has_a_cluster_under(fewest)
            rank = flawed, result.criterion
            if best is None or rank < (best_is_flawed, best.criterion * _CLEARLY_LESS):
                best, best_is_flawed = result, flawed
        assert best is not None
        return best

    def _in_batches(
        self, run: Callable[[Ints, Progress], list[RunResult]], progress: Progress
    ) -> Iterator[RunResult]:
        """Chooses each restart's starts among all objects, and has `run` go on from those."""
        options, prepared, kind = self._options, self._prepared, self._options.adaptive
        firsts: Sequence[Floats | None] = [None]
        if kind and options.init is None:
            firsts = first_factors(prepared, kind, paused_at(progress, 0))[: options.runs]
        elif kind:
            firsts = [plain_factors(kind, prepared.data.n_features)]
        for place, (first, step) in enumerate(
            zip(firsts, stages(progress, len(firsts)), strict=True)
        ):
            if kind and first is not None:
                self._adaptation, self._initial = Adaptation(kind, first), prepared.weighted(first)
            if options.init is not None:
                yield from run(np.array([options.init], np.int64), step)
                return
            for runs, report in self._batches(len(range(place, options.runs, len(firsts))), step):
                starts = self._choose_starts(self._initial, runs, stage(report, 0, 0.1))
                yield from run(starts, stage(report, 0.1, 1))

    def _choose_starts(self, among: PreparedData, runs: int, progress: Progress) -> Ints:
        k = self._options.clusters
        return choose_starts(among, runs, k, self._random, progress, self._greatest_cost)

    def _draw_sample(self, progress: Progress) -> tuple[PreparedData, Ints]:
        """A sample, and the starts of some restarts, chosen among all objects, which it holds."""
        prepared, runs = self._prepared, min(self._options.runs, SEEDED_ON_ALL)
        on_all = self._choose_starts(prepared, runs, paused_at(progress, 0))
        drawn = self._random.choice(len(prepared), self._sample_size, replace=False)
        return prepared.with_cells(prepared.cells[np.union1d(drawn, on_all)]), on_all

    def _batches(self, runs: int, progress: Progress) -> Iterator[tuple[int, Progress]]:
        """The size and the progress of each batch of so many `runs`."""
        size = self._options.batch_size(self._prepared.data)
        for done in range(0, runs, size):
            end = min(done + size, runs)
            yield end - done, stage(progress, done / runs, end / runs)

    def _lloyd_on_a_sample(self, progress: Progress) -> Iterator[RunResult]:
        """Runs each restart on one sample, and scores its prototypes on all objects."""
        prepared, options = self._prepared, self._options
        sample, on_all = self._draw_sample(progress)
        stopping = Stopping(options.max_iter, max(options.tol or 0, _SAMPLE_TOL))
        chosen = prepared.cells[on_all]
        for runs, report in self._batches(options.runs, progress):
            given, chosen = chosen[:runs], chosen[runs:]
            more = self._choose_starts(sample, runs - len(given), paused_at(report, 0))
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
        if (softness := self._options.softness) is not None:
            return self._run_fuzzy(starts, softness, progress)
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

    def _run_fuzzy(
        self, starts: Ints, softness: fuzzy.Softness, progress: Progress
    ) -> list[RunResult]:
        prototypes = self._prepared.cells[starts]
        if self._options.init is None:  # an object on a prototype outweighs the rest, and pins it
            initial, once, quietly = self._initial, Stopping(1), paused_at(progress, 0)
            if softness.kernel_width is None:
                sharp = lloyd.iterate(
                    initial, Prototypes(prototypes), self._rule, None, once, quietly
                )
            else:  # plain means would follow the far objects
                nearly_hard = softness._replace(fuzziness=_NEARLY_HARD)
                sharp = fuzzy.iterate(initial, prototypes, nearly_hard, None, once, quietly)
            prototypes = np.array([result.prototypes.cells for result in sharp])
        return fuzzy.iterate(
            self._prepared, prototypes, softness, self._adaptation, self._stopping, progress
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
