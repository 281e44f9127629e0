"""What callers get. Operations write these as plain mappings; tests compare the two.

A job's result is served as it was stored, so a field that an earlier release lacked is optional.
"""

from pydantic import Field

from spanwise_service.schemas.common import (
    Index,
    Linkage,
    MetricSpec,
    Number,
    Pair,
    StopReason,
    Strategy,
    Strict,
)
from spanwise_service.schemas.model_schema import Model


class Reply(Strict):
    metric: MetricSpec = Field(description="The metric used, with its defaults filled in.")
    ids: list[str]
    features: list[str] | None = None
    warnings: list[str]


class Neighbors(Strict):
    """A row for each of `ids`, nearest first."""

    indices: list[list[int]] = Field(description="Places in `other_ids`, or else in `ids`.")
    distances: list[list[Number]]


class DistanceReply(Reply):
    matrix: list[list[Number]] | None = Field(None, description="A row for each of `ids`.")
    condensed: list[Number] | None = Field(None, description="Pairs (0,1), (0,2) ... (1,2) ...")
    neighbors: Neighbors | None = None
    other_ids: list[str] | None = Field(None, description="The columns, if `other` was given.")


class Cluster(Strict):
    size: int
    prototype: list[Pair] = Field(description="An interval for each feature, in the data's units.")
    hull: list[Pair] = Field(description="The least intervals that hold every member.")
    mean: list[Number] | None = Field(None, description="The prototype's, if the metric read it.")
    std: list[Number] | None = Field(None, description="Likewise. Its bounds are the mean bounds.")


class Quality(Strict):
    """An undefined index is null. `entropy`, `adjusted_rand` and `accuracy` need `classes`."""

    silhouette: Number | None
    sample_size: int = Field(description="The objects whose silhouette was taken.")
    entropy: Number | None
    adjusted_rand: Number | None
    accuracy: Number | None
    davies_bouldin: Number | None = None
    calinski_harabasz: Number | None = None
    dunn: Number | None = None
    cophenetic: Number | None = Field(None, description="For the cut of a tree.")


class TreeReply(Reply):
    linkage: Linkage
    merges: list[list[Number]] = Field(description="SciPy's linkage matrix: a, b, height, size.")
    leaf_order: list[int]
    labels: list[int] | None = Field(description="Null, as are the rest, without k or height.")
    clusters: list[Cluster] | None
    quality: Quality | None
    model: Model | None = None
    strategy: Strategy | None = None
    approximate: bool | None = Field(None, description="Whether it joins groups of objects.")
    max_k: int | None = Field(None, description="The most clusters that it can be cut into.")
    svg: str | None = Field(None, description="The picture, if `plot` asked for one.")


class KMeansReply(Reply):
    labels: list[int] = Field(description="From 0, in order of first appearance.")
    clusters: list[Cluster]
    quality: Quality
    criterion: Number = Field(description="J: the sum of each object's D^order to its prototype.")
    iterations: int
    stop_reason: StopReason
    model: Model | None = None
    medoids: list[int] | None = Field(None, description="The objects that are the prototypes.")
    feature_weights: list[list[Number]] | None = Field(None, description="k x p, if adaptive.")
    memberships: list[list[Number]] | None = Field(None, description="n x k, with `fuzziness`.")
    svg: str | None = Field(None, description="The picture, if `plot` asked for one.")


class AssignReply(Reply):
    labels: list[int] = Field(description="Each object's nearest prototype.")
    distances: list[Number] = Field(description="And its distance to that.")
    memberships: list[list[Number]] | None = Field(None, description="n x k, for a fuzzy model.")


class Trial(Strict):
    alpha: Number | None
    k: int
    quality: Quality = Field(description="Under the reply's `metric`, whatever the row's α.")
    span_silhouette: Number | None = Field(description="At α = 1: under the span term alone.")


class Best(Strict):
    alpha: Number | None
    k: int
    labels: list[int]
    model: Model


class TuneReply(Reply):
    by: Index | None = Field(description="Null for the default rule.")
    table: list[Trial]
    best: Best


class Status(Strict):
    status: str
