"""Tuning as a method: its options, checks, estimate and reply."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, cast

from spanwise._engine.threads import Progress, no_progress
from spanwise.clustering.auto.finding import cloud_test_cost
from spanwise.clustering.clustering_method import (
    CLUSTERING_METHODS,
    ClusteringMethod,
    OptionalExplanation,
    PartitionMethod,
    explained_lines,
    refuse_options_of_others,
)
from spanwise.clustering.kmeans.kmeans_options import count_distinct
from spanwise.clustering.model import Model
from spanwise.clustering.partition import Partition
from spanwise.clustering.stability.resampling import USUAL_RESAMPLES, resampling_cost
from spanwise.clustering.tuning.choosing import INDICES, NEED_CLASSES, Trial, choose, fixed_metric
from spanwise.clustering.tuning.grid_search import FURTHEST_K, Grid, Tuning, read_trial, search_grid
from spanwise.clustering.wrapping import (
    MethodName,
    WrappingOptions,
    method_option,
    usual_inner_metric,
)
from spanwise.costs import Cost, pairs_cost, preparing_cost
from spanwise.data.intervals import Intervals
from spanwise.declaration import (
    BYTES_PER_NUMBER,
    Reply,
    metric_option,
    picture,
    warm_up_data,
)
from spanwise.errors import check_k, invalid_parameter, renaming
from spanwise.metrics.matrix import MOST_PRECOMPUTED, with_precomputed_distances
from spanwise.metrics.metric import Metric
from spanwise.metrics.prepared import PreparedData
from spanwise.options import Choices, option, taking
from spanwise.quality import Quality
from spanwise.reply_fields import Document, Fields

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Index = Annotated[str, Choices("Index", INDICES)]

_MOST_VALUES = 200
_DEFAULT_KS = range(2, 11)
_DEFAULT_ALPHAS = [step / 10 for step in range(11)]

_SECONDS_PER_TRIAL = 300e-6  # however small
_NUMBERS_PER_TRIAL = 20


@dataclass
class TuneOptions(WrappingOptions):
    """The options of `tune`. It also offers those of the methods that it can tune."""

    why_withheld = "is what tuning chooses. Give ks, or leave it out."

    metric: Metric | str | None = metric_option()
    _: KW_ONLY
    method: MethodName = method_option()
    ks: Sequence[int] | None = option(
        "The numbers of clusters to try. Default 2 to 10, as far as the data allow. The default "
        f"rule then goes on to {FURTHEST_K} while the best is among the highest, and gives 1 if "
        "there are no groups.",
        least=1,
    )
    alphas: Sequence[float] | None = option(
        "For `p_distance`, the values of α to try. Default 0 to 1 by 0.1.", least=0, most=1
    )
    by: Index | None = option("The index that chooses. The default rule never looks at `classes`.")


class TrialFields(Fields):
    """One α and k."""

    alpha: float | None
    k: int
    quality: Annotated[Quality, "Under the reply's `metric`, whatever the row's α."]
    span_silhouette: Annotated[float | None, "At α = 1: under the span term alone."]
    modularity: Annotated[float | None, "For the default rule: how few neighbours it parts."] = None
    stability: Annotated[float | None, "With `by: stability`: the mean of its clusters'."] = None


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
    explanation: OptionalExplanation = None


class TuneMethod(PartitionMethod[TuneOptions, Tuning]):
    """The declaration of `tune`."""

    name = "tune"
    path = "/cluster/tune"
    summary = "Choose α and k"
    example: ClassVar[Mapping[str, Any]] = {"metric": {"name": "p_distance"}, "ks": [2, 3]}
    options_type = TuneOptions
    reply_type = TuneReply
    plot_kinds = ("tuning", "boxes", "profiles", "silhouette", "heatmap")

    @classmethod
    def usual_metric(cls, options: Mapping[str, Any]) -> Metric:
        return usual_inner_metric(options)

    def check(self) -> None:
        options, passed_on = self.options, self.options.method_options or {}
        tuned = CLUSTERING_METHODS[options.method]
        self._check_index(tuned)
        refuse_options_of_others(options.method, passed_on)
        if options.by == "stability":
            options.refuse_init_for_resamples()
        self._grid = Grid(*self._choose_ks(), self._choose_alphas(), options.by)
        # The checks that depend on k are hardest to pass at the ends, and under the fixed metric.
        ks, fixed = self._grid.ks, fixed_metric(self.metric)
        if "init" in passed_on and len(ks) > 1:
            raise invalid_parameter("init", "suits only one k. Give that alone as ks, or no init.")
        with renaming(lambda field: "ks" if field == "k" else field):
            for k in sorted({ks[0], ks[-1]}):
                call = options.inner_call(options.method, self.data, k, fixed)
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

    def _choose_ks(self) -> tuple[list[int], int | None]:
        """Those to try first, and how far a default grid may grow."""
        data, ks = self.data, self.options.ks
        if ks is None:
            distinct = count_distinct(data, fixed_metric(self.metric), FURTHEST_K + 1)
            possible = min(len(data) - 1, distinct)
            return [k for k in _DEFAULT_KS if k <= possible] or [1], possible
        _check_count("ks", ks)
        for place, k in enumerate(ks):
            check_k(k, len(data), f"ks[{place}]")
        return sorted(set(ks)), None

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
        if grid.by == "stability":
            steps += [resampling_cost(step, len(data), USUAL_RESAMPLES) for step in steps]
        exact_scores = sum(grid.needs_all_pairs(k, metric) for k in grid.ks)
        steps.append(pairs_cost(data, metric, exact_scores * len(data) ** 2, more_terms=10))
        seconds = sum(step.seconds for step in steps) + len(grid.ks) * _SECONDS_PER_TRIAL
        memory = max(step.memory for step in steps) + 32 * len(data) * len(grid.alphas)
        if metric.centre is None and len(data) <= MOST_PRECOMPUTED:
            memory += 8 * len(data) ** 2
        cost = preparing_cost(data, metric).then(Cost(seconds, memory), len(grid.alphas))
        test = cloud_test_cost(data) if grid.asks_for_groups else Cost()
        return Cost(cost.seconds + test.seconds, max(cost.memory, test.memory))

    def reply_bytes(self) -> int:
        table = len(self._grid.ks) * len(self._grid.alphas) * _NUMBERS_PER_TRIAL * BYTES_PER_NUMBER
        return table + super().reply_bytes() + self._tuned.model_bytes()

    @property
    def likely_k(self) -> int:
        return self._grid.ks[-1]

    def partition_of(self, result: Tuning) -> Partition | None:
        """Only to explain it, since the best has its model already, and no indices of its own."""
        return result._partition if self.explains else None

    def run(self, progress: Progress) -> Tuning:
        self._tuned.spare_memory = self.spare_memory
        return search_grid(self._tuned, self._grid, self.parts, progress)

    @classmethod
    def warm_up_steps(cls) -> list[Callable[[], object]]:
        return [
            lambda: with_precomputed_distances(PreparedData(warm_up_data(64), None), no_progress)
        ]

    @classmethod
    def findings(cls, reply: Document) -> list[str]:
        """The best α at each k, and the choice among them."""
        table, best, lines = _trials(reply), reply["best"], []
        indices = [reply["by"]] if reply["by"] else ["silhouette", "modularity"]
        for k in sorted({row.k for row in table}):
            row = choose([row for row in table if row.k == k], reply["by"])
            scores = {name: row.value_of(name) for name in indices}
            shown = (
                f"{name} {'undefined' if at is None else f'{at:.3f}'}"
                for name, at in scores.items()
            )
            lines.append(f"{_describe(k, row.alpha)}: {', '.join(shown)}")
        return [*lines, f"Chose {_describe(best['k'], best['alpha'])}.", *explained_lines(reply)]

    def draw(self, reply: Document, kind: str, features: Sequence[str]) -> "Figure":
        shown = {"labels": reply["best"]["labels"], "table": _trials(reply), "by": reply["by"]}
        metric = fixed_metric(self.metric)
        return picture(self.data, kind, **shown, metric=metric, features=features)


def _trials(reply: Document) -> list[Trial]:
    return list(map(read_trial, reply["table"]))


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
    return TuneMethod(data, options).result()
