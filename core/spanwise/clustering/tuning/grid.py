"""What a caller asks of tuning, checked and with its defaults filled in."""

from collections.abc import Sequence
from typing import NamedTuple

from spanwise.clustering.hierarchical import DEFAULT_LINKAGE, LINKAGES
from spanwise.clustering.kmeans.plan import Plan, check_kmeans, count_distinct
from spanwise.clustering.tuning.choosing import INDICES, NEED_CLASSES, fixed_metric
from spanwise.data.intervals import Intervals
from spanwise.errors import (
    check_choice,
    check_k,
    check_list,
    check_number,
    check_optional_choice,
    invalid_parameter,
    renaming,
)
from spanwise.metrics.metric import Metric
from spanwise.quality.variance import MOST_SAMPLED_CLUSTERS

METHODS = ("hierarchical", "kmeans")
_MOST_VALUES = 200
_DEFAULT_KS = range(2, 11)
_DEFAULT_ALPHAS = [step / 10 for step in range(11)]


class Grid(NamedTuple):
    ks: list[int]
    alphas: Sequence[float | None]
    linkage: str | None
    """None for k-means."""
    restarts: dict[str, int]
    by: str | None

    @property
    def deciding(self) -> tuple[str, ...]:
        """The indices by which the best is chosen."""
        if self.by:
            return (self.by,)
        return ("silhouette", "calinski_harabasz") if len(self.alphas) > 1 else ("silhouette",)

    def needs_all_pairs(self, k: int, metric: Metric) -> bool:
        """Whether no sample can give a deciding index at this `k`."""
        has_many_medoids = metric.centre is None and k > MOST_SAMPLED_CLUSTERS
        return self.by == "dunn" or (has_many_medoids and "calinski_harabasz" in self.deciding)

    def plan(self, k: int) -> Plan:
        return Plan(k)._replace(**self.restarts)  # type: ignore[arg-type]


def check_grid(
    data: Intervals,
    metric: Metric,
    method: str = METHODS[0],
    linkage: str | None = None,
    ks: Sequence[int] | None = None,
    alphas: Sequence[float] | None = None,
    by: str | None = None,
    n_init: int | None = None,
    seed: int | None = None,
) -> Grid:
    check_choice("method", method, METHODS)
    check_optional_choice("linkage", linkage, LINKAGES)
    _check_by(by, data, method)
    restarts = {name: at for name, at in (("n_init", n_init), ("seed", seed)) if at is not None}
    if method == "kmeans" and linkage is not None:
        raise invalid_parameter("linkage", "is for method hierarchical. Use that, or leave it out.")
    if method == "hierarchical":
        linkage = linkage or DEFAULT_LINKAGE
        if restarts:
            raise invalid_parameter(
                min(restarts), "is for method kmeans. Use that, or leave it out."
            )
    fixed = fixed_metric(metric)
    grid = Grid(_read_ks(ks, data, fixed), _read_alphas(alphas, metric), linkage, restarts, by)
    if linkage is None:
        with renaming(lambda field: "ks" if field == "k" else field):
            check_kmeans(data, fixed, grid.plan(grid.ks[-1]))
    return grid


def _check_by(by: str | None, data: Intervals, method: str) -> None:
    check_optional_choice("by", by, INDICES)
    lacking = dict.fromkeys(NEED_CLASSES if data.classes is None else (), "the data's classes")
    lacking |= {"cophenetic": "a tree"} if method == "kmeans" else {}
    if by in lacking:
        usable = ", ".join(name for name in INDICES if name not in lacking)
        raise invalid_parameter("by", f"{by} needs {lacking[by]}. Use one of: {usable}.")


def _read_ks(ks: Sequence[int] | None, data: Intervals, metric: Metric) -> list[int]:
    if ks is None:
        most = min(len(data) - 1, count_distinct(data, metric, _DEFAULT_KS[-1]))
        return [k for k in _DEFAULT_KS if k <= most] or [1]
    _check_values("ks", ks)
    for place, k in enumerate(ks):
        check_k(k, len(data), f"ks[{place}]")
    return sorted(set(map(int, ks)))


def _read_alphas(alphas: Sequence[float] | None, metric: Metric) -> Sequence[float | None]:
    if alphas is None:
        return [None] if metric.alpha is None else _DEFAULT_ALPHAS
    if metric.alpha is None:
        raise invalid_parameter(
            "alphas", f"{metric.name} has no alpha. Leave them out, or use the metric p_distance."
        )
    _check_values("alphas", alphas)
    for place, alpha in enumerate(alphas):
        check_number(f"alphas[{place}]", alpha, 1)
    return sorted(set(map(float, alphas)))


def _check_values(field: str, values: Sequence[float]) -> None:
    check_list(field, values, "of values to try")
    if not 1 <= len(values) <= _MOST_VALUES:
        raise invalid_parameter(field, f"must have 1 to {_MOST_VALUES} values.")
