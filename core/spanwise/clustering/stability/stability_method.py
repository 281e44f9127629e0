"""The stability of any clustering, as a method: its options, estimate and reply."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any, ClassVar, cast

from spanwise._engine.arrays import Floats
from spanwise._engine.threads import Progress, no_progress, stage
from spanwise.clustering.clustering_method import PartitionMethod, PartitionReply
from spanwise.clustering.explaining.explanation import Explanation
from spanwise.clustering.model import Model
from spanwise.clustering.partition import Partition
from spanwise.clustering.prototypes import Prototypes
from spanwise.clustering.stability.resampling import (
    USUAL_RESAMPLES,
    instability_warnings,
    resampling_cost,
    stabilities,
    stability_line,
)
from spanwise.clustering.wrapping import (
    MethodName,
    WrappingOptions,
    method_option,
    usual_inner_metric,
)
from spanwise.costs import Cost
from spanwise.data.intervals import Intervals
from spanwise.declaration import k_option, metric_option
from spanwise.metrics.metric import Metric
from spanwise.options import option, taking
from spanwise.quality import Quality
from spanwise.reply_fields import Document


@dataclass
class StabilityOptions(WrappingOptions):
    """The options of `stability`. It also offers those of the methods that it can run."""

    why_withheld = "gives no fixed number of clusters to look for again. Give k."

    k: int = k_option()
    metric: Metric | str | None = metric_option()
    _: KW_ONLY
    method: MethodName = method_option()
    resamples: int = option("How often to cluster again.", USUAL_RESAMPLES, least=1, most=1000)


class Stability(Partition):
    """The result of `stability`: the method's `Partition`, and how sure each cluster is.

    Attributes:
        stability: For each cluster, from 0 to 1: its mean Jaccard index with the most similar
            cluster of a resample. Over 0.85 it is very stable, and under 0.6 it breaks up.

    Examples:
        >>> lower = np.random.default_rng(0).normal(size=(60, 2)) + np.repeat([0, 20], 30)[:, None]
        >>> sw.stability(sw.Intervals(lower, lower + 1), 2).stability.tolist()
        [1.0, 1.0]
    """

    def __init__(self, partition: Partition, stability: Floats) -> None:
        super().__init__(partition._prepared, partition.labels, partition._cophenetic)
        self._partition, self.stability = partition, stability

    @property
    def warnings(self) -> list[str]:
        """Reasons to doubt the result, each a sentence."""
        return self._partition.warnings + instability_warnings(self.stability)

    def make_model(self, progress: Progress) -> Model:
        """Computes the method's `model`, and tells `progress` the share done."""
        return self._partition.make_model(progress)

    def score(self, progress: Progress, exact: bool = False) -> Quality:
        """Computes the method's `quality`, and tells `progress` the share done."""
        return self._partition.score(progress, exact)

    def explain(self, progress: Progress) -> Explanation:
        """Computes the method's `explanation`, and tells `progress` the share done."""
        return self._partition.explain(progress)

    def _prototypes(self, progress: Progress = no_progress) -> Prototypes:
        return self._partition._prototypes(progress)


class StabilityReply(PartitionReply):
    """The method's partition, and how sure each cluster is."""

    stability: Annotated[
        list[float], "How well each cluster comes back under resampling. Under 0.6 it breaks up."
    ]


class StabilityMethod(PartitionMethod[StabilityOptions, Stability]):
    """The declaration of `stability`."""

    name = "stability"
    path = "/cluster/stability"
    summary = "Cluster, and test each cluster by resampling"
    example: ClassVar[Mapping[str, Any]] = {"k": 2}
    options_type = StabilityOptions
    reply_type = StabilityReply

    @classmethod
    def usual_metric(cls, options: Mapping[str, Any]) -> Metric:
        return usual_inner_metric(options)

    def check(self) -> None:
        options = self.options
        options.refuse_init_for_resamples()
        self._call = options.inner_call(options.method, self.data, options.k, self.metric)

    def cost(self) -> Cost:
        once = self._call.cost()
        return once.then(resampling_cost(once, len(self.data), self.options.resamples))

    def reply_bytes(self) -> int:
        return super().reply_bytes() + self._call.model_bytes()

    def run(self, progress: Progress) -> Stability:
        call, k, times = self._call, self.options.k, self.options.resamples
        call.spare_memory, first = self.spare_memory, 2 / (2 + times)
        partition = call.partition_of(call.run(stage(progress, 0, first)))
        assert partition is not None
        found = stabilities(call, {k: partition.labels}, times, stage(progress, first, 1))
        progress(1.0)
        return Stability(partition, found[k])

    @classmethod
    def warm_up_steps(cls) -> list[Callable[[], object]]:
        return []  # its kernels are those of the methods

    @classmethod
    def findings(cls, reply: Document) -> list[str]:
        """The clusters, and how stable they are."""
        return [*super().findings(reply), stability_line(reply["stability"])]


# To a type checker it takes any keyword, since each method that is registered adds some.
@taking(cast(Callable[..., StabilityOptions], StabilityOptions))
def stability(data: Intervals, options: StabilityOptions) -> Stability:
    """Clusters the objects by any method, and then resamples of them, to test each cluster.

    Args:
        data: The objects.

    Returns:
        The partition, with each cluster's stability.

    Examples:
        >>> lower = np.random.default_rng(0).normal(size=(200, 8))
        >>> found = sw.stability(sw.Intervals(lower, lower + 1), 4, method="kmeans")
        >>> bool(found.stability.max() < 0.6)
        True
    """
    return StabilityMethod(data, options).result()
