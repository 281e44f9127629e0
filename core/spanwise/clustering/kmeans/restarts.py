"""Runs a plan's restarts by the iteration that it calls for, and keeps the best."""

from collections.abc import Callable, Iterator

import numpy as np

from spanwise._engine.arrays import Ints
from spanwise._engine.threads import Progress, holding, stage, stages
from spanwise.clustering.kmeans import fuzzy, lloyd, pam
from spanwise.clustering.kmeans.adaptive import Adaptation, balanced_factors
from spanwise.clustering.kmeans.plan import Plan
from spanwise.clustering.kmeans.runs import Outcome
from spanwise.clustering.prototypes.centres import MEDOID
from spanwise.clustering.prototypes.seeding import choose_starts
from spanwise.metrics.prepared import Space

# A later restart must win by more than rounding.
_CLEARLY_LESS = 1 - 1e-12
_MOST_PASSES = 100  # of FasterPAM, where `max_iter` is for the turns that follow it


class Search:
    def __init__(self, space: Space, plan: Plan, progress: Progress) -> None:
        self._space, self._plan, self._progress = space, plan, progress
        self._rule, self._random = plan.rule(space.metric), np.random.default_rng(plan.seed)
        self._adaptation, self._at_first = None, space
        if plan.adaptive:
            first = np.ones((1, space.data.n_features))
            if plan.init is None:
                first = balanced_factors(space, holding(progress, 0))
            self._adaptation, self._at_first = (
                Adaptation(plan.adaptive, first),
                space.weighted(first),
            )

    def best_run(self) -> Outcome:
        count, progress = len(self._space), self._progress
        if self._rule != MEDOID or pam.sample_size(count, self._plan.k) == count:
            return self._best(self._run, progress)
        medoids = self._best(self._on_samples, stage(progress, 0, 0.5)).prototypes.medoids
        assert medoids is not None
        # The whole data set holds better medoids than any sample.
        return self._alternate(medoids[None], stage(progress, 0.5, 1))[0]

    def _best(self, run: Callable[[Ints, Progress], list[Outcome]], progress: Progress) -> Outcome:
        best, best_is_flawed = None, True
        for starts, report in self._batches(progress):
            for outcome in run(starts, report):
                # A lone member's cluster adds nothing to J, so such runs would win unfairly.
                flawed = self._plan.adaptive == "per_cluster" and outcome.has_a_lone_member()
                rank = flawed, outcome.criterion
                if best is None or rank < (best_is_flawed, best.criterion * _CLEARLY_LESS):
                    best, best_is_flawed = outcome, flawed
        assert best is not None
        return best

    def _batches(self, progress: Progress) -> Iterator[tuple[Ints, Progress]]:
        plan, size = self._plan, self._plan.batch_size(self._space.data)
        if plan.init is not None:
            yield np.array([plan.init], np.int64), progress
            return
        for done in range(0, plan.runs, size):
            runs = min(size, plan.runs - done)
            batch = stage(progress, done / plan.runs, (done + runs) / plan.runs)
            seeding = stage(batch, 0, 0.1)
            starts = choose_starts(self._at_first, runs, int(plan.k), self._random, seeding)
            yield starts, stage(batch, 0.1, 1)

    def _run(self, starts: Ints, progress: Progress) -> list[Outcome]:
        space, fuzziness, max_iter = self._space, self._plan.fuzziness, int(self._plan.max_iter)
        if fuzziness is not None:
            return self._blur(starts, float(fuzziness), progress)
        if self._rule != MEDOID:
            return self._alternate(starts, progress)
        limit = _MOST_PASSES if self._adaptation else max_iter
        medoids, passes, settled = pam.swap(self._at_first, starts, limit, stage(progress, 0, 0.8))
        if self._adaptation:
            return self._alternate(medoids, stage(progress, 0.8, 1))
        labelled = lloyd.iterate(space, medoids, MEDOID, None, 0, stage(progress, 0.8, 1))
        return [
            outcome._replace(iterations=int(count), stop_reason="converged" if done else "max_iter")
            for outcome, count, done in zip(labelled, passes, settled, strict=True)
        ]

    def _blur(self, starts: Ints, fuzziness: float, progress: Progress) -> list[Outcome]:
        prototypes, limit = self._space.cells[starts], int(self._plan.max_iter)
        if self._plan.init is None:  # an object on a prototype outweighs the rest, and pins it
            sharp = lloyd.iterate(self._at_first, starts, self._rule, None, 1, holding(progress, 0))
            prototypes = np.array([outcome.prototypes.cells for outcome in sharp])
        return fuzzy.iterate(self._space, prototypes, fuzziness, self._adaptation, limit, progress)

    def _alternate(self, starts: Ints, progress: Progress) -> list[Outcome]:
        limit = self._plan.max_iter
        return lloyd.iterate(self._space, starts, self._rule, self._adaptation, limit, progress)

    def _on_samples(self, starts: Ints, progress: Progress) -> list[Outcome]:
        """Each run swaps on a sample of its own, and is judged on all objects."""
        space, reports = self._at_first, stages(stage(progress, 0, 0.8), len(starts))
        medoids = [
            pam.swap_on_a_sample(space, start, _MOST_PASSES, self._random, report)
            for start, report in zip(starts, reports, strict=True)
        ]
        return lloyd.iterate(space, np.array(medoids), MEDOID, None, 0, stage(progress, 0.8, 1))
