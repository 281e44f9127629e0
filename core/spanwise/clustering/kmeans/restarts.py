"""The options of k-means, and its restarts, each by the iteration that they call for."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated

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
from spanwise.declaration import MethodOptions, metric_option
from spanwise.errors import (
    check_k,
    check_number,
    invalid_parameter,
)
from spanwise.metrics.definitions import METRICS, PrototypeRule
from spanwise.metrics.metric import Metric
from spanwise.metrics.prepared import PreparedData
from spanwise.options import REQUIRED, Choices, option

Prototype = Annotated[str, Choices("Prototype", ("optimal", "pooled", "medoid"))]
Adaptive = Annotated[str, Choices("Adaptive", ADAPTIVE)]

_MOST_REPEATS = 1_000_000
# Restarts that run in step are limited to about this many bytes, and to this many.
_BATCH_BYTES = 2**28
_BATCH_RUNS = 32
# A later restart must win by more than rounding.
_CLEARLY_LESS = 1 - 1e-12
_MOST_PASSES = 100  # of FasterPAM, where `max_iter` is for the iterations that follow it


@dataclass
class KMeansOptions(MethodOptions):
    """The options of `kmeans`."""

    k: int = option("The number of clusters.", REQUIRED, least=1)
    metric: Metric | str | None = metric_option()
    _: KW_ONLY
    prototype: Prototype = option(
        "`optimal` minimises the criterion, `pooled` is Guo et al.'s, and a `medoid` is a member.",
        "optimal",
    )
    adaptive: Adaptive | None = option("Learn a weight for each feature.")
    fuzziness: float | None = option(
        "Above 1, for fuzzy c-means with `l2` or `wasserstein`. 2 is usual.",
        above=1,
        most=MOST_FUZZINESS,
    )
    n_init: int = option("Restarts from k-means++.", 10, least=1, most=_MOST_REPEATS)
    max_iter: int = option("The most iterations of each restart.", 300, least=1, most=_MOST_REPEATS)
    seed: int = option("Seeds the random starts.", 0, least=0, most=2**64 - 1)
    init: Sequence[int] | None = option(
        "k object indices to start from, for a single run.", least=0
    )

    @property
    def runs(self) -> int:
        """The number of runs."""
        return self.n_init if self.init is None else 1

    def rule(self, metric: Metric) -> int:
        """How prototypes are placed: a `PrototypeRule`, `POOLED` or `MEDOID`."""
        if self.prototype == "medoid" or metric.centre is None:
            return MEDOID
        return POOLED if self.prototype == "pooled" else int(metric.centre)

    def run_bytes(self, data: Intervals) -> int:
        """The memory that one restart on `data` takes."""
        return 40 * len(data) + (500 if self.fuzziness else 100) * self.k * data.n_features

    def batch_size(self, data: Intervals) -> int:
        """How many restarts run in step."""
        return max(1, min(self.runs, _BATCH_RUNS, _BATCH_BYTES // self.run_bytes(data)))


def check_kmeans(data: Intervals, metric: Metric, options: KMeansOptions) -> None:
    """Refuses `options` that do not fit the `data` and the `metric`, at little cost."""
    if options.prototype == "pooled" and metric.centre is None:
        raise invalid_parameter(
            "prototype",
            f"pooled has no meaning for {metric.name}. Use optimal or medoid, or one of these "
            f"metrics: {_metrics_whose_centre(lambda centre: centre is not None)}.",
        )
    if options.fuzziness is not None:
        check_fuzziness(options.fuzziness, metric)
        if options.prototype != "optimal":
            raise invalid_parameter(
                "prototype", "fuzziness has weighted means as prototypes. Use optimal."
            )
    check_k(options.k, len(data))
    distinct = count_distinct(data, metric, options.k)
    if distinct < options.k:
        raise too_few_distinct(distinct)
    if options.init is not None:
        _check_init(options.init, options.k, len(data))


def check_fuzziness(fuzziness: float, metric: Metric) -> None:
    """Refuses a `fuzziness` that is out of range, or has no meaning under `metric`."""
    if metric.centre != PrototypeRule.MEANS:
        raise invalid_parameter(
            "fuzziness",
            f"has no meaning for {metric.name}. Leave it out, or use one of these metrics: "
            f"{_metrics_whose_centre(lambda centre: centre == PrototypeRule.MEANS)}.",
        )
    check_number("fuzziness", fuzziness, MOST_FUZZINESS, above=1)


def _metrics_whose_centre(suits: Callable[[PrototypeRule | None], bool]) -> str:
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
    if len(init) != k:
        raise invalid_parameter("init", f"must be a list of k = {k} object indices.")
    seen: set[int] = set()
    for place, index in enumerate(init):
        if index >= count:
            raise invalid_parameter(f"init[{place}]", f"is out of range. Use 0 to {count - 1}.")
        if index in seen:
            raise invalid_parameter(f"init[{place}]", f"repeats {index}. Name each object once.")
        seen.add(index)


class Restarts:
    """Runs the restarts that the `options` ask for, in batches, and keeps the best."""

    def __init__(self, prepared: PreparedData, options: KMeansOptions, progress: Progress) -> None:
        self._prepared, self._options, self._progress = prepared, options, progress
        self._rule, self._random = (
            options.rule(prepared.metric),
            np.random.default_rng(options.seed),
        )
        self._adaptation, self._initial = None, prepared
        if options.adaptive:
            first = np.ones((1, prepared.data.n_features))
            if options.init is None:
                first = balanced_factors(prepared, paused_at(progress, 0))
            self._adaptation = Adaptation(options.adaptive, first)
            self._initial = prepared.weighted(first)

    def best_run(self) -> RunResult:
        """The run with the least criterion."""
        count, progress = len(self._prepared), self._progress
        if self._rule != MEDOID or pam.sample_size(count, self._options.k) == count:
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
                flawed = self._options.adaptive == "per_cluster" and result.has_a_lone_member()
                rank = flawed, result.criterion
                if best is None or rank < (best_is_flawed, best.criterion * _CLEARLY_LESS):
                    best, best_is_flawed = result, flawed
        assert best is not None
        return best

    def _batches(self, progress: Progress) -> Iterator[tuple[Ints, Progress]]:
        options, size = self._options, self._options.batch_size(self._prepared.data)
        if options.init is not None:
            yield np.array([options.init], np.int64), progress
            return
        for done in range(0, options.runs, size):
            runs = min(size, options.runs - done)
            batch = stage(progress, done / options.runs, (done + runs) / options.runs)
            seeding = stage(batch, 0, 0.1)
            starts = choose_starts(self._initial, runs, options.k, self._random, seeding)
            yield starts, stage(batch, 0.1, 1)

    def _run(self, starts: Ints, progress: Progress) -> list[RunResult]:
        prepared, max_iter = self._prepared, self._options.max_iter
        if self._options.fuzziness is not None:
            return self._run_fuzzy(starts, self._options.fuzziness, progress)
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
        prototypes, limit = self._prepared.cells[starts], self._options.max_iter
        if self._options.init is None:  # an object on a prototype outweighs the rest, and pins it
            sharp = lloyd.iterate(
                self._initial, starts, self._rule, None, 1, paused_at(progress, 0)
            )
            prototypes = np.array([result.prototypes.cells for result in sharp])
        return fuzzy.iterate(
            self._prepared, prototypes, fuzziness, self._adaptation, limit, progress
        )

    def _run_lloyd(self, starts: Ints, progress: Progress) -> list[RunResult]:
        limit = self._options.max_iter
        return lloyd.iterate(self._prepared, starts, self._rule, self._adaptation, limit, progress)

    def _on_samples(self, starts: Ints, progress: Progress) -> list[RunResult]:
        """Each run swaps on a sample of its own, and is scored on all objects."""
        prepared, reports = self._initial, stages(stage(progress, 0, 0.8), len(starts))
        medoids = [
            pam.swap_on_a_sample(prepared, start, _MOST_PASSES, self._random, report)
            for start, report in zip(starts, reports, strict=True)
        ]
        return lloyd.iterate(prepared, np.array(medoids), MEDOID, None, 0, stage(progress, 0.8, 1))
