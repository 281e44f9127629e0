"""What callers send. A request is its options and its data, which part ways once read."""

from enum import StrEnum

from pydantic import Field

from spanwise_service.schemas.common import (
    Adaptive,
    Data,
    Index,
    Linkage,
    Many,
    Method,
    MetricSpec,
    Number,
    PlotKind,
    Prototype,
    Strategy,
    Strict,
    Whole,
)
from spanwise_service.schemas.model_schema import Model

SOME_OILS = {
    "intervals": [
        [[-27, -18], [170, 204]],
        [[-5, -4], [192, 208]],
        [[30, 38], [40, 48]],
        [[22, 32], [53, 77]],
    ],
    "ids": ["Linseed", "Perilla", "Beef", "Hog"],
    "features": ["freezing_point", "iodine_value"],
}


class Form(StrEnum):
    SQUARE = "square"
    CONDENSED = "condensed"


class Options(Strict):
    """What a request holds besides its data."""


class Measured(Options):
    metric: MetricSpec | None = Field(None, description="Default: `mu_sigma` with `scale: range`.")


class Pictured(Measured):
    plot: PlotKind | None = Field(None, description="Also draw the result, as `svg` in the reply.")


class WithData(Strict):
    data: Data | None = Field(None, description="Give this or `dataset_id`.")
    dataset_id: str | None = Field(None, description="A stored data set.")


class DistanceOptions(Measured):
    form: Form | None = Field(
        None, description="`square` (default), or `condensed`: the upper triangle, as in SciPy."
    )
    nearest: Whole | None = Field(
        None, description="In place of a matrix, this many closest neighbours of each object."
    )


class DistanceRequest(DistanceOptions, WithData):
    other: Data | None = Field(
        None, description="A second data set, for the distances from `data` to its objects."
    )
    other_dataset_id: str | None = Field(None, description="Or a stored one.")


class TreeOptions(Pictured):
    linkage: Linkage | None = Field(None, description="Default complete.")
    k: Whole | None = Field(None, description="Cut the tree into exactly this many clusters.")
    height: Number | None = Field(None, description="Or apply the merges up to this height.")
    strategy: Strategy | None = Field(
        None, description="`exact` (default), or `two_stage`: approximate, for very large data."
    )


class TreeRequest(TreeOptions, WithData):
    pass


class KMeansOptions(Pictured):
    k: Whole = Field(description="The number of clusters.")
    prototype: Prototype | None = Field(
        None,
        description="`optimal` (default) minimises the criterion, `pooled` is Guo et al.'s, and a "
        "`medoid` is a member.",
    )
    adaptive: Adaptive | None = Field(None, description="Learn a weight for each feature.")
    fuzziness: Number | None = Field(
        None, description="Above 1, for fuzzy c-means with `l2` or `wasserstein`. 2 is usual."
    )
    n_init: Whole | None = Field(None, description="Restarts from k-means++. Default 10.")
    max_iter: Whole | None = Field(None, description="For each restart. Default 300.")
    seed: Whole | None = Field(None, description="Default 0.")
    init: Many[Whole] | None = Field(
        None, description="k object indices to start from, for a single run."
    )


class KMeansRequest(KMeansOptions, WithData):
    pass


class AssignOptions(Options):
    model: Model


class AssignRequest(AssignOptions, WithData):
    pass


class TuneOptions(Measured):
    method: Method | None = Field(None, description="Default hierarchical.")
    linkage: Linkage | None = Field(None, description="Default complete.")
    ks: Many[Whole] | None = Field(None, description="Default 2 to 10, as far as the data allow.")
    alphas: Many[Number] | None = Field(None, description="`p_distance`: default 0 to 1 by 0.1.")
    by: Index | None = Field(None, description="The default rule never looks at `classes`.")
    n_init: Whole | None = Field(None, description="For k-means. Default 10.")
    seed: Whole | None = Field(None, description="For k-means. Default 0.")


class TuneRequest(TuneOptions, WithData):
    pass
