"""Uploads, and the data sets that they make."""

from datetime import UTC, datetime
from typing import Annotated, Any, Self

from pydantic import ConfigDict, Field, WithJsonSchema

from spanwise_service.schemas.common import (
    DateOrder,
    Decimal,
    Double,
    Inverted,
    Layout,
    Missing,
    Period,
    Size,
    Strict,
)


class FileOptions(Strict):
    class_column: str | None = Field(
        None, description="Known groups, to score a clustering against."
    )
    sheet: str | None = Field(
        None, description="Excel: its name or number. Default: the first with a table."
    )
    header_row: int | None = Field(None, description="From 1, or 0 for none. Default: found.")
    missing: Missing | None = Field(None, description="What to do about gaps. Default error.")
    decimal: Decimal | None = Field(None, description="The decimal mark, if the file leaves doubt.")


class IntervalOptions(FileOptions):
    id_column: str | None = Field(None, description="Default: the one that looks like ids.")
    ignore_columns: list[str] | None = Field(None, description="Repeatable.")
    layout: Layout | None = Field(None, description="For bounds whose names give no hint.")
    inverted: Inverted | None = Field(None, description="For lower above upper. Default error.")


class AggregateOptions(FileOptions):
    group_by: list[str] | None = Field(None, description="Columns that make an object. Repeatable.")
    columns: list[str] | None = Field(None, description="Repeatable. Default: each numeric one.")
    trim: Double | None = Field(None, description="The share to cut from each end, under 0.5.")
    date_column: str | None = None
    objects_per: Period | None = Field(None, description="An object for each group and period.")
    features_per: Period | None = Field(None, description="A feature for each column and period.")
    date_order: DateOrder | None = Field(None, description="For dates such as 01/02/2024.")


def _leave_blank(schema: dict[str, Any]) -> None:
    """Or "Try it out" would send a made-up value for each. A blank field counts as not given."""
    for name, field in schema["properties"].items():
        if name not in schema["required"]:
            field |= field.pop("anyOf")[0]  # a form has no null
            field.pop("default", None)
            field["examples"] = [[] if field.get("type") == "array" else ""]


class WithFile(Strict):
    model_config = ConfigDict(json_schema_extra=_leave_blank)

    file: Annotated[bytes, WithJsonSchema({"type": "string", "format": "binary"})]


class IntervalUpload(IntervalOptions, WithFile):
    """Delimited text, Excel, Parquet, our JSON, RSDA's CSV or SODAS XML."""


class AggregateUpload(AggregateOptions, WithFile):
    """Raw records, as delimited text, Excel or Parquet."""


class Changes(Strict):
    """What `missing` and `inverted` did."""

    objects_dropped: int
    values_filled: int
    intervals_swapped: int


class Dataset(Strict):
    """A stored data set, and how its file was read."""

    id: str = Field(description="Send it as `dataset_id`, in place of `data`.")
    name: str = Field(description="The file's.")
    created_at: datetime
    n_objects: int
    features: list[str]
    feature_columns: list[list[str]] = Field(description="The columns that gave each feature.")
    id_column: str | None
    class_column: str | None
    ignored_columns: list[str]
    has_moments: bool = Field(description="Whether it has `mean` and `std`.")
    stored_bytes: Size | None = None
    changes: Changes
    warnings: list[str]

    @classmethod
    def of(cls, record: Any) -> Self:
        created_at = datetime.fromtimestamp(record.created_at, UTC)
        return cls(id=record.id, created_at=created_at, **record.summary)


class DatasetPage(Strict):
    datasets: list[Dataset] = Field(description="Newest first.")
    next_cursor: str | None = Field(description="The `cursor` of the next page, if there is one.")
