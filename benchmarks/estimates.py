"""The estimates behind the 413s, against what the work then takes."""

import os
from collections.abc import Iterator
from pathlib import Path

import psutil

import spanwise as sw
from benchmarks.measuring import Row, alone, best_times, data_of_kind, peak_megabytes
from spanwise._engine.threads import no_progress
from spanwise.methods import METHODS, Blocks
from spanwise_service.operations.operation import Operation

_P = {"metric": {"name": "p_distance"}}
_L2 = {"metric": {"name": "l2"}}
_CASES = [
    ("distance", "noise", 20_000, 100, {"form": "condensed"}),
    ("distance", "noise", 50_000, 12, {"nearest": 100}),
    ("hierarchical", "noise", 30_000, 12, {"k": 9}),
    ("hierarchical", "clustered", 30_000, 12, {"k": 9, "linkage": "ward"}),
    ("hierarchical", "noise", 20_000, 100, {"linkage": "single", **_P}),
    ("hierarchical", "clustered", 1_000_000, 12, {"k": 9, "strategy": "two_stage"}),
    ("kmeans", "noise", 200_000, 12, {"k": 20, "n_init": 2}),
    ("kmeans", "clustered", 200_000, 12, {"k": 20, "n_init": 2}),
    ("kmeans", "noise", 200_000, 12, {"k": 20, "n_init": 2, **_P}),
    ("kmeans", "noise", 200_000, 12, {"k": 20, "n_init": 1, "fuzziness": 1.1, **_L2}),
    ("kmeans", "climate", 200_000, 12, {"k": 20}),
    ("kmeans", "climate", 50_000, 12, {"k": 20, "tol": 0}),
    ("kmeans", "moments", 200_000, 12, {"k": 20}),
    ("kmeans", "climate", 1000, 12, {"k": 8, "adaptive": "quadratic_global"}),
    ("kmeans", "climate", 500_000, 12, {"k": 8, "adaptive": "quadratic_per_cluster"}),
    ("kmeans", "noise", 2000, 100, {"k": 4, "adaptive": "quadratic_per_cluster"}),
    ("kmeans", "climate", 50_000, 12, {"k": 8, "adaptive": "quadratic_global", "fuzziness": 2}),
    ("kmeans", "climate", 500_000, 12, {"k": 8, "kernel": "gaussian"}),
    ("leaders", "climate", 1_000_000, 12, {}),
    ("leaders", "climate", 500_000, 12, {"upper_threshold": 0.3}),
    ("pca", "climate", 1_000_000, 12, {}),
    ("pca", "noise", 2000, 3000, {"components": 5}),
    ("distance", "climate", 300_000, 12, {"nearest": 10}),
    ("hierarchical", "climate", 70_000, 12, {"k": 9}),
    ("hierarchical", "climate", 200_000, 12, {"linkage": "single"}),
    ("hierarchical", "climate", 200_000, 12, {"linkage": "ward", **_L2}),
    ("hierarchical", "chain", 30_000, 12, {"k": 9}),
    ("tune", "clustered", 4000, 12, _P),
]


def estimates() -> Iterator[Row]:
    for name, kind, count, features, options in _CASES:
        seconds, memory, cost = alone(_measure, name, kind, count, features, options)
        shown = ", ".join(f"{key} {value}" for key, value in options.items() if key != "metric")
        metric = options.get("metric", {}).get("name", "")
        work = ", ".join(filter(None, (f"{name}, {kind}, {count:,} x {features}", metric, shown)))
        yield Row(work, seconds, "estimate", cost.seconds)
        yield Row("Its memory", memory, "estimate", cost.memory / 1e6, unit="MB")


def _measure(name: str, kind: str, count: int, features: int, options: dict) -> tuple:
    """Time is with ample memory. Memory is the growth with no more than the estimate allowed."""
    sw.warm_up()
    data = data_of_kind(kind, count, features)
    operation = Operation.from_json(METHODS[name], options, {"data": data})
    cost = operation.cost

    def run(memory: int) -> None:
        for part in operation.run(memory, no_progress).values():
            for _ in part.arrays if isinstance(part, Blocks) else ():
                pass

    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before = (psutil.Process().memory_info().rss - data.bounds.nbytes) / 1e6
    run(cost.memory)
    memory = peak_megabytes(os.getpid()) - before
    return best_times(1, lambda: run(cost.memory + 3 * 10**9))[0], memory, cost
