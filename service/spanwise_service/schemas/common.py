"""The schemas' basic types, and those of options."""

from collections.abc import Iterable, Mapping
from enum import StrEnum
from functools import cache
from itertools import islice
from typing import Annotated, Any, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictBool,
    WithJsonSchema,
    model_validator,
)
from pydantic.alias_generators import to_camel

from spanwise.errors import MAX_FAULTS
from spanwise.options import REQUIRED, Choices, Option


def _whole(value: Any) -> Any:
    """JSON has one kind of number, and some clients write 3 as 3.0."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


# Without `double`, some generators make 32-bit floats.
Double = Annotated[float, Field(allow_inf_nan=False, json_schema_extra={"format": "double"})]
Number = Annotated[Double, Field(strict=True)]
Whole = Annotated[int, Field(strict=True), BeforeValidator(_whole)]
Size = Annotated[int, Field(json_schema_extra={"format": "int64"})]
Pair = Annotated[list[Number], Field(min_length=2, max_length=2)]
_Item = TypeVar("_Item")  # a `type` statement would give each list a schema of its own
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


def enum_of(choices: Choices) -> Any:
    """The named type of an option's `choices`."""
    return _enum(choices.name, tuple(choices.values))


@cache
def _enum(name: str, values: tuple[str, ...]) -> Any:
    return StrEnum(name, {value: value for value in values})


def fields_of(options: Iterable[Option], schemas: Mapping[type, Any]) -> dict[str, Any]:
    """The fields of a JSON object that holds `options`. `schemas` gives those of core classes.

    A field that is null counts as not given, so the defaults stay in the core.
    """
    fields = {}
    for each in options:
        if isinstance(each.kind, Choices):
            kind = enum_of(each.kind)
        else:
            kind = {int: Whole, float: Number, bool: StrictBool, **schemas}.get(
                each.kind, each.kind
            )
        if each.is_list:
            kind = Many[kind]  # type: ignore[valid-type]
        if each.default is REQUIRED:
            fields[each.name] = (kind, Field(description=each.help))
        else:
            fields[each.name] = (kind | None, Field(None, description=each.help))
    return fields
