"""What callers send. A request is its options and its data, which part ways once read."""

from enum import StrEnum
from typing import Annotated

from pydantic import Field

from spanwise_service.schemas.common import (
    Data,
    Linkage,
    MetricSpec,
    Number,
    Prototype,
    Strict,
    Whole,
)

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
    metric: MetricSpec | None = Field(None, description="Default: `mu_sigma` with `scale: range`.")


class WithData(Strict):
    data: Data | None = Field(None, description="Give this or `dataset_id`.")
    dataset_id: str | None = Field(None, description="A stored data set.")


class DistanceOptions(Options):
    form: Form | None = Field(
        None, description="`square` (default), or `condensed`: the upper triangle, as in SciPy."
    )


class DistanceRequest(DistanceOptions, WithData):
    other: Data | None = Field(
        None, description="A second data set, for the distances from `data` to its objects."
    )
    other_dataset_id: str | None = Field(None, description="Or a stored one.")


class TreeOptions(Options):
    linkage: Linkage | None = Field(None, description="Default complete.")
    k: Whole | None = Field(None, description="Cut the tree into exactly this many clusters.")
    height: Number | None = Field(None, description="Or apply the merges up to this height.")


class TreeRequest(TreeOptions, WithData):
    pass


class KMeansOptions(Options):
    k: Whole = Field(description="The number of clusters.")
    prototype: Prototype | None = Field(
        None, description="`optimal` (default) minimises the criterion. `pooled` is Guo et al.'s."
    )
    n_init: Whole | None = Field(None, description="Restarts from k-means++. Default 10.")
    max_iter: Whole | None = Field(None, description="For each restart. Default 300.")
    seed: Whole | None = Field(None, description="Default 0.")
    init: Annotated[list[Whole], Field(fail_fast=True)] | None = Field(
        None, description="k object indices to start from, for a single run."
    )


class KMeansRequest(KMeansOptions, WithData):
    pass
