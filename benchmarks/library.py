"""The library against SciPy, fastcluster and scikit-learn."""

import os
from collections.abc import Iterator
from functools import partial

import fastcluster
import numpy as np
from scipy.spatial.distance import pdist
from sklearn.cluster import KMeans

import spanwise as sw
from benchmarks.measuring import (
    Row,
    alone,
    best_times,
    data_of_kind,
    flat,
    make_data,
    peak_megabytes,
)
from spanwise.metrics.definitions import METRICS
from spanwise.metrics.shapes.shape import SHAPES

P_DISTANCE, L2 = sw.Metric("p_distance"), sw.Metric("l2")
KINDS = {"clustered": 30, "noise": 1}


def distances() -> Iterator[Row]:
    data = make_data(10_000)
    data = sw.Intervals.from_pairs(
        data.bounds, histograms=np.random.default_rng(0).random((12, 10))
    )
    targets = {"uniform": 2.5, "normal": 1.5}
    cases = {
        name: (metric, 0.5 if metric.centre is None else 3)
        for name in METRICS
        if (metric := sw.Metric(name)) != P_DISTANCE
    }
    for pdf in (name for name in SHAPES if name != "histogram"):
        cases[f"{pdf} p_distance"] = sw.Metric("p_distance", pdf=pdf), targets.get(pdf, 0.5)
    calls = [partial(sw.pdist, data, metric) for metric, _ in cases.values()]
    peer, *times = best_times(5, partial(pdist, flat(data)), *calls)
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


def trees_by_distances() -> Iterator[Row]:
    """A target of 0.5x means at most twice the time of the distances."""
    for kind in ("climate", "clustered", "noise"):
        data = data_of_kind(kind, 20_000)
        for metric in (None, P_DISTANCE):
            # Not in turns: the matrix is slow to come by while the tree's memory is being returned.
            (distances,) = best_times(5, partial(sw.pdist, data, metric))
            for linkage in ("complete", "average", "ward"):
                (ours,) = best_times(3, partial(sw.hierarchical, data, metric, linkage))
                work = (
                    f"Tree, n = 20,000, {kind}, {metric.name if metric else 'default'}, {linkage}"
                )
                yield Row(work, ours, "our `pdist`", distances, 0.5)


def large_trees() -> Iterator[Row]:
    """Each in a new process, whose peak memory includes Python and the data."""
    for kind, groups in KINDS.items():
        ours, peer = (alone(_tree, 20_000, groups, side) for side in ("exact", "peer"))
        work = f"Complete tree, p_distance, {kind}"
        yield Row(f"{work}, n = 20,000, memory", ours[1], "fastcluster", peer[1], 2, "MB")
        seconds, memory = alone(_tree, 100_000, groups, "exact")
        yield Row(f"{work}, n = 100,000", seconds, "20x fastcluster at 20,000", 20 * peer[0], 1)
        yield Row("Its memory", memory, "the limit", 4000, 1, "MB")
    seconds, memory = alone(_tree, 1_000_000, 30, "two_stage")
    yield Row("Two-stage tree, p_distance, n = 1,000,000", seconds)
    yield Row("Its memory", memory, "the limit", 2000, 1, "MB")


def _tree(count: int, groups: int, strategy: str) -> tuple[float, float]:
    data = make_data(count, groups)
    sw.warm_up()
    ours = partial(sw.hierarchical, data, P_DISTANCE, strategy=strategy)
    call = partial(fastcluster.linkage, flat(data), "complete") if strategy == "peer" else ours
    return best_times(1, call)[0], peak_megabytes(os.getpid())


def kmeans() -> Iterator[Row]:
    k = 32
    for kind, iterations in (
        ("climate", 20),
        ("noise", 20),
        ("clustered", 20),
        ("clustered", 1000),
    ):
        data = data_of_kind(kind, 1_000_000)
        points = flat(data)
        peers = [
            KMeans(k, init=points[:k], n_init=1, max_iter=iterations, tol=0, algorithm=algorithm)
            for algorithm in ("lloyd", "elkan")
        ]
        ours = partial(sw.kmeans, data, k, init=range(k), max_iter=iterations)
        l2, default, *theirs = best_times(
            3, partial(ours, L2), ours, *(partial(peer.fit, points) for peer in peers)
        )
        found, other = ours(L2), ours()
        assert sw.adjusted_rand(found.labels, peers[0].labels_) == 1
        work = f"k-means, n = 1,000,000, k = 32, {kind}, {found.iterations} iterations"
        yield Row(f"{work}, l2", l2, "scikit-learn", min(theirs), 2)
        each, peer = default / other.iterations, min(theirs) / found.iterations
        yield Row("The same with mu_sigma, for each iteration", each, "scikit-learn", peer, 1)
