"""Calls as people first make them, on data that form a continuum, as real ones do."""

import os
from collections.abc import Iterator
from functools import partial

import fastcluster
from sklearn.cluster import KMeans

import spanwise as sw
from benchmarks.measuring import (
    Row,
    alone,
    best_times,
    climate_data,
    flat,
    peak_megabytes,
    real_data,
    resampled,
)


def default_kmeans() -> Iterator[Row]:
    cases = [("200,000 climate", climate_data(200_000), 20, 5)]
    cases.append(("200,000 climate with moments", climate_data(200_000, has_moments=True), 20, 5))
    for name, data in real_data().items():
        cases.append((f"{name}, as they are", data, 8, 2))
        cases.append((f"{name}, 50,000 drawn", resampled(data, 50_000), 8, 2))
    for name, data, k, target in cases:
        peer = KMeans(k, n_init=10, random_state=0)
        ours, theirs = best_times(2, partial(sw.kmeans, data, k), partial(peer.fit, flat(data)))
        yield Row(f"`kmeans(data, {k})`, {name}", ours, "scikit-learn, `n_init=10`", theirs, target)
        excess = sw.kmeans(data, k).criterion / sw.kmeans(data, k, tol=0).criterion - 1
        yield Row("Its J, above that with `tol=0`", 100 * excess, unit="%")


def trees_by_search() -> Iterator[Row]:
    """Each in a new process, whose peak memory includes Python and the data."""
    points = flat(climate_data(20_000))
    for linkage, metric in (("single", "mu_sigma"), ("ward", "l2")):
        (peer,) = best_times(2, partial(fastcluster.linkage_vector, points, linkage))
        seconds, _ = alone(_tree, 300_000, metric, linkage)
        work = f"Exact tree, climate, {metric}, {linkage}"
        yield Row(f"{work}, n = 300,000", seconds, "10x `linkage_vector` at 20,000", 10 * peer, 1)
        seconds, memory = alone(_tree, 1_000_000, metric, linkage)
        yield Row(f"{work}, n = 1,000,000", seconds)
        yield Row("Its memory", memory, "the limit", 2000, 1, "MB")


def _tree(count: int, metric: str, linkage: str) -> tuple[float, float]:
    data = climate_data(count)
    sw.warm_up()
    (seconds,) = best_times(1, partial(sw.hierarchical, data, metric, linkage))
    return seconds, peak_megabytes(os.getpid())
