"""`make compare`: how well each method finds known classes. docs/choosing.md shows the tables."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial

import numpy as np

import spanwise as sw
from benchmarks.labelled import FAMILIES, real, simulated
from benchmarks.measuring import make_data
from spanwise.clustering.hierarchical.tree_method import LINKAGES
from spanwise.metrics.definitions import METRICS
from spanwise.metrics.scaling import SCALES

Sets = Mapping[str, list[sw.Intervals]]
_SEEDS = range(100)
_P = sw.Metric("p_distance")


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
    print(f"{len(labelled['real'])} real sets")
    methods(labelled)
    tuning(labelled)
    two_stage()
