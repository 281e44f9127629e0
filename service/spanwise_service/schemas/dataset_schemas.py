"""Uploads, and the data sets that they make."""

from datetime import UTC, datetime
from typing import Annotated, Any, Self

from pydantic import ConfigDict, Field, WithJsonSchema, create_model

from spanwise import file_options
from spanwise.options import Choices, Option
from spanwise_service.schemas.common import Double, Size, Strict, enum_of


def _type_in_a_form(option: Option) -> Any:
    """A form holds only text, so its numbers are not strict, as those of JSON are."""
    if option.is_list:
        return list[str]
    if isinstance(option.kind, Choices):
        return enum_of(option.kind)
    return Double if option.kind is float else option.kind


def _form(kind: type[file_options.FileOptions]) -> Any:
    fields: dict[str, Any] = {
        option.name: (_type_in_a_form(option) | None, Field(None, description=option.help))
        for option in kind.offered()
    }
    return create_model(kind.__name__, __base__=Strict, __module__=__name__, **fields)


IntervalOptions = _form(file_options.IntervalOptions)
RecordOptions = _form(file_options.RecordOptions)


def _leave_blank(schema: dict[str, Any]) -> None:
    """Or "Try it out" would send a made-up value for each. A blank field counts as not given."""
    for name, field in schema["properties"].items():
        if name not in schema["required"]:
            field |= field.pop("anyOf")[0]  # a form has no null
            field.pop("default", None)
            field["examples"] = [[] if field.get("type") == "array" else ""]


class WithFile(Strict):
    model_config = ConfigDict(json_schema_extra=_leave_blank)

    file: list[Annotated[bytes, WithJsonSchema({"type": "string", "format": "binary"})]] = Field(
        description="One or more, each plain, compressed or an archive. They are stacked by column."
    )


class IntervalUpload(IntervalOptions, WithFile):  # type: ignore[misc, valid-type]
    """Delimited text, Excel, Parquet, NetCDF, our JSON, RSDA's CSV or SODAS XML."""


class AggregateUpload(RecordOptions, WithFile):  # type: ignore[misc, valid-type]
    """Raw records, as delimited text, Excel, Parquet or NetCDF."""


class Filled(Strict):
    """An object, and its features whose cells were filled."""

    id: str
    features: list[str]


class Changes(Strict):
    """What `missing` and `inverted` did."""

    objects_dropped: int
    values_filled: int
    intervals_swapped: int


class Dataset(Strict):
    """A stored data set, and how its file was read."""

    id: str = Field(description="Send it as `dataset_id`, in place of `data`.")
    name: str = Field(description="The first file's.")
    created_at: datetime
    n_objects: int
    features: list[str]
    feature_columns: list[list[str]] = Field(description="The columns that gave each feature.")
    keys: list[str] = Field([], description="The names of the objects' keys, such as the station.")
    id_column: str | None
    class_column: str | None
    ignored_columns: list[str]
    has_moments: bool = Field(description="Whether it has `mean` and `std`.")
    stored_bytes: Size
    changes: Changes
    dropped: list[str] = Field([], description="The objects that `missing` left out, up to 5,000.")
    filled: list[Filled] = Field([], description="The cells that it filled, up to 5,000.")
    warnings: list[str]

    @classmethod
    def of(cls, record: Any) -> Self:
        """From its `record` in the database."""
        created_at = datetime.fromtimestamp(record.created_at, UTC)
        summary = record.summary | {"stored_bytes": record.stored_bytes}
        return cls(id=record.id, created_at=created_at, **summary)


class DatasetPage(Strict):
    datasets: list[Dataset] = Field(description="Newest first.")
    next_cursor: str | None = Field(description="The `cursor` of the next page, if there is one.")
