"""k-means on intervals: minimises J, the sum of every object's D^order to its prototype."""

import math
from collections.abc import Sequence

import numpy as np

from spanwise.clustering.lloyd.runs import Outcome, iterate, too_few_distinct
from spanwise.clustering.lloyd.seeding import choose_starts
from spanwise.clustering.partition import Partition, check_k, number_by_appearance
from spanwise.clustering.prototypes.centres import POOLED
from spanwise.errors import check_choice, check_whole, invalid_parameter
from spanwise.intervals import Intervals
from spanwise.metrics.metric import Metric, check_metric
from spanwise.metrics.space import Space
from spanwise.metrics.table import METRICS
from spanwise.parallel import Progress, no_progress, stage

PROTOTYPES = ("optimal", "pooled")
DEFAULT_N_INIT = 10
DEFAULT_MAX_ITER = 300

# Restarts that run in step are limited to about this many bytes, and to this many.
_BATCH_BYTES = 2**28
_BATCH_RUNS = 32
# A later restart must win by more than rounding.
_CLEARLY_LESS = 1 - 1e-12


class KMeans(Partition):
    """The best restart. `criterion` is its J, and `iterations` counts its prototype updates.

    `stop_reason` is `converged`, `cycle` or `max_iter`. `labels` are the nearest prototypes.
    """

    def __init__(self, space: Space, best: Outcome) -> None:
        labels, clusters = number_by_appearance(best.labels)
        super().__init__(space, labels, best.prototypes[clusters])
        self.criterion = math.ldexp(best.criterion, space.metric.power * space.frame.unit)
        self.iterations = best.iterations
        self.stop_reason = best.stop_reason

    @property
    def warnings(self) -> list[str]:
        if self.stop_reason == "cycle":
            return ["k-means fell into a cycle, as pooled prototypes can. This is its best state."]
        if self.stop_reason == "max_iter":
            return ["k-means was still moving objects when it reached max_iter. Raise max_iter."]
        return []


def kmeans(
    data: Intervals,
    k: int,
    metric: Metric | None = None,
    *,
    prototype: str = "optimal",
    n_init: int = DEFAULT_N_INIT,
    max_iter: int = DEFAULT_MAX_ITER,
    seed: int = 0,
    init: Sequence[int] | None = None,
    progress: Progress = no_progress,
) -> KMeans:
    """The best of `n_init` runs from k-means++ starts, or one run from the k objects in `init`.

    `optimal` prototypes minimise J. `pooled` ones are those of Guo, Chen & Li (2013).
    """
    metric = check_metric(data, metric)
    check_kmeans(data, k, metric, prototype, init)
    check_whole("n_init", n_init, 1)
    check_whole("max_iter", max_iter, 1)
    check_whole("seed", seed, 0)
    space, k = Space(data, metric), int(k)
    rule = POOLED if prototype == "pooled" else int(metric.centre or 0)
    if init is None:
        best = _best_restart(space, k, rule, int(n_init), max_iter, seed, progress)
    else:
        (best,) = iterate(space, np.array([init], np.int64), rule, max_iter, progress)
    progress(1.0)
    return KMeans(space, best)


def batch_size(count: int, n_init: int) -> int:
    """How many restarts on `count` objects run in step."""
    return max(1, min(n_init, _BATCH_RUNS, _BATCH_BYTES // (24 * count)))


def _best_restart(
    space: Space, k: int, rule: int, n_init: int, max_iter: int, seed: int, progress: Progress
) -> Outcome:
    random = np.random.default_rng(seed)
    size = batch_size(len(space), n_init)
    best = None
    for done in range(0, n_init, size):
        runs = min(size, n_init - done)
        batch = stage(progress, done / n_init, (done + runs) / n_init)
        starts = choose_starts(space, runs, k, random, stage(batch, 0, 0.1))
        for outcome in iterate(space, starts, rule, max_iter, stage(batch, 0.1, 1)):
            if best is None or outcome.criterion < best.criterion * _CLEARLY_LESS:
                best = outcome
    assert best is not None
    return best


def check_kmeans(
    data: Intervals, k: int, metric: Metric, prototype: str, init: Sequence[int] | None
) -> None:
    """Refuse options that do not fit these data, at little cost."""
    check_choice("prototype", prototype, PROTOTYPES)
    if metric.centre is None:
        usable = [name for name, row in METRICS.items() if None not in row.orders.values()]
        raise invalid_parameter(
            "metric.name",
            f"k-means has no prototype for {metric.name}. Use one of {', '.join(usable)}, "
            "or use hierarchical clustering.",
        )
    check_k(k, len(data))
    distinct = _count_distinct(data, metric, k)
    if distinct < k:
        raise too_few_distinct(distinct)
    if init is not None:
        _check_init(init, k, len(data))


def _count_distinct(data: Intervals, metric: Metric, enough: int) -> int:
    """Objects that differ in what the metric reads, counted until there are `enough`."""
    pairs = data.moments if metric.reads_moments(data) else None
    pairs = data.bounds if pairs is None else pairs
    weighed = slice(None) if metric.weights is None else np.flatnonzero(metric.weights)
    seen: set[bytes] = set()
    step = max(2 * enough, 256)
    for start in range(0, len(data), step):
        rows = pairs[start : start + step, weighed] + 0.0  # makes -0.0 and 0.0 the same bytes
        seen.update(map(np.ndarray.tobytes, rows))
        if len(seen) >= enough:
            break
    return len(seen)


def _check_init(init: Sequence[int], k: int, count: int) -> None:
    if not np.iterable(init) or len(init) != k:
        raise invalid_parameter("init", f"must be a list of k = {k} object indices.")
    seen: set[int] = set()
    for place, index in enumerate(init):
        check_whole(f"init[{place}]", index, 0)
        if index >= count:
            raise invalid_parameter(f"init[{place}]", f"is no object's index. Use 0 to {count - 1}.")
        if index in seen:
            raise invalid_parameter(f"init[{place}]", f"repeats {index}. Name each object once.")
        seen.add(index)
