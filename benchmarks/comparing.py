"""`make compare`: how well each method finds known classes. docs/choosing.md shows the tables."""

import sys
from collections.abc import Callable, Iterable, Mapping
from functools import partial

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics import silhouette_score

import spanwise as sw
from benchmarks.labelled import FAMILIES, PUBLISHED, published, real, simulated
from benchmarks.measuring import flat, make_data
from spanwise.clustering.hierarchical.tree_method import LINKAGES
from spanwise.metrics.definitions import METRICS
from spanwise.metrics.scaling import SCALES
from tests import shapes_of_data

Sets = Mapping[str, list[sw.Intervals]]
_SEEDS = range(100)
_P = sw.Metric("p_distance")

_LITERATURE = {
    "k-means, `quadratic_global`": partial(sw.kmeans, adaptive="quadratic_global"),
    "k-means, `quadratic_per_cluster`": partial(sw.kmeans, adaptive="quadratic_per_cluster"),
    "Fuzzy, `quadratic_global`": partial(sw.kmeans, adaptive="quadratic_global", fuzziness=2),
    "Kernel fuzzy": partial(sw.kmeans, kernel="gaussian"),
    "k-means on two components": lambda data, k: sw.kmeans(
        sw.pca(data, scale="range").data, k, "mu_sigma"
    ),
    "Leaders, with k unknown": lambda data, k: sw.leaders(data),
}


def show(title: str, columns: Iterable[str], rows: Mapping[str, Iterable[float]]) -> None:
    columns = list(columns)
    print(f"\n| {title} | {' | '.join(columns)} |\n{'|---' * (len(columns) + 1)}|")
    for name, values in rows.items():
        cells = ("" if np.isnan(value) else f"{round(value, 2) + 0:.2f}" for value in values)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def true_k(data: sw.Intervals) -> int:
    return len(set(data.classes))


def compare(title: str, sets: Sets, methods: Mapping[str, Callable[..., sw.Partition]]) -> None:
    def score(method: Callable[..., sw.Partition], data: sw.Intervals) -> float:
        try:
            return sw.adjusted_rand(method(data, k=true_k(data)).labels, data.classes)
        except sw.InputError:
            return np.nan

    rows = {
        name: [np.mean([score(method, data) for data in family]) for family in sets.values()]
        for name, method in methods.items()
    }
    show(title, sets, rows)


def methods(sets: Sets) -> None:
    ward, l2 = partial(sw.hierarchical, linkage="ward"), sw.Metric("l2", scale="range")
    metrics = {
        f"`{name}`": partial(ward, metric=sw.Metric(name, scale="range")) for name in METRICS
    }
    compare("Metric", sets, metrics)
    scales = {
        f"`{name}`": partial(ward, metric=sw.Metric("mu_sigma", scale=name)) for name in SCALES
    }
    compare("`scale`", sets, scales)
    kinds = {f"`{name}` tree": partial(sw.hierarchical, linkage=name) for name in LINKAGES}
    kinds |= {
        "k-means": sw.kmeans,
        "k-means, `medoid`": partial(sw.kmeans, prototype="medoid"),
        "k-means, `global`": partial(sw.kmeans, adaptive="global"),
        "k-means, `per_cluster`": partial(sw.kmeans, adaptive="per_cluster"),
        "Fuzzy `l2`, m = 2": partial(sw.kmeans, metric=l2, fuzziness=2),
        **_LITERATURE,
        "Mixture": sw.mixture,
        "Mixture, `full`": partial(sw.mixture, covariance="full"),
        "Spectral": sw.spectral,
        "Auto": sw.auto_cluster,
    }
    compare("Method", sets, kinds)


def _by_rule(data: sw.Intervals, linkage: str) -> list[float]:
    found = sw.tune(data, _P, linkage=linkage, ks=[true_k(data)])
    scores = {row.alpha: row.quality.adjusted_rand for row in found.table}
    widest = max(found.table, key=lambda row: row.quality.silhouette)
    return [scores[0.2], scores[widest.alpha], scores[found.best.alpha], max(scores.values())]


def tuning(sets: Sets) -> None:
    sets = {name: sets[name] for name in ("real", *FAMILIES[:4])}
    clear = {name: [simulated(name, seed, gap=12) for seed in _SEEDS] for name in FAMILIES[:4]}
    rules = ("Left at 0.2", "`by: silhouette`", "The default rule", "By the classes: the ceiling")
    for linkage in ("complete", "ward"):
        means = [np.mean([_by_rule(data, linkage) for data in each], 0) for each in sets.values()]
        show(f"α, {linkage}", sets, dict(zip(rules, np.transpose(means), strict=True)))
    sweeps = {
        "Default metric": sw.tune,
        "`p_distance`": partial(sw.tune, metric=_P),
        "`p_distance`, `by: silhouette`": partial(sw.tune, metric=_P, by="silhouette"),
    }
    found = {
        name: [np.mean([sweep(d).best.k == true_k(d) for d in each]) for each in clear.values()]
        for name, sweep in sweeps.items()
    }
    show("True k found", clear, found)


def _by_scikit_learn(data: sw.Intervals, ks: Iterable[int]) -> np.ndarray:
    """Its k-means on range-scaled bounds, with the one of `ks` that has the best silhouette."""
    ranges = np.ptp(data.bounds, axis=(0, 2))
    points = flat(data) / np.where(ranges > 0, ranges, 1).repeat(2)
    found = [KMeans(k, n_init=10, random_state=0).fit_predict(points) for k in ks if k < len(data)]
    return max(found, key=partial(silhouette_score, points))


def _tuned(data: sw.Intervals, **options: str) -> np.ndarray:
    return sw.tune(data, **options).best.labels


def _with_true_k(method: Callable[..., sw.Partition], data: sw.Intervals) -> np.ndarray:
    return method(data, k=true_k(data)).labels


def published_sets() -> None:
    given = {
        "Auto": lambda data: sw.auto_cluster(data, true_k(data)).labels,
        "Spectral": lambda data: sw.spectral(data, true_k(data)).labels,
        "Mixture": lambda data: sw.mixture(data, true_k(data)).labels,
        "k-means": lambda data: sw.kmeans(data, true_k(data)).labels,
        "The default tree": lambda data: sw.hierarchical(data, k=true_k(data)).labels,
        "scikit-learn's k-means": lambda data: _by_scikit_learn(data, [true_k(data)]),
    }
    given |= {name: partial(_with_true_k, method) for name, method in _LITERATURE.items()}
    unknown = {
        "Leaders": given.pop("Leaders, with k unknown"),
        "Auto": lambda data: sw.auto_cluster(data).labels,
        "Tuning k-means": partial(_tuned, method="kmeans"),
        "Tuning the default tree": _tuned,
        "The same, `by: silhouette`": partial(_tuned, by="silhouette"),
        "The same, `by: stability`": partial(_tuned, by="stability"),
        "The default tree at k = 5": lambda data: sw.hierarchical(data, k=5).labels,
        "scikit-learn's k-means, by silhouette": partial(_by_scikit_learn, ks=range(2, 11)),
        "The same at k = 5": partial(_by_scikit_learn, ks=[5]),
    }
    halves = published(0), published(1)

    def scores(label: Callable[[sw.Intervals], np.ndarray]) -> list[float]:
        seen, held_out = (
            [[sw.adjusted_rand(label(d), d.classes) for d in half[name]] for name in PUBLISHED]
            for half in halves
        )
        both = [np.mean(one + other) for one, other in zip(seen, held_out, strict=True)]
        apart = [np.mean([np.mean(family) for family in half]) for half in (seen, held_out)]
        return [*both, np.mean(both), *apart]

    columns = [*PUBLISHED, "Score", "Seen half", "Held-out half"]
    for title, ways in (("With the true k", given), ("With k unknown", unknown)) * bool(halves[0]):
        show(title, columns, {name: scores(label) for name, label in ways.items()})


def _is_right(data: sw.Intervals, labels: np.ndarray) -> bool:
    if data.classes is None:
        return not labels.any()
    return labels.max() + 1 == true_k(data) and sw.adjusted_rand(labels, data.classes) > 0.95


def known_answers() -> None:
    rows = {}
    for make in shapes_of_data.CLOUDS + shapes_of_data.GROUPS:
        sets = [make(np.random.default_rng(1000 + seed)) for seed in range(50)]
        rows[make.__name__.replace("_", " ").capitalize()] = [
            np.mean([_is_right(data, label(data)) for data in sets])
            for label in (lambda data: sw.auto_cluster(data).labels, _tuned)
        ]
    show("Share right", ["Auto", "Tuning"], rows)


def two_stage() -> None:
    rows = {}
    for name, groups in (("30 clouds", 30), ("Noise", 1)):
        data = make_data(20_000, groups)
        for metric in (sw.Metric("mu_sigma", scale="range"), _P):
            cuts = (
                [
                    sw.hierarchical(data, metric, each, k=30, strategy=way).labels
                    for each in LINKAGES
                ]
                for way in ("exact", "two_stage")
            )
            rows[f"{name}, `{metric.name}`"] = list(map(sw.adjusted_rand, *cuts, strict=True))
    show("Agreement", LINKAGES, rows)


if __name__ == "__main__":
    labelled = {"real": list(real())}
    labelled |= {family: [simulated(family, seed) for seed in _SEEDS] for family in FAMILIES}
    parts = {part.__name__: part for part in (published_sets, known_answers, two_stage)}
    parts |= {part.__name__: partial(part, labelled) for part in (methods, tuning)}
    if not set(sys.argv[1:]) <= set(parts):
        sys.exit(f"The parts are: {' '.join(parts)}")
    for name in sys.argv[1:] or parts:
        parts[name]()
