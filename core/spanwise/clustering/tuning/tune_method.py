"""Tuning as a method: its options, checks, estimate and reply."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self, cast

from spanwise._engine.threads import Progress, no_progress
from spanwise.clustering.clustering_method import (
    CLUSTERING_METHODS,
    ClusteringMethod,
    joint_options,
    partition_bytes,
    refuse_options_of_others,
)
from spanwise.clustering.kmeans.restarts import count_distinct
from spanwise.clustering.model import Model
from spanwise.clustering.tuning.choosing import INDICES, NEED_CLASSES, Trial, choose, fixed_metric
from spanwise.clustering.tuning.grid_search import Grid, Tuning, search_grid
from spanwise.costs import Cost, pairs_cost, preparing_cost
from spanwise.data.intervals import Intervals
from spanwise.declaration import (
    BYTES_PER_NUMBER,
    Method,
    MethodOptions,
    Reply,
    metric_option,
    picture,
    warm_up_data,
)
from spanwise.errors import check_k, invalid_parameter, renaming
from spanwise.metrics.matrix import MOST_PRECOMPUTED, with_precomputed_distances
from spanwise.metrics.metric import Metric
from spanwise.metrics.prepared import PreparedData
from spanwise.options import Choices, Option, option, python_only, taking
from spanwise.quality import Quality
from spanwise.reply_fields import Document, Fields

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MethodName = Annotated[str, Choices("Method", CLUSTERING_METHODS)]
Index = Annotated[str, Choices("Index", INDICES)]

_MOST_VALUES = 200
_DEFAULT_KS = range(2, 11)
_DEFAULT_ALPHAS = [step / 10 for step in range(11)]

_SECONDS_PER_TRIAL = 300e-6  # however small
_NUMBERS_PER_TRIAL = 20


@dataclass
class TuneOptions(MethodOptions):
    """The options of `tune`. It also offers those of the methods that it can tune."""

    metric: Metric | str | None = metric_option()
    _: KW_ONLY
    method: MethodName = option("The clustering method.", "hierarchical")
    ks: Sequence[int] | None = option(
        "The numbers of clusters to try. Default 2 to 10, as far as the data allow.", least=1
    )
    alphas: Sequence[float] | None = option(
        "For `p_distance`, the values of α to try. Default 0 to 1 by 0.1.", least=0, most=1
    )
    by: Index | None = option("The index that chooses. The default rule never looks at `classes`.")
    method_options: Mapping[str, Any] | None = python_only(
        "Any option of that method, such as `linkage` or `n_init`, except `k` and `height`.",
        is_rest=True,
    )

    @classmethod
    def offered(cls) -> list[Option]:
        """Its own options, and the methods'. The default method's come right after `method`."""
        metric, method, *own = super().offered()
        passed_on = [each for each in joint_options() if each.name not in _untuned_options()]
        default = {each.name for each in CLUSTERING_METHODS[method.default].options_type.offered()}
        first = [each for each in passed_on if each.name in default]
        last = [each for each in passed_on if each.name not in default]
        return [metric, method, *first, *own, *last]

    @classmethod
    def from_arguments(cls, *arguments: Any, **keywords: Any) -> Self:
        """Gathers the `keywords` that are not its own into `method_options`."""
        own = {each.name: keywords.pop(each.name) for each in fields(cls) if each.name in keywords}
        known = {
            each.name for kind in CLUSTERING_METHODS.values() for each in fields(kind.options_type)
        }
        for name in keywords:
            if name not in known:
                raise TypeError(f"tune() got an unexpected keyword argument {name!r}")
            if name in _untuned_options():
                raise invalid_parameter(name, "is what tuning chooses. Give ks, or leave it out.")
        given = {name: value for name, value in keywords.items() if value is not None}
        options = cls(*arguments, **own)
        options.method_options = given
        return options


def _untuned_options() -> set[str]:
    return {name for method in CLUSTERING_METHODS.values() for name in method.untuned_options}


class TrialFields(Fields):
    """One α and k."""

    alpha: float | None
    k: int
    quality: Annotated[Quality, "Under the reply's `metric`, whatever the row's α."]
    span_silhouette: Annotated[float | None, "At α = 1: under the span term alone."]


class BestFields(Fields):
    """The partition that was chosen."""

    alpha: float | None
    k: int
    labels: list[int]
    model: Model


class TuneReply(Reply):
    """What was tried, and what was chosen."""

    by: Annotated[Index | None, "Null for the default rule."]
    table: list[TrialFields]
    best: BestFields


class TuneMethod(Method[TuneOptions, Tuning]):
    """The declaration of `tune`."""

    name = "tune"
    path = "/cluster/tune"
    summary = "Choose α and k"
    example: ClassVar[Mapping[str, Any]] = {"metric": {"name": "p_distance"}, "ks": [2, 3]}
    options_type = TuneOptions
    reply_type = TuneReply
    gives_model = True
    plot_kinds = ("tuning", "boxes", "profiles", "heatmap")

    def check(self) -> None:
        options, passed_on = self.options, self.options.method_options or {}
        tuned = CLUSTERING_METHODS[options.method]
        self._check_index(tuned)
        refuse_options_of_others(options.method, passed_on)
        self._grid = Grid(self._choose_ks(), self._choose_alphas(), options.by)
        # The checks that depend on k are hardest to pass at the ends, and under the fixed metric.
        ks, fixed = self._grid.ks, fixed_metric(self.metric)
        if "init" in passed_on and len(ks) > 1:
            raise invalid_parameter("init", "suits only one k. Give that alone as ks, or no init.")
        with renaming(lambda field: "ks" if field == "k" else field):
            for k in sorted({ks[0], ks[-1]}):
                tuned_options = tuned.options_type.from_arguments(k=k, metric=fixed, **passed_on)
                call = tuned(self.data, tuned_options)
        self._tuned = call.varied(metric=self.metric)

    def _check_index(self, tuned: type[ClusteringMethod[Any, Any]]) -> None:
        lacking = {}
        if self.data.classes is None:
            lacking = dict.fromkeys(NEED_CLASSES, "the data's classes")
        if not tuned.builds_tree:
            lacking["cophenetic"] = "a tree"
        by = self.options.by
        if by in lacking:
            usable = ", ".join(name for name in INDICES if name not in lacking)
            raise invalid_parameter("by", f"{by} needs {lacking[by]}. Use one of: {usable}.")

    def _choose_ks(self) -> list[int]:
        data, ks = self.data, self.options.ks
        if ks is None:
            distinct = count_distinct(data, fixed_metric(self.metric), _DEFAULT_KS[-1])
            return [k for k in _DEFAULT_KS if k <= min(len(data) - 1, distinct)] or [1]
        _check_count("ks", ks)
        for place, k in enumerate(ks):
            check_k(k, len(data), f"ks[{place}]")
        return sorted(set(ks))

    def _choose_alphas(self) -> Sequence[float | None]:
        alphas, has_alpha = self.options.alphas, self.metric.alpha is not None
        if alphas is None:
            return _DEFAULT_ALPHAS if has_alpha else [None]
        if not has_alpha:
            raise invalid_parameter(
                "alphas",
                f"{self.metric.name} has no alpha. Leave them out, or use the metric p_distance.",
            )
        _check_count("alphas", alphas)
        return sorted(set(alphas))

    def cost(self) -> Cost:
        data, metric, grid = self.data, self.metric, self._grid
        steps = self._tuned.partitions_type.costs(self._tuned, grid.ks)
        exact_scores = sum(grid.needs_all_pairs(k, metric) for k in grid.ks)
        steps.append(pairs_cost(data, metric, exact_scores * len(data) ** 2, more_terms=10))
        seconds = sum(step.seconds for step in steps) + len(grid.ks) * _SECONDS_PER_TRIAL
        memory = max(step.memory for step in steps) + 32 * len(data) * len(grid.alphas)
        if metric.centre is None and len(data) <= MOST_PRECOMPUTED:
            memory += 8 * len(data) ** 2
        return preparing_cost(data, metric).then(Cost(seconds, memory), len(grid.alphas))

    def reply_bytes(self) -> int:
        table = len(self._grid.ks) * len(self._grid.alphas) * _NUMBERS_PER_TRIAL * BYTES_PER_NUMBER
        return table + partition_bytes(self.data, self.metric, self._grid.ks[-1])

    def run(self, progress: Progress) -> Tuning:
        self._tuned.spare_memory = self.spare_memory
        return search_grid(self._tuned, self._grid, progress)

    @classmethod
    def warm_up_steps(cls) -> list[Callable[[], object]]:
        return [
            lambda: with_precomputed_distances(PreparedData(warm_up_data(64), None), no_progress)
        ]

    @classmethod
    def findings(cls, reply: Document) -> list[str]:
        """The best α at each k, and the choice among them."""
        table, best, index = _trials(reply), reply["best"], reply["by"] or "silhouette"
        lines = []
        for k in sorted({row.k for row in table}):
            row = choose([row for row in table if row.k == k], reply["by"])
            score = getattr(row.quality, index)
            shown = "undefined" if score is None else f"{score:.3f}"
            lines.append(f"{_describe(k, row.alpha)}: {index} {shown}")
        return [*lines, f"Chose {_describe(best['k'], best['alpha'])}."]

    def draw(self, reply: Document, kind: str, features: Sequence[str]) -> "Figure":
        shown = {"labels": reply["best"]["labels"], "table": _trials(reply), "by": reply["by"]}
        metric = fixed_metric(self.metric)
        return picture(self.data, kind, **shown, metric=metric, features=features)


def _trials(reply: Document) -> list[Trial]:
    return [Trial(**row | {"quality": Quality(**row["quality"])}) for row in reply["table"]]


def _describe(k: int, alpha: float | None) -> str:
    return f"k = {k}" if alpha is None else f"k = {k}, α = {alpha:g}"


def _check_count(field: str, values: Sequence[float]) -> None:
    if not 1 <= len(values) <= _MOST_VALUES:
        raise invalid_parameter(field, f"must have 1 to {_MOST_VALUES} values.")


# To a type checker it takes any keyword, since each method that is registered adds some.
@taking(cast(Callable[..., TuneOptions], TuneOptions))
def tune(data: Intervals, options: TuneOptions) -> Tuning:
    """Clusters at each of several k and, for `p_distance`, of several α, and chooses the best.

    Args:
        data: The objects.

    Returns:
        The scores of every partition, and the best one.

    Examples:
        >>> data = sw.Intervals([[0], [1], [8], [9]], [[2], [2], [9], [11]])
        >>> best = sw.tune(data, method="kmeans", prototype="medoid").best
        >>> best.k, best.labels.tolist()
        (2, [0, 0, 1, 1])
    """
    return TuneMethod(data, options).run(options.progress)
