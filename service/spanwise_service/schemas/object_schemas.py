"""The objects that several methods take or give."""

from typing import Any

from pydantic import Field, SkipValidation, create_model

import spanwise as sw
from spanwise.file_options import FileOptions
from spanwise.options import options_of
from spanwise_service.schemas.common import (
    Many,
    Names,
    Number,
    Pair,
    Strict,
    TwoWay,
    Whole,
    enum_of,
    fields_of,
)

(_missing,) = (each.kind for each in FileOptions.offered() if each.name == "missing")
Missing: Any = enum_of(_missing)


class Data(TwoWay):
    """n objects by p features, each cell an interval. Only `intervals` is required."""

    # The core checks the numbers and names: many times faster, and it can name the cell.
    intervals: SkipValidation[list[list[Pair | None]]] = Field(
        description="n x p x [lower, upper]. A cell may be null, as `missing` allows."
    )
    ids: Names | None = Field(None, description="A name for each object. Default: its index.")
    features: Names | None = Field(None, description="A name for each feature.")
    classes: Names | None = Field(None, description="Known groups, to score a clustering against.")
    mean: SkipValidation[list[list[Number | None]] | None] = Field(
        None, description="n x p: the mean of the points behind each cell, for `mu_sigma`."
    )
    std: SkipValidation[list[list[Number | None]] | None] = Field(
        None, description="n x p: their sample standard deviation. Goes with `mean`."
    )
    histograms: SkipValidation[list[list[Number]] | None] = Field(
        None, description="For each feature, where points fall within their intervals: bin weights."
    )
    keys: dict[str, Names] | None = Field(
        None, description="Each object's station, year or the like, which downloads repeat."
    )
    missing: Missing | None = Field(
        None,
        description="For null cells: `neighbors` fills them from the nearest objects. Default "
        "`error`; for assigning, `keep`, which measures the features that are there.",
    )

    def to_core(self, takes_gaps: bool) -> sw.Intervals:
        """`takes_gaps` says that the operation can measure objects that lack cells.

        Gaps that are to be filled from neighbors are kept for now, as that is real work.
        """
        missing = self.missing or ("keep" if takes_gaps else "error")
        fields: dict[str, Any] = dict(vars(self), missing=missing.replace("neighbors", "keep"))
        return sw.Intervals.from_pairs(**fields, copy=False)


def _schema_of(name: str, declaring: type, schemas: dict[type, Any]) -> Any:
    fields, summary = (
        fields_of(options_of(declaring), schemas),
        str(declaring.__doc__).split("\n")[0],
    )
    return create_model(name, __base__=TwoWay, __module__=__name__, __doc__=summary, **fields)


FeaturePdf: Any = _schema_of("FeaturePdf", sw.Shape, {})
MetricSpec: Any = _schema_of("MetricSpec", sw.Metric, {sw.Shape: FeaturePdf})


class Components(TwoWay):
    """A mixture's Gaussians, over the columns μ and σ of the first feature, and so on."""

    reads_moments: bool = Field(description="Whether it was fitted on given means and deviations.")
    log_spread: bool = Field(description="Whether log σ takes the place of σ.")
    origin: Many[Pair] = Field(description="p x 2, subtracted from the columns.")
    unit: Many[Pair] = Field(description="p x 2, which then divides them. 0 leaves one out.")
    shares: Many[Number] = Field(description="Each component's probability.")
    means: Many[Many[Number]] = Field(description="k x 2p, in those units.")
    covariances: Many[Many[Many[Number]]] = Field(
        description="k x 2p x b, or 1 x 2p x b if tied: each column's with the b of its block."
    )


class Discriminant(TwoWay):
    """The rule by which `/cluster/auto` labels objects. Each feature has eight columns."""

    reads_moments: bool = Field(description="Whether it was fitted on given means and deviations.")
    origin: Many[Number] = Field(description="What is subtracted from each feature.")
    unit: Many[Number] = Field(description="What then divides it. 0 leaves it out.")
    limits: Many[Many[Pair]] = Field(description="p x 3: the range of position, width and skew.")
    knots: Many[Many[Number]] = Field(description="p x 5: where each cell's share is taken.")
    means: Many[Many[Number]] = Field(description="k x 8p.")
    noise: Many[Number] = Field(description="8p: the variance that each column has alone.")
    factors: Many[Many[Number]] = Field(description="r x 8p: those that the columns share.")


class Model(TwoWay):
    """Send it back as it came. Prototype i stands for label i."""

    format: Whole = Field(description="The version of this object's layout.")
    metric: MetricSpec
    prototypes: Many[Many[Pair]] = Field(description="k x p intervals, in the data's units.")
    scaling: Many[Number] | None = Field(None, description="What each feature is divided by.")
    features: Many[str] | None = None
    features_are_labels: bool | None = Field(
        None, description="Whether they are a frame's column labels, which data need not share."
    )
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
        None,
        description="m x p: members that pass on their labels too, where clusters are not round.",
    )
    exemplar_labels: Many[Whole] | None = None
    exemplar_mean: Many[Many[Number]] | None = None
    exemplar_std: Many[Many[Number]] | None = None
    agreement: Number | None = Field(
        None, description="With those: the share of its own objects that this gives their label."
    )
    reach: Many[Number] | None = Field(
        None, description="For each cluster, the distance within which 99% of it lies."
    )
    mixture: Components | None = None
    discriminant: Discriminant | None = None
    cholesky: Many[Many[Many[Number]]] | None = Field(
        None, description="k x p x p: the upper triangular R of each quadratic distance's RᵀR."
    )
    kernel_width: Number | None = Field(None, description="The s of a Gaussian kernel.")
    plane: Many[Many[Number]] | None = Field(None, description="2 x p, for `hull_hausdorff`.")
    thresholds: Pair | None = Field(None, description="The lower and upper one of `leaders`.")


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
    davies_bouldin: Number | None
    calinski_harabasz: Number | None
    dunn: Number | None
    cophenetic: Number | None = Field(description="For the cut of a tree.")
