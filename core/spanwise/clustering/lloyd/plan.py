"""What a caller asks of k-means, and the checks that it can be done."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spanwise.clustering.lloyd.runs import too_few_distinct
from spanwise.clustering.partition import check_k
from spanwise.clustering.prototypes.centres import POOLED
from spanwise.errors import check_choice, check_list, check_whole, invalid_parameter
from spanwise.intervals import Intervals
from spanwise.metrics.metric import Metric
from spanwise.metrics.table import METRICS

PROTOTYPES = ("optimal", "pooled")

_MOST_REPEATS = 1_000_000
# Restarts that run in step are limited to about this many bytes, and to this many.
_BATCH_BYTES = 2**28
_BATCH_RUNS = 32


class Plan(NamedTuple):
    k: int
    prototype: str = "optimal"
    n_init: int = 10
    max_iter: int = 300
    seed: int = 0
    init: Sequence[int] | None = None

    @property
    def runs(self) -> int:
        return int(self.n_init) if self.init is None else 1

    def rule(self, metric: Metric) -> int:
        """How prototypes are placed, as `centres.place` takes it."""
        return POOLED if self.prototype == "pooled" else int(metric.centre or 0)

    def run_bytes(self, data: Intervals) -> int:
        return 32 * len(data) + 16 * int(self.k) * data.n_features

    def batch_size(self, data: Intervals) -> int:
        """How many restarts run in step."""
        return max(1, min(self.runs, _BATCH_RUNS, _BATCH_BYTES // self.run_bytes(data)))


def check_kmeans(data: Intervals, metric: Metric, plan: Plan) -> None:
    """Refuse a plan that does not fit these data, at little cost."""
    check_choice("prototype", plan.prototype, PROTOTYPES)
    check_whole("n_init", plan.n_init, 1, _MOST_REPEATS)
    check_whole("max_iter", plan.max_iter, 1, _MOST_REPEATS)
    check_whole("seed", plan.seed, 0, 2**64 - 1)
    if metric.centre is None:
        usable = [name for name, row in METRICS.items() if None not in row.orders.values()]
        raise invalid_parameter(
            "metric.name",
            f"k-means has no prototype for {metric.name}. Use one of {', '.join(usable)}, "
            "or use hierarchical clustering.",
        )
    check_k(plan.k, len(data))
    distinct = _count_distinct(data, metric, int(plan.k))
    if distinct < plan.k:
        raise too_few_distinct(distinct)
    if plan.init is not None:
        _check_init(plan.init, plan.k, len(data))


def _count_distinct(data: Intervals, metric: Metric, enough: int) -> int:
    """Objects that differ in what the metric reads, counted until there are `enough`."""
    pairs = metric.pairs(data)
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
