"""Every other method, and inputs of other sizes and kinds, beside the nearest peer."""

from collections.abc import Iterator
from functools import partial

import fastcluster
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist
from sklearn import metrics
from sklearn.cluster import KMeans, MiniBatchKMeans
from sklearn.neighbors import NearestNeighbors

import spanwise as sw
from benchmarks.library import L2, P_DISTANCE
from benchmarks.measuring import Row, best_times, data_of_kind, flat, make_data, race

_SKLEARN = "scikit-learn"


def _peer_kmeans(data: sw.Intervals, k: int, n_init: int, **options: int) -> partial:
    return partial(KMeans(k, n_init=n_init, tol=0, random_state=0, **options).fit, flat(data))


def _peer_sweep(points: object) -> None:
    merges = fastcluster.linkage(points, "complete")
    for k in range(2, 11):
        metrics.silhouette_score(points, hierarchy.fcluster(merges, k, "maxclust"))


def methods() -> Iterator[Row]:
    """No peer does these on intervals, so each stands beside the nearest thing on points."""
    data = make_data(30_000, groups=1)
    for name, metric, options in (
        ("l1", sw.Metric("l1"), {}),
        ("mu_sigma", None, {}),
        ("pooled mu_sigma", None, {"prototype": "pooled"}),
        ("p_distance medoids", P_DISTANCE, {}),
        ("adaptive l2, global", L2, {"adaptive": "global"}),
        ("adaptive l2, per_cluster", L2, {"adaptive": "per_cluster"}),
        ("fuzzy l2, m = 2", L2, {"fuzziness": 2}),
        ("fuzzy l2, m = 1.2", L2, {"fuzziness": 1.2}),
    ):
        ours = partial(sw.kmeans, data, 20, metric, n_init=2, max_iter=50, **options)
        work = f"k-means, 30,000 of noise, k = 20, 2 x 50 iterations, {name}"
        yield race(work, ours, f"{_SKLEARN}'s plain", _peer_kmeans(data, 20, 2, max_iter=50))
    for count, k in ((1_000_000, 32), (100_000, 1000)):
        data = make_data(count)
        few = sw.Intervals.from_pairs(data.bounds[:3000])
        ours = partial(sw.assign, data, sw.kmeans(few, k, L2, n_init=1).model)
        peer = partial(_peer_kmeans(few, k, 1)().predict, flat(data))
        yield race(f"Assigning {count:,} objects, k = {k:,}", ours, _SKLEARN, peer)
    data = make_data(900)
    for name, metric in (("9 cuts", None), ("11 α x 9 cuts", P_DISTANCE)):
        ours, peer = partial(sw.tune, data, metric), partial(_peer_sweep, flat(data))
        yield race(f"Tuning, n = 900, {name}", ours, "a tree and 9 silhouettes", peer)
    data = make_data(200_000)
    ours = partial(sw.hierarchical, data, strategy="two_stage")
    peer = partial(MiniBatchKMeans(2000, random_state=0).fit, flat(data))
    yield race("Two-stage tree, n = 200,000", ours, "mini-batch k-means, k = 2,000", peer)


def inputs() -> Iterator[Row]:
    kinds = [(kind, 10_000, 12) for kind in ("chain", "copies", "points")]
    shapes = [("clustered", 10, 12), ("clustered", 900, 12), *kinds]
    shapes += [("noise", 10_000, 1), ("noise", 3000, 500)]
    for kind, count, features in shapes:
        data, about = data_of_kind(kind, count, features), f"{kind}, {count:,} x {features}"
        points = flat(data)
        if kind in ("clustered", "noise"):  # their time does not depend on the values
            yield race(
                f"Distances, {about}", partial(sw.pdist, data), "SciPy", partial(pdist, points)
            )
        for linkage, peer in (
            ("complete", fastcluster.linkage),
            ("ward", fastcluster.linkage_vector),
        ):
            ours, theirs = (
                partial(sw.hierarchical, data, None, linkage),
                partial(peer, points, linkage),
            )
            yield race(f"Tree, {about}, {linkage}", ours, "fastcluster", theirs)
        ours = partial(sw.kmeans, data, 5, L2)
        yield race(f"k-means, {about}, k = 5", ours, _SKLEARN, _peer_kmeans(data, 5, 10))
        yield _neighbours(data, 5, about)
    for count, k in ((100_000, 2), (20_000, 1000)):
        data = make_data(count)
        work, ours = (
            f"k-means, {count:,} x 12, k = {k:,}",
            partial(sw.kmeans, data, k, L2, n_init=2),
        )
        yield race(work, ours, _SKLEARN, _peer_kmeans(data, k, 2))
    for kind, count, features, wanted in (
        ("clustered", 50_000, 12, 10),
        ("noise", 20_000, 12, 10),
        ("noise", 5000, 12, 1000),
        ("noise", 1_000_000, 1, 5),
    ):
        about = f"{kind}, {count:,} x {features}"
        yield _neighbours(data_of_kind(kind, count, features), wanted, about)


def _neighbours(data: sw.Intervals, count: int, about: str) -> Row:
    points, ours = flat(data), partial(sw.nearest, data, count, L2)
    peer = NearestNeighbors(n_neighbors=count)
    return race(
        f"{count:,} nearest, {about}", ours, _SKLEARN, lambda: peer.fit(points).kneighbors()
    )


def extras() -> Iterator[Row]:
    """Every index, the prototypes, hulls, model and leaf order, against what they describe."""
    for name, count, cluster in (
        ("complete tree", 900, sw.hierarchical),
        ("single tree", 900, partial(sw.hierarchical, linkage="single")),
        ("p_distance tree", 10_000, partial(sw.hierarchical, metric=P_DISTANCE)),
        ("k-means", 2000, sw.kmeans),
        ("k-means", 1_000_000, partial(sw.kmeans, n_init=1)),
    ):
        yield _extras(f"Extras of a {name}, n = {count:,}", partial(cluster, make_data(count), k=5))
    data = make_data(2000)
    labels, points = sw.kmeans(data, 5).labels, flat(data)
    peer = partial(metrics.silhouette_score, points, labels)
    yield race(
        "Four indices, n = 2,000", partial(sw.evaluate, data, labels), "its silhouette", peer
    )


def explanations() -> Iterator[Row]:
    """The explanation of a new result, against the clustering with its indices and model."""
    for count in (900, 10_000, 1_000_000):
        data = data_of_kind("climate", count)
        methods = [partial(sw.kmeans, k=8), partial(sw.mixture, k=8), sw.auto_cluster]
        for method in methods + [partial(sw.hierarchical, k=8)] * (count <= 10_000):
            name = getattr(method, "func", method).__name__
            yield _explanation(f"Explaining `{name}`, n = {count:,}", partial(method, data))


def _explanation(work: str, cluster: partial) -> Row:
    results = []

    def reply() -> object:
        results[:] = [cluster()]
        return results[0].quality, results[0].clusters, results[0].model

    theirs, ours = best_times(3, reply, lambda: results[0].explanation.sentences)
    return Row(work, ours, "the clustering", theirs, 1)


def _extras(work: str, cluster: partial) -> Row:
    results = []
    theirs, ours = best_times(
        5,
        lambda: results.append(cluster()),
        lambda: [getattr(results[-1], name) for name in ("quality", "clusters", "model")],
    )
    return Row(work, ours, "the clustering", theirs, 1)
