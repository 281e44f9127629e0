"""What callers get. Operations write these as plain mappings; tests compare the two."""

from pydantic import Field

from spanwise_service.schemas.common import Linkage, MetricSpec, Number, Pair, StopReason, Strict


class Reply(Strict):
    metric: MetricSpec = Field(description="The metric used, with its defaults filled in.")
    ids: list[str]
    features: list[str] | None = None
    warnings: list[str]


class DistanceReply(Reply):
    matrix: list[list[Number]] | None = Field(None, description="A row for each of `ids`.")
    condensed: list[Number] | None = Field(None, description="Pairs (0,1), (0,2) ... (1,2) ...")
    other_ids: list[str] | None = Field(None, description="The columns, if `other` was given.")


class Cluster(Strict):
    size: int
    prototype: list[Pair] = Field(description="An interval for each feature, in the data's units.")
    hull: list[Pair] = Field(description="The least intervals that hold every member.")
    mean: list[Number] | None = Field(None, description="The prototype's, if the metric read it.")
    std: list[Number] | None = Field(None, description="The prototype spans mean ± √3 std.")


class Quality(Strict):
    """An undefined index is null. The last three need `classes`."""

    silhouette: Number | None
    sample_size: int = Field(description="The objects whose silhouette was taken.")
    entropy: Number | None
    adjusted_rand: Number | None
    accuracy: Number | None


class TreeReply(Reply):
    linkage: Linkage
    merges: list[list[Number]] = Field(description="SciPy's linkage matrix: a, b, height, size.")
    leaf_order: list[int]
    labels: list[int] | None = Field(description="Null, as are the rest, without k or height.")
    clusters: list[Cluster] | None
    quality: Quality | None


class KMeansReply(Reply):
    labels: list[int] = Field(description="From 0, in order of first appearance.")
    clusters: list[Cluster]
    quality: Quality
    criterion: Number = Field(description="J: the sum of each object's D^order to its prototype.")
    iterations: int
    stop_reason: StopReason


class Status(Strict):
    status: str
