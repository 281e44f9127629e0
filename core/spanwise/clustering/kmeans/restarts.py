"""The options of k-means, and its restarts, each by the iteration that they call for."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from spanwise._engine.arrays import Ints
from spanwise._engine.threads import Progress, paused_at, stage, stages
from spanwise.clustering.kmeans import fuzzy, lloyd, pam
from spanwise.clustering.kmeans.adaptive import ADAPTIVE, Adaptation, balanced_factors
from spanwise.clustering.kmeans.fuzzy import MOST_FUZZINESS
from spanwise.clustering.kmeans.runs import RunResult, too_few_distinct
from spanwise.clustering.prototypes.centres import MEDOID, POOLED
from spanwise.clustering.prototypes.seeding import choose_starts
from spanwise.data.intervals import Intervals
from spanwise.errors import (
    check_choice,
    check_k,
    check_list,
    check_number,
    check_optional_choice,
    check_whole,
    invalid_parameter,
)
from spanwise.metrics.definitions import METRICS, Centre
from spanwise.metrics.metric import Metric
from spanwise.metrics.prepared import PreparedData

PROTOTYPES = ("optimal", "pooled", "medoid")

_MOST_REPEATS = 1_000_000
# Restarts that run in step are limited to about this many bytes, and to this many.
_BATCH_BYTES = 2**28
_BATCH_RUNS = 32


class Plan(NamedTuple):
    k: int
    prototype: str = "optimal"
    adaptive: str | None = None
    fuzziness: float | None = None
    n_init: int = 10
    max_iter: int = 300
    seed: int = 0
    init: Sequence[int] | None = None

    @property
    def runs(self) -> int:
        return int(self.n_init) if self.init is None else 1

    def rule(self, metric: Metric) -> int:
        """How prototypes are placed: a `Centre`, `POOLED` or `MEDOID`."""
        if self.prototype == "medoid" or metric.centre is None:
            return MEDOID
        return POOLED if self.prototype == "pooled" else int(metric.centre)

    def run_bytes(self, data: Intervals) -> int:
        return 40 * len(data) + (500 if self.fuzziness else 100) * int(self.k) * data.n_features

    def batch_size(self, data: Intervals) -> int:
        """How many restarts run in step."""
        return max(1, min(self.runs, _BATCH_RUNS, _BATCH_BYTES // self.run_bytes(data)))


def check_kmeans(data: Intervals, metric: Metric, plan: Plan) -> None:
    """Refuse a plan that does not fit these data, at little cost."""
    check_choice("prototype", plan.prototype, PROTOTYPES)
    check_optional_choice("adaptive", plan.adaptive, ADAPTIVE)
    check_whole("n_init", plan.n_init, 1, _MOST_REPEATS)
    check_whole("max_iter", plan.max_iter, 1, _MOST_REPEATS)
    check_whole("seed", plan.seed, 0, 2**64 - 1)
    if plan.prototype == "pooled" and metric.centre is None:
        raise invalid_parameter(
            "prototype",
            f"pooled has no meaning for {metric.name}. Use optimal or medoid, or one of these "
            f"metrics: {_metrics_whose_centre(lambda centre: centre is not None)}.",
        )
    if plan.fuzziness is not None:
        check_fuzziness(plan.fuzziness, metric)
        if plan.prototype != "optimal":
            raise invalid_parameter(
                "prototype", "fuzziness has weighted means as prototypes. Use optimal."
            )
    check_k(plan.k, len(data))
    distinct = count_distinct(data, metric, int(plan.k))
    if distinct < plan.k:
        raise too_few_distinct(distinct)
    if plan.init is not None:
        _check_init(plan.init, plan.k, len(data))


def check_fuzziness(fuzziness: float, metric: Metric) -> None:
    if metric.centre != Centre.MEANS:
        raise invalid_parameter(
            "fuzziness",
            f"has no meaning for {metric.name}. Leave it out, or use one of these metrics: "
            f"{_metrics_whose_centre(lambda centre: centre == Centre.MEANS)}.",
        )
    check_number("fuzziness", fuzziness, MOST_FUZZINESS, above=1)


def _metrics_whose_centre(suits: Callable[[Centre | None], bool]) -> str:
    return ", ".join(name for name, row in METRICS.items() if any(map(suits, row.orders.values())))


def count_distinct(data: Intervals, metric: Metric, enough: int) -> int:
    """Objects that differ in what the metric reads, counted until there are `enough`."""
    pairs = metric.pairs(data)
    weighed = slice(None) if metric.weights is None else np.flatnonzero(metric.weights)
    seen: set[bytes] = set()
    start, step = 0, 2 * enough
    while start < len(data) and len(seen) < enough:
        rows = pairs[start : start + step, weighed] + 0.0  # makes -0.0 and 0.0 the same bytes
        if metric.alpha == 1:
            rows = np.diff(rows)
        seen.update(map(np.ndarray.tobytes, rows))
        start, step = start + step, max(step, 256)
    return len(seen)


def _check_init(init: Sequence[int], k: int, count: int) -> None:
    check_list("init", init, "of object indices")
    if len(init) != k:
        raise invalid_parameter("init", f"must be a list of k = {k} object indices.")
    seen: set[int] = set()
    for place, index in enumerate(init):
        check_whole(f"init[{place}]", index, 0)
        if index >= count:
            raise invalid_parameter(f"init[{place}]", f"is out of range. Use 0 to {count - 1}.")
        if index in seen:
            raise invalid_parameter(f"init[{place}]", f"repeats {index}. Name each object once.")
        seen.add(index)


# A later restart must win by more than rounding.
_CLEARLY_LESS = 1 - 1e-12
_MOST_PASSES = 100  # of FasterPAM, where `max_iter` is for the turns that follow it


class Restarts:
    def __init__(self, prepared: PreparedData, plan: Plan, progress: Progress) -> None:
        self._prepared, self._plan, self._progress = prepared, plan, progress
        self._rule, self._random = plan.rule(prepared.metric), np.random.default_rng(plan.seed)
        self._adaptation, self._initial = None, prepared
        if plan.adaptive:
            first = np.ones((1, prepared.data.n_features))
            if plan.init is None:
                first = balanced_factors(prepared, paused_at(progress, 0))
            self._adaptation, self._initial = (
                Adaptation(plan.adaptive, first),
                prepared.weighted(first),
            )

    def best_run(self) -> RunResult:
        count, progress = len(self._prepared), self._progress
        if self._rule != MEDOID or pam.sample_size(count, self._plan.k) == count:
            return self._best(self._run, progress)
        medoids = self._best(self._on_samples, stage(progress, 0, 0.5)).prototypes.medoids
        assert medoids is not None
        # The whole data set holds better medoids than any sample.
        return self._run_lloyd(medoids[None], stage(progress, 0.5, 1))[0]

    def _best(
        self, run: Callable[[Ints, Progress], list[RunResult]], progress: Progress
    ) -> RunResult:
        best, best_is_flawed = None, True
        for starts, report in self._batches(progress):
            for result in run(starts, report):
                # A lone member's cluster adds nothing to J, so such runs would win unfairly.
                flawed = self._plan.adaptive == "per_cluster" and result.has_a_lone_member()
                rank = flawed, result.criterion
                if best is None or rank < (best_is_flawed, best.criterion * _CLEARLY_LESS):
                    best, best_is_flawed = result, flawed
        assert best is not None
        return best

    def _batches(self, progress: Progress) -> Iterator[tuple[Ints, Progress]]:
        plan, size = self._plan, self._plan.batch_size(self._prepared.data)
        if plan.init is not None:
            yield np.array([plan.init], np.int64), progress
            return
        for done in range(0, plan.runs, size):
            runs = min(size, plan.runs - done)
            batch = stage(progress, done / plan.runs, (done + runs) / plan.runs)
            seeding = stage(batch, 0, 0.1)
            starts = choose_starts(self._initial, runs, int(plan.k), self._random, seeding)
            yield starts, stage(batch, 0.1, 1)

    def _run(self, starts: Ints, progress: Progress) -> list[RunResult]:
        prepared, fuzziness, max_iter = (
            self._prepared,
            self._plan.fuzziness,
            int(self._plan.max_iter),
        )
        if fuzziness is not None:
            return self._run_fuzzy(starts, float(fuzziness), progress)
        if self._rule != MEDOID:
            return self._run_lloyd(starts, progress)
        limit = _MOST_PASSES if self._adaptation else max_iter
        medoids, passes, settled = pam.swap(self._initial, starts, limit, stage(progress, 0, 0.8))
        if self._adaptation:
            return self._run_lloyd(medoids, stage(progress, 0.8, 1))
        labelled = lloyd.iterate(prepared, medoids, MEDOID, None, 0, stage(progress, 0.8, 1))
        return [
            result._replace(iterations=int(count), stop_reason="converged" if done else "max_iter")
            for result, count, done in zip(labelled, passes, settled, strict=True)
        ]

    def _run_fuzzy(self, starts: Ints, fuzziness: float, progress: Progress) -> list[RunResult]:
        prototypes, limit = self._prepared.cells[starts], int(self._plan.max_iter)
        if self._plan.init is None:  # an object on a prototype outweighs the rest, and pins it
            sharp = lloyd.iterate(
                self._initial, starts, self._rule, None, 1, paused_at(progress, 0)
            )
            prototypes = np.array([result.prototypes.cells for result in sharp])
        return fuzzy.iterate(
            self._prepared, prototypes, fuzziness, self._adaptation, limit, progress
        )

    def _run_lloyd(self, starts: Ints, progress: Progress) -> list[RunResult]:
        limit = self._plan.max_iter
        return lloyd.iterate(self._prepared, starts, self._rule, self._adaptation, limit, progress)

    def _on_samples(self, starts: Ints, progress: Progress) -> list[RunResult]:
        """Each run swaps on a sample of its own, and is judged on all objects."""
        prepared, reports = self._initial, stages(stage(progress, 0, 0.8), len(starts))
        medoids = [
            pam.swap_on_a_sample(prepared, start, _MOST_PASSES, self._random, report)
            for start, report in zip(starts, reports, strict=True)
        ]
        return lloyd.iterate(prepared, np.array(medoids), MEDOID, None, 0, stage(progress, 0.8, 1))
