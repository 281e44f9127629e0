"""An upload's fields, as its options."""

from typing import get_args

from pydantic import ValidationError
from python_multipart.multipart import Field, parse_options_header
from starlette.datastructures import QueryParams

from spanwise_service.runtime.refusals import schema_error
from spanwise_service.schemas.common import Strict


def read_options(kind: type[Strict], fields: list[Field], query: QueryParams) -> Strict:
    """From the query and the form alike. An empty value is one that a form left blank."""
    repeatable = {
        name for name, field in kind.model_fields.items() if list[str] in get_args(field.annotation)
    }
    given: dict[str, list[str]] = {}
    parts = [(text_of(field.field_name), _value_of(field)) for field in fields]
    for name, value in query.multi_items() + parts:
        if value:
            given.setdefault(name, []).append(value)
    try:
        return kind.model_validate(
            {
                name: all_ if name in repeatable or all_[1:] else all_[0]
                for name, all_ in given.items()
            }
        )
    except ValidationError as error:
        raise schema_error(error) from None


def _value_of(field: Field) -> str:
    """Java's clients send Latin-1, and say so."""
    _, parameters = parse_options_header(field.content_type)
    is_latin = parameters.get(b"charset", b"").upper() == b"ISO-8859-1"
    return (field.value or b"").decode("latin-1" if is_latin else "utf-8", errors="replace")


def text_of(raw: bytes | None) -> str:
    return (raw or b"").decode(errors="replace")
