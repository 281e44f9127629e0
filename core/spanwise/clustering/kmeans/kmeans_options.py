"""The options of k-means, and the checks that other methods share with it."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Annotated, Self

import numpy as np

from spanwise._engine.threads import Progress
from spanwise.clustering.clustering_method import PartitionOptions
from spanwise.clustering.kmeans.adaptive import ADAPTIVE, QUADRATIC, is_per_cluster
from spanwise.clustering.kmeans.fuzzy import (
    MOST_FUZZINESS,
    Softness,
    check_euclidean,
    check_fuzziness,
    metrics_whose_centre,
)
from spanwise.clustering.kmeans.gaussian_kernel import WIDEST_KERNEL, usual_width
from spanwise.clustering.kmeans.runs import too_few_distinct
from spanwise.clustering.model import Model
from spanwise.clustering.prototypes.centres import MEDOID, POOLED
from spanwise.data.intervals import Intervals
from spanwise.declaration import seed_option
from spanwise.errors import (
    Fault,
    InputError,
    check_k,
    invalid_parameter,
)
from spanwise.metrics.metric import Metric
from spanwise.metrics.prepared import PreparedData
from spanwise.options import Choices, option

Prototype = Annotated[str, Choices("Prototype", ("optimal", "pooled", "medoid"))]
Adaptive = Annotated[str, Choices("Adaptive", ADAPTIVE)]
Kernel = Annotated[str, Choices("Kernel", ("gaussian",))]

MOST_REPEATS = 1_000_000
DEFAULT_TOL = 1e-4
_USUAL_FUZZINESS = 2.0
_SAMPLE_PER_FEATURE = 10  # in each cluster, for its matrix
_SAMPLE, _SAMPLE_PER_CLUSTER, _WORTH_SAMPLING = 4096, 200, 2
# Restarts that run in step are limited to about this many bytes, and to this many.
_BATCH_BYTES = 2**28
_BATCH_RUNS = 32


@dataclass
class KMeansOptions(PartitionOptions):
    """The options of `kmeans`."""

    k: int | None = option(
        "The number of clusters. Only with `init_model` may it be left out.", least=1
    )
    metric: Metric | str | None = option(
        "How objects are compared. Default: `mu_sigma` with `scale: range`. With `fuzziness` it is "
        "`mu_sigma_l2`, with a `kernel` also `scale: robust`, and for quadratic distances `l2`."
    )
    _: KW_ONLY
    prototype: Prototype = option(
        "`optimal` minimises the criterion, `pooled` is Guo et al.'s, and a `medoid` is a member.",
        "optimal",
    )
    adaptive: Adaptive | None = option(
        "Learn a weight for each feature or, if quadratic, a matrix that also follows how features "
        "vary together: one for all clusters, or one for each."
    )
    fuzziness: float | None = option(
        "Above 1, for fuzzy c-means with `l2`, `wasserstein` or `mu_sigma_l2`. 2 is usual.",
        above=1,
        most=MOST_FUZZINESS,
    )
    n_init: int = option("Restarts from k-means++.", 10, least=1, most=MOST_REPEATS)
    max_iter: int = option("The most iterations of each restart.", 300, least=1, most=MOST_REPEATS)
    seed: int = seed_option()
    init: Sequence[int] | None = option(
        "k object indices to start from, for a single run.", least=0
    )
    tol: float | None = option(
        "Stop once an iteration lowers J by less than this share. Large data are then restarted on "
        f"a sample. Default {DEFAULT_TOL} for those, and otherwise 0: until no object moves.",
        least=0,
        most=1,
    )

    trim: float = option(
        "The share of the objects, those farthest from the prototypes, that does not move them.",
        0.0,
        least=0,
        most=0.5,
    )
    init_model: Model | None = option(
        "An earlier model, for one run from its prototypes, under its metric and scaling. The "
        "clusters keep their numbers."
    )
    kernel: Kernel | None = option(
        "For kernel fuzzy c-means, in which far objects hardly move the prototypes. `fuzziness` is "
        "then 2 by default."
    )
    kernel_width: float | None = option(
        "The kernel's s, as a distance. By default 2s² is the mean of the 0.1 and 0.9 quantiles of "
        "the squared distances between objects.",
        above=0,
        most=WIDEST_KERNEL,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.init_model is not None:
            self._follow(self.init_model)
        elif self.k is None:
            raise InputError("invalid_request", [Fault("k", "is missing. Add it.")])
        if self.kernel is not None:
            self.fuzziness = self.fuzziness or _USUAL_FUZZINESS
        elif self.kernel_width is not None:
            raise invalid_parameter("kernel_width", "needs a kernel. Set that to gaussian.")

    def _follow(self, model: Model) -> None:
        """Takes k, softness and adaptation from the `model`, and refuses what goes against it."""
        if not isinstance(model, Model):
            raise TypeError("init_model must be a result's model, or Model.from_dict(model).")
        if self.init is not None:
            raise invalid_parameter("init", "cannot be given with init_model. Give one of them.")
        if self.k not in (None, k := len(model.prototypes)):
            raise invalid_parameter("k", f"must be that of init_model, {k}. Leave it out.")
        self.k = k
        if self.prototype == "optimal":
            self.fuzziness = self.fuzziness or model.fuzziness
            if model.kernel_width is not None and self.adaptive is None:
                self.kernel, self.kernel_width = "gaussian", self.kernel_width or model.kernel_width
        if self.adaptive is None and self.kernel is None and (factors := model.factors) is not None:
            kinds = ADAPTIVE if model.cholesky is None else QUADRATIC
            self.adaptive = kinds[0] if (factors == factors[0]).all() else kinds[1]

    def with_kernel_width(self, prepared: PreparedData, progress: Progress) -> Self:
        """These options, with the width that any kernel has on those data by default."""
        if self.kernel is None or self.kernel_width is not None:
            return self
        return replace(self, kernel_width=usual_width(prepared, progress))

    @property
    def softness(self) -> Softness | None:
        """What makes it fuzzy, if it is."""
        return None if self.fuzziness is None else Softness(self.fuzziness, self.kernel_width)

    @property
    def is_quadratic(self) -> bool:
        """Whether its distances adapt by a matrix."""
        return self.adaptive in QUADRATIC

    def fewest_members(self, features: int) -> int:
        """How many members a cluster needs for all its weights to adapt."""
        if not is_per_cluster(self.adaptive):
            return 0
        return 1 + math.ceil(features / 2) if self.is_quadratic else 2

    @property
    def clusters(self) -> int:
        """`k`, which is never None once the options have been checked."""
        return self.k or 0

    @property
    def runs(self) -> int:
        """The number of runs."""
        return self.n_init if self.init is None and self.init_model is None else 1

    def kept(self, count: int) -> int:
        """How many of `count` objects move the prototypes. The share `trim` is rounded up."""
        return max(self.clusters, count - math.ceil(round(self.trim * count, 9)))

    def rule(self, metric: Metric) -> int:
        """How prototypes are placed: a `PrototypeRule`, `POOLED` or `MEDOID`."""
        if self.prototype == "medoid" or metric.centre is None:
            return MEDOID
        return POOLED if self.prototype == "pooled" else int(metric.centre)

    def sample_size(self, count: int, features: int, metric: Metric) -> int:
        """On how many of `count` objects the restarts run, before the best goes on to all."""
        each = max(_SAMPLE_PER_CLUSTER, _SAMPLE_PER_FEATURE * features * self.is_quadratic)
        size = max(_SAMPLE, each * self.clusters)
        is_plain = self.adaptive is None and self.fuzziness is None and self.rule(metric) < POOLED
        may_sample = is_plain or self.is_quadratic or self.kernel is not None
        if may_sample and self.init is None and self.tol != 0 and count > _WORTH_SAMPLING * size:
            return size
        return count

    def run_bytes(self, data: Intervals) -> int:
        """The memory that one restart on `data` takes."""
        per_cell = (500 if self.fuzziness else 100) + 100 * data.n_features * self.is_quadratic
        return 40 * len(data) + per_cell * self.clusters * data.n_features

    def batch_size(self, data: Intervals) -> int:
        """How many restarts run in step."""
        return max(1, min(self.runs, _BATCH_RUNS, _BATCH_BYTES // self.run_bytes(data)))


def check_kmeans(data: Intervals, metric: Metric, options: KMeansOptions) -> None:
    """Refuses `options` that do not fit the `data` and the `metric`, at little cost."""
    if options.prototype == "pooled" and metric.centre is None:
        raise invalid_parameter(
            "prototype",
            f"pooled has no meaning for {metric.name}. Use optimal or medoid, or one of these "
            f"metrics: {metrics_whose_centre(lambda centre: centre is not None)}.",
        )
    if options.kernel is not None:
        check_euclidean("kernel", metric)
        if options.adaptive:
            raise invalid_parameter("adaptive", "cannot go with a kernel. Leave one of them out.")
    if options.fuzziness is not None:
        check_fuzziness(options.fuzziness, metric)
        if options.prototype != "optimal":
            raise invalid_parameter(
                "prototype", "fuzziness has weighted means as prototypes. Use optimal."
            )
    if options.is_quadratic:
        check_euclidean("adaptive", metric)
        if options.prototype != "optimal":
            raise invalid_parameter(
                "prototype", "quadratic distances have means as prototypes. Use optimal."
            )
    elif options.adaptive and metric.definition.on_shadows:
        raise invalid_parameter(
            "adaptive", f"weighs features, and {metric.name} is no sum over them. Leave it out."
        )
    check_distinct(data, metric, options.clusters)
    if options.init is not None:
        check_init(options.init, options.clusters, len(data))


def check_distinct(data: Intervals, metric: Metric, k: int) -> None:
    """Refuses a `k` above the number of objects that `metric` can tell apart."""
    check_k(k, len(data))
    if (distinct := count_distinct(data, metric, k)) < k:
        raise too_few_distinct(distinct)


def count_distinct(data: Intervals, metric: Metric, enough: int) -> int:
    """Objects that differ in what the metric reads, counted until there are `enough`."""
    pairs = metric.pairs(data)
    weighed = slice(None) if metric.weights is None else np.flatnonzero(metric.weights)
    seen: set[bytes] = set()
    start, step = 0, 2 * enough
    while start < len(data) and len(seen) < enough:
        rows = pairs[start : start + step, weighed] + 0.0  # makes -0.0 and 0.0 the same bytes
        if metric.alpha == 1:
            rows = np.diff(rows)
        seen.update(map(np.ndarray.tobytes, rows))
        start, step = start + step, max(step, 256)
    return len(seen)


def check_init(init: Sequence[int], k: int, count: int) -> None:
    """Refuses an `init` that is not `k` different ones of `count` objects."""
    if len(init) != k:
        raise invalid_parameter("init", f"must be a list of k = {k} object indices.")
    seen: set[int] = set()
    for place, index in enumerate(init):
        if index >= count:
            raise invalid_parameter(f"init[{place}]", f"is out of range. Use 0 to {count - 1}.")
        if index in seen:
            raise invalid_parameter(f"init[{place}]", f"repeats {index}. Name each object once.")
        seen.add(index)
