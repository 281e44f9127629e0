"""The library against SciPy, fastcluster and scikit-learn."""

import multiprocessing
import os
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import fastcluster
from scipy.spatial.distance import pdist
from sklearn.cluster import KMeans

import spanwise as sw
from benchmarks.measuring import Row, best_times, flat, make_data, peak_megabytes

P_DISTANCE, L2 = sw.Metric("p_distance"), sw.Metric("l2")
KINDS = {"clustered": 30, "noise": 1}


def distances() -> Iterator[Row]:
    data = make_data(10_000)
    cases = {name: (sw.Metric(name), 3) for name in ("mu_sigma", "hausdorff", "l1", "l2")}
    cases["uniform p_distance"] = P_DISTANCE, 2.5
    cases["normal p_distance"] = sw.Metric("p_distance", pdf="normal"), 1.5
    calls = [partial(sw.pdist, data, metric) for metric, _ in cases.values()]
    peer, *times = best_times(7, partial(pdist, flat(data)), *calls)
    for (name, (_, target)), ours in zip(cases.items(), times, strict=True):
        yield Row(f"Distances, n = 10,000, {name}", ours, "SciPy `pdist`", peer, target)


def trees() -> Iterator[Row]:
    for kind, groups in KINDS.items():
        data = make_data(20_000, groups)
        for linkage in ("complete", "average", "weighted", "single", "ward"):
            vector = linkage in ("single", "ward")
            peer = fastcluster.linkage_vector if vector else fastcluster.linkage
            metric = L2 if vector else P_DISTANCE
            ours, theirs = best_times(
                2,
                partial(sw.hierarchical, data, metric, linkage),
                partial(peer, flat(data), linkage),
            )
            work = f"Tree, n = 20,000, {kind}, {metric.name}, {linkage}"
            yield Row(work, ours, f"fastcluster `{peer.__name__}`", theirs, 2 if vector else 3)


def tree_memory() -> Iterator[Row]:
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as fresh:
        for kind, groups in KINDS.items():
            ours, peer = (fresh.submit(_peak, groups, side).result() for side in (True, False))
            work = f"Peak memory of the process, complete tree, n = 20,000, {kind}"
            yield Row(work, ours, "fastcluster `linkage`", peer, 2, "MB")


def _peak(groups: int, ours: bool) -> float:
    data = make_data(20_000, groups)
    if ours:
        sw.hierarchical(data, P_DISTANCE)
    else:
        fastcluster.linkage(flat(data), "complete")
    return peak_megabytes(os.getpid())


def kmeans() -> Iterator[Row]:
    data, k, iterations = make_data(1_000_000), 32, 20
    points = flat(data)
    peers = (
        KMeans(k, init=points[:k], n_init=1, max_iter=iterations, tol=0, algorithm=algorithm)
        for algorithm in ("lloyd", "elkan")
    )
    ours = partial(sw.kmeans, data, k, init=range(k), max_iter=iterations)
    l2, default, *theirs = best_times(
        2, partial(ours, L2), ours, *(partial(peer.fit, points) for peer in peers)
    )
    for name, seconds, target in (("l2", l2, 2), ("mu_sigma", default, 1)):
        work = f"k-means, n = 1,000,000, k = 32, {iterations} iterations, {name}"
        yield Row(work, seconds, "scikit-learn", min(theirs), target)
