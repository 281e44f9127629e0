"""The parts that requests and replies share."""

from enum import StrEnum
from itertools import islice
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SkipValidation,
    WithJsonSchema,
    model_validator,
)
from pydantic.alias_generators import to_camel

from spanwise import Intervals, Metric, choices
from spanwise.clustering.hierarchical import LINKAGES, STRATEGIES
from spanwise.clustering.kmeans.adaptive import ADAPTIVE
from spanwise.clustering.kmeans.restarts import PROTOTYPES
from spanwise.clustering.kmeans.runs import STOP_REASONS
from spanwise.clustering.tuning import METHODS
from spanwise.clustering.tuning.choosing import INDICES
from spanwise.errors import MAX_FAULTS
from spanwise.metrics.definitions import METRICS
from spanwise.metrics.scaling import SCALES
from spanwise.metrics.shapes.shape import SHAPES

if TYPE_CHECKING:
    MetricName = str
    Pdf = str
    Scale = str
    Linkage = str
    Prototype = str
    StopReason = str
    Strategy = str
    Adaptive = str
    Method = str
    Index = str
    Missing = str
    PlotKind = str
else:
    MetricName = StrEnum("MetricName", list(METRICS))
    Pdf = StrEnum("Pdf", list(SHAPES))
    Scale = StrEnum("Scale", SCALES)
    Linkage = StrEnum("Linkage", list(LINKAGES))
    Prototype = StrEnum("Prototype", PROTOTYPES)
    StopReason = StrEnum("StopReason", STOP_REASONS)
    Strategy = StrEnum("Strategy", STRATEGIES)
    Adaptive = StrEnum("Adaptive", ADAPTIVE)
    Method = StrEnum("Method", METHODS)
    Index = StrEnum("Index", INDICES)
    Missing = StrEnum("Missing", list(choices.MISSING))
    PlotKind = StrEnum("PlotKind", list(choices.PLOT_KINDS))

ENUMS: dict[tuple[str, ...], Any] = {
    choices.MISSING: Missing,
    **{
        values: StrEnum(name, values)
        for name, values in (
            ("Layout", choices.LAYOUTS),
            ("Inverted", choices.INVERTED),
            ("Decimal", choices.DECIMALS),
            ("DateOrder", choices.DATE_ORDERS),
            ("Period", choices.PERIODS),
            ("Bounds", choices.BOUNDS),
            ("KeyCase", choices.KEY_CASES),
        )
    },
}
"""The named types of the options for files, by their values."""


def _whole(value: Any) -> Any:
    """JSON has one kind of number, and some clients write 3 as 3.0."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


# Without `double`, some generators make 32-bit floats.
Double = Annotated[float, Field(allow_inf_nan=False, json_schema_extra={"format": "double"})]
Number = Annotated[Double, Field(strict=True)]
Whole = Annotated[int, Field(strict=True), BeforeValidator(_whole)]
Size = Annotated[int, Field(json_schema_extra={"format": "int64"})]
Pair = Annotated[list[Number], Field(min_length=2, max_length=2)]
_Item = TypeVar("_Item")
# Without `fail_fast`, a long list of faults would take a hundred times the body's memory.
Many = Annotated[list[_Item], Field(fail_fast=True)]
Names = Annotated[list[Any], WithJsonSchema({"type": "array", "items": {"type": "string"}})]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", use_enum_values=True)

    @model_validator(mode="before")
    @classmethod
    def _drop_most_unknown(cls, fields: Any) -> Any:
        """Pydantic makes an error of each, which takes a hundred times the body's memory."""
        if not isinstance(fields, dict) or len(fields) <= len(cls.model_fields) + MAX_FAULTS:
            return fields
        unknown = islice((name for name in fields if name not in cls.model_fields), MAX_FAULTS)
        return {name: fields[name] for name in (*cls.model_fields, *unknown) if name in fields}

    def given(self) -> dict[str, Any]:
        """Its fields that are not null."""
        return {name: value for name, value in self if value is not None}


class TwoWay(Strict):
    """An object that both requests and replies hold."""

    @model_validator(mode="before")
    @classmethod
    def _drop_copies(cls, fields: Any) -> Any:
        """typescript-fetch sends each field again in camel case, and a null only in that."""
        if not isinstance(fields, dict):
            return fields
        spellings = ((name, to_camel(name)) for name in cls.model_fields if "_" in name)
        copies = {camel for name, camel in spellings if name in fields or fields.get(camel) is None}
        if copies.isdisjoint(fields):
            return fields
        return {name: value for name, value in fields.items() if name not in copies}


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

    def to_core(self, takes_gaps: bool) -> Intervals:
        """`takes_gaps` says that the operation can measure objects that lack cells.

        Gaps that are to be filled from neighbors are kept for now, as that is real work.
        """
        missing = self.missing or ("keep" if takes_gaps else "error")
        fields: dict[str, Any] = dict(vars(self), missing=missing.replace("neighbors", "keep"))
        return Intervals.from_pairs(**fields, copy=False)


class FeaturePdf(TwoWay):
    name: Pdf
    params: Many[Number] | None = Field(
        None, description="`beta`: [a, b], by default [2, 5]. `histogram`: weights of equal bins."
    )


class MetricSpec(TwoWay):
    """D = (Σ weight · d^order)^(1/order) over the features, where `name` chooses the term d."""

    name: MetricName
    alpha: Number | None = Field(
        None, description="`p_distance`: the weight of span against position, 0 to 1. Default 0.2."
    )
    pdf: Pdf | None = Field(None, description="`p_distance`: the density shape. Default uniform.")
    feature_pdfs: Many[FeaturePdf] | None = Field(
        None, description="`p_distance`: a shape for each feature, in place of `pdf`."
    )
    order: Whole | None = Field(
        None, description="`mu_sigma`, `hausdorff`, `ichino_yaguchi`: 2 (default) or 1."
    )
    gamma: Number | None = Field(None, description="`ichino_yaguchi`: 0 to 0.5. Default 0.5.")
    scale: Scale | None = Field(None, description="What divides each feature. Default none.")
    weights: Many[Number] | None = Field(
        None, description="One for each feature, 0 or more. Default 1."
    )

    def to_core(self) -> Metric:
        return Metric(**self.model_dump())
