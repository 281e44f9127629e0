"""What a caller asks of k-means, and the checks that it can be done."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from spanwise.clustering.kmeans.adaptive import ADAPTIVE
from spanwise.clustering.kmeans.fuzzy import MOST_FUZZINESS
from spanwise.clustering.kmeans.runs import too_few_distinct
from spanwise.clustering.prototypes.centres import MEDOID, POOLED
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
