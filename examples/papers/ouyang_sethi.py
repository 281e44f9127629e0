"""Ouyang & Sethi (2007), section 4: complete linkage on unscaled data."""

from collections.abc import Iterator

import numpy as np

import spanwise as sw
from examples.papers.claim import Claim

_ALPHAS = [step / 10 for step in range(1, 11)]
_RESTARTS = 1000
_FISH_P = "{1,2,3} {4,7,8,10} {5,6} {9,11,12}"
_FISH_L = "{1,4,5,6,8,9,11,12} {2} {3,7} {10}"
_FISH_HAUSDORFF = "{1,3} {2} {4,5,6,7,8,10} {9,11,12}"
_OILS_P = "11223344 11222233 11111122"
_OILS_L = "12333344 11222233 11222222"
_OILS_HAUSDORFF = "11223344 11222233 11222222"
_TEMPERATURES = [0.3152, 0.3107, 0.3044, 0.2920, 0.2821, 0.2715, 0.2594, 0.2837, 0.3245, 0.4231]
_TEMPERATURES_HAUSDORFF = 0.4561


def _same(subject: str, paper: str, ours: str) -> Claim:
    return Claim(subject, paper, ours, paper == ours)


def _normal(alpha: float) -> sw.Metric:
    return sw.Metric("p_distance", alpha=alpha, pdf="normal")


def fish(data: sw.Intervals) -> Iterator[Claim]:
    def outcome(metric: sw.Metric) -> str:
        return described(sw.hierarchical(data, metric).cut(k=4))

    def described(cut: sw.Partition) -> str:
        groups = (np.flatnonzero(cut.labels == label) + 1 for label in range(4))
        text = " ".join("{" + ",".join(map(str, members)) + "}" for members in groups)
        return f"{text}, entropy {cut.quality.entropy:.4f}"

    paper = f"{_FISH_P}, entropy 0.2500"
    yield _same("Fish, p_distance at α = 0.2", paper, outcome(sw.Metric("p_distance")))
    holds = [a for a in _ALPHAS if outcome(sw.Metric("p_distance", alpha=a)) == paper]
    yield _same("Fish, the α that give that partition", str(_ALPHAS[1:]), str(holds))
    for name in ("l1", "l2"):
        yield _same(f"Fish, {name}", f"{_FISH_L}, entropy 0.7500", outcome(sw.Metric(name)))
    for name in ("l1", "hausdorff"):  # the paper's source adapts each cluster, at order 1
        found = sw.kmeans(
            data, 4, sw.Metric(name, order=1), adaptive="per_cluster", n_init=_RESTARTS
        )
        yield _same(f"Fish, adaptive {name} k-means", paper, described(found))
    paper = f"{_FISH_HAUSDORFF}, entropy 0.4796"
    yield _same("Fish, hausdorff", paper, outcome(sw.Metric("hausdorff")))


def oils(data: sw.Intervals) -> Iterator[Claim]:
    def outcome(metric: sw.Metric) -> str:
        tree = sw.hierarchical(data, metric)
        return " ".join("".join(map(str, tree.cut(k=k).labels + 1)) for k in (4, 3, 2))

    for alpha in (0.1, 0.15, 0.2):
        yield _same(f"Oils, normal p_distance at α = {alpha}", _OILS_P, outcome(_normal(alpha)))
    for name, paper in (("l1", _OILS_L), ("l2", _OILS_L), ("hausdorff", _OILS_HAUSDORFF)):
        yield _same(f"Oils, {name}", paper, outcome(sw.Metric(name)))


def temperatures(data: sw.Intervals) -> Iterator[Claim]:
    """On quarterly data: the paper's monthly table was not found."""

    def entropy(metric: sw.Metric) -> float:
        return sw.hierarchical(data, metric).cut(k=60).quality.entropy or 0.0

    def best(entropies: list[float]) -> str:
        return f"α = {_ALPHAS[np.argmin(entropies)]}, entropy {min(entropies):.4f}"

    def ahead(entropies: list[float], hausdorff: float) -> str:
        return f"{sum(e < hausdorff for e in entropies)} of 10; hausdorff {hausdorff:.4f}"

    ours = [entropy(_normal(alpha)) for alpha in _ALPHAS]
    yield _same(
        "Temperatures, entropy at α = 0.1 to 1",
        *(" ".join(f"{value:.4f}" for value in row) for row in (_TEMPERATURES, ours)),
    )
    yield _same("Temperatures, the best α", best(_TEMPERATURES), best(ours))
    yield _same(
        "Temperatures, the α that beat hausdorff",
        ahead(_TEMPERATURES, _TEMPERATURES_HAUSDORFF),
        ahead(ours, entropy(sw.Metric("hausdorff"))),
    )
