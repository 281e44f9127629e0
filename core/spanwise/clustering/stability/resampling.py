"""Clusters resamples of the objects again, and looks for each cluster among theirs."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.threads import Progress, stage, stages
from spanwise.clustering.clustering_method import ClusteringMethod
from spanwise.clustering.kmeans.kmeans_options import count_distinct
from spanwise.costs import Cost

DISSOLVED = 0.6
"""Hennig advises against trusting a cluster whose stability is lower."""
USUAL_RESAMPLES = 20

_SECONDS_PER_OBJECT = 0.3e-6  # to draw it, and to compare its labels


def resamples(count: int, times: int) -> Iterator[Ints]:
    """Seeded draws of `count` objects with replacement. Each keeps an object only once."""
    random = np.random.default_rng(0)
    for _ in range(times):
        yield np.flatnonzero(np.bincount(random.integers(count, size=count), minlength=count))


def best_matches(labels: Ints, others: Ints, k: int) -> Floats:
    """Each of `k` clusters' greatest Jaccard index with one of `others`, or NaN if it is absent."""
    pairs, shared = np.unique(labels * len(others) + others, return_counts=True)
    own, theirs = np.divmod(pairs, len(others))
    union = np.bincount(labels)[own] + np.bincount(others)[theirs] - shared
    best = np.full(k, np.nan)
    np.fmax.at(best, own, shared / union)
    return best


def mean_matches(matches: Iterable[Floats]) -> Floats:
    """Each cluster's stability: the mean of its `best_matches` where it was drawn, or else 0."""
    table = np.array(list(matches))
    means: Floats = np.nansum(table, axis=0) / np.maximum((~np.isnan(table)).sum(axis=0), 1)
    return means


def stabilities(
    method: ClusteringMethod[Any, Any],
    partitions: Mapping[int, Ints],
    times: int,
    progress: Progress,
) -> dict[int, Floats]:
    """For the labels that `method` gave at each k in `partitions`, each cluster's stability."""
    matches: dict[int, list[Floats]] = {k: [] for k in partitions}
    draws = resamples(len(method.data), times)
    for rows, report in zip(draws, stages(progress, times), strict=True):
        call = method.on(rows)
        most = count_distinct(call.data, call.metric, max(partitions))
        ks = [min(k, most) for k in partitions]
        shared = call.partitions_type.share(call, sorted(ks), stage(report, 0, 0.5))
        again = call.partitions_type(call, shared)
        steps = stages(stage(report, 0.5, 1), len(ks))
        for (k, labels), possible, step in zip(partitions.items(), ks, steps, strict=True):
            matches[k].append(best_matches(labels[rows], again.labels(possible, step), k))
    return {k: mean_matches(found) for k, found in matches.items()}


def resampling_cost(once: Cost, count: int, times: int) -> Cost:
    """The cost of `times` resamples of `count` objects, where clustering them all costs `once`."""
    return Cost(times * (0.5 * once.seconds + count * _SECONDS_PER_OBJECT), once.memory)


def instability_warnings(stability: Floats) -> list[str]:
    """Names the clusters that do not come back."""
    weak = np.flatnonzero(stability < DISSOLVED)
    if not len(weak):
        return []
    named = ", ".join(map(str, weak[:10])) + (f" and {len(weak) - 10:,} more" * (len(weak) > 10))
    return [
        f"Resampling the objects breaks up cluster{'s' * (len(weak) > 1)} {named}: the stability "
        f"is under {DISSOLVED}. Do not build on {'them' if len(weak) > 1 else 'it'}, or try "
        "another k."
    ]


def stability_line(stability: Floats) -> str:
    """Each cluster's `stability`, as the command line says it."""
    return f"Stability: {', '.join(f'{each:.2f}' for each in stability)}."
