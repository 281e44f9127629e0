"""An upload's fields, as its options."""

from typing import get_args

from pydantic import ValidationError
from python_multipart.multipart import Field

from spanwise_service.errors import schema_error
from spanwise_service.schemas.common import Strict


def read_options(kind: type[Strict], fields: list[Field]) -> Strict:
    """An empty field is one that a form left blank."""
    repeatable = {
        name for name, field in kind.model_fields.items() if list[str] in get_args(field.annotation)
    }
    given: dict[str, list[str]] = {}
    for field in fields:
        if field.value:
            given.setdefault(text_of(field.field_name), []).append(text_of(field.value))
    try:
        return kind.model_validate(
            {
                name: all_ if name in repeatable or all_[1:] else all_[0]
                for name, all_ in given.items()
            }
        )
    except ValidationError as error:
        raise schema_error(error) from None


def text_of(raw: bytes | None) -> str:
    return (raw or b"").decode(errors="replace")
