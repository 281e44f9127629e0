"""What a clustering returns, and `/cluster/assign` takes back."""

from pydantic import Field

from spanwise_service.schemas.common import Many, MetricSpec, Number, Pair, TwoWay, Whole


class Model(TwoWay):
    """Send it back as it came. Prototype i stands for label i."""

    format: Whole = Field(description="The version of this object's layout.")
    metric: MetricSpec
    prototypes: Many[Many[Pair]] = Field(description="k x p intervals, in the data's units.")
    scaling: Many[Number] | None = Field(None, description="What each feature is divided by.")
    features: Many[str] | None = None
    mean: Many[Many[Number]] | None = Field(None, description="k x p, if the metric read them.")
    std: Many[Many[Number]] | None = None
    histograms: Many[Many[Number]] | None = Field(None, description="For the shape `estimated`.")
    ranges: Many[Number] | None = Field(None, description="Each feature's, for `gowda_diday`.")
    feature_weights: Many[Many[Number]] | None = Field(None, description="k x p, if adaptive.")
    fuzziness: Number | None = None
    priority: Many[Whole] | None = Field(None, description="The order in which labels win ties.")
    origin: Many[Number] | None = Field(None, description="What is subtracted from each feature.")
    remainders: Many[Many[Pair]] | None = Field(
        None, description="What rounding took from the prototypes, so that ties fall as before."
    )
    exemplars: Many[Many[Pair]] | None = Field(
        None, description="m x p: members of a tree's clusters, which pass on their labels too."
    )
    exemplar_labels: Many[Whole] | None = None
    exemplar_mean: Many[Many[Number]] | None = None
    exemplar_std: Many[Many[Number]] | None = None
    agreement: Number | None = Field(
        None, description="For a tree: the share of its own objects that this gives their label."
    )
