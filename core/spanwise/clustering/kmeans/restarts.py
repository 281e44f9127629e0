"""The options of k-means, and its restarts, each by the iteration that they call for."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated

import numpy as np

from spanwise._engine.arrays import Ints
from spanwise._engine.threads import Progress, paused_at, stage, stages
from spanwise.clustering.kmeans import fuzzy, lloyd, pam
from spanwise.clustering.kmeans.adaptive import ADAPTIVE, Adaptation, balanced_factors
from spanwise.clustering.kmeans.fuzzy import MOST_FUZZINESS
from spanwise.clustering.kmeans.runs import RunResult, Stopping, too_few_distinct
from spanwise.clustering.prototypes import Prototypes
from spanwise.clustering.prototypes.centres import MEDOID, POOLED
from spanwise.clustering.prototypes.closest import nearest_prototypes
from spanwise.clustering.prototypes.seeding import choose_starts
from spanwise.data.intervals import Intervals
from spanwise.declaration import MethodOptions, k_option, metric_option, seed_option
from spanwise.errors import (
    check_k,
    check_number,
    invalid_parameter,
)
from spanwise.metrics.definitions import METRICS, PrototypeRule
from spanwise.metrics.metric import Metric
from spanwise.metrics.prepared import PreparedData
from spanwise.options import Choices, option

Prototype = Annotated[str, Choices("Prototype", ("optimal", "pooled", "medoid"))]
Adaptive = Annotated[str, Choices("Adaptive", ADAPTIVE)]

MOST_REPEATS = 1_000_000
_DEFAULT_TOL = 1e-4
_SAMPLE, _SAMPLE_PER_CLUSTER, _WORTH_SAMPLING = 4096, 200, 2
_SAMPLE_TOL = 1e-3  # a sample's J is no surer than this
SEEDED_ON_ALL = 2  # of the restarts, so that a small far group is found though no sample has it
# Restarts that run in step are limited to about this many bytes, and to this many.
_BATCH_BYTES = 2**28
_BATCH_RUNS = 32
# A later restart must win by more than rounding.
_CLEARLY_LESS = 1 - 1e-12
_MOST_PASSES = 100  # of FasterPAM, where `max_iter` is for the iterations that follow it


@dataclass
class KMeansOptions(MethodOptions):
    """The options of `kmeans`."""

    k: int = k_option()
    metric: Metric | str | None = metric_option()
    _: KW_ONLY
    prototype: Prototype = option(
        "`optimal` minimises the criterion, `pooled` is Guo et al.'s, and a `medoid` is a member.",
        "optimal",
    )
    adaptive: Adaptive | None = option("Learn a weight for each feature.")
    fuzziness: float | None = option(
        "Above 1, for fuzzy c-means with `l2`, `wasserstein` or `mu_sigma_l2`. 2 is usual.",
        above=1,
        most=MOST_FUZZINESS,
    )
    n_init: int = option("Restarts from k-means++.", 10, least=1, most=MOST_REPEATS)
    max_iter: int = option("The most iterations of each restart.", 300, least=1, most=MOST_REPEATS)
    seed: int = seed_option()
    init: Sequence[int] | None = option(
        "k object indices to start from, for a single run.", least=0
    )
    tol: float | None = option(
        "Stop once an iteration lowers J by less than this share. Large data are then restarted on "
        f"a sample. Default {_DEFAULT_TOL} for those, and otherwise 0: until no object moves.",
        least=0,
        most=1,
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

    def sample_size(self, count: int, metric: Metric) -> int:
        """On how many of `count` objects Lloyd's restarts run, before the best goes on to all."""
        size = max(_SAMPLE, _SAMPLE_PER_CLUSTER * self.k)
        is_plain = self.adaptive is None and self.fuzziness is None and self.rule(metric) < POOLED
        if is_plain and self.init is None and self.tol != 0 and count > _WORTH_SAMPLING * size:
            return size
        return count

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
    check_distinct(data, metric, options.k)
    if options.init is not None:
        check_init(options.init, options.k, len(data))


def check_distinct(data: Intervals, metric: Metric, k: int) -> None:
    """Refuses a `k` above the number of objects that `metric` can tell apart."""
    check_k(k, len(data))
    if (distinct := count_distinct(data, metric, k)) < k:
        raise too_few_distinct(distinct)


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


def check_init(init: Sequence[int], k: int, count: int) -> None:
    """Refuses an `init` that is not `k` different ones of `count` objects."""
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
            stopping = Stopping(options.max_iter, options.tol or _DEFAULT_TOL)
        elif self._rule == MEDOID and pam.sample_size(count, options.k) < count:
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
                self._initial, runs, options.k, self._random, stage(report, 0, 0.1)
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
        count, k, quietly = len(prepared), options.k, paused_at(progress, 0)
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
