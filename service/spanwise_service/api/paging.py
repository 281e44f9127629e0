"""Lists come in pages. A cursor is the last id of the page before."""

from collections.abc import Sequence
from typing import Annotated, Any

from fastapi import Query

from spanwise_service.storage.ids import ID_PATTERN

Limit = Annotated[int, Query(ge=1, le=1000, description="The most to list.")]
Cursor = Annotated[
    str | None, Query(pattern=ID_PATTERN, description="The previous page's `next_cursor`.")
]


def next_cursor(records: Sequence[Any], limit: int) -> str | None:
    """`records` were fetched with one to spare, which shows whether there are more."""
    return records[limit - 1].id if len(records) > limit else None
