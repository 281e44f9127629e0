"""Replies and problems as HTTP responses, and as the OpenAPI document lists them."""

from collections.abc import AsyncIterator, Iterator
from http import HTTPStatus
from itertools import chain, islice
from typing import Any

from anyio.lowlevel import checkpoint
from fastapi import Response
from fastapi.responses import StreamingResponse

from spanwise_service.runtime.encoding import joined
from spanwise_service.runtime.refusals import to_problem
from spanwise_service.schemas.problem import Problem

JSON = "application/json"
PROBLEM_JSON = "application/problem+json"
_BYTES = "application/octet-stream"
MEDIA_TYPES = {
    "csv": "text/csv",
    "parquet": "application/vnd.apache.parquet",
    "newick": "text/plain",
    "html": "text/html",
    "svg": "image/svg+xml",
    "png": "image/png",
}

_HEADERS_BY_STATUS = {
    401: {"WWW-Authenticate": "Bearer"},
    429: {"Retry-After": "1"},
    503: {"Retry-After": "1"},
}


def json_response(pieces: Iterator[bytes]) -> Response:
    """Streamed, if there is more than one piece."""
    first = list(islice(pieces, 2))
    if len(first) == 1:
        return Response(first[0], media_type=JSON)
    return StreamingResponse(_politely(chain(first, pieces)), media_type=JSON)


def streamed(pieces: Iterator[bytes], media_type: str = JSON) -> Response:
    """For pieces that may block as they are made: each is fetched on a thread.

    The first is made now, while a failure can still be answered as a problem.
    """
    pieces = joined(pieces)
    return StreamingResponse(chain(list(islice(pieces, 1)), pieces), media_type=media_type)


def attachment(pieces: Iterator[bytes], name: str, format: str) -> Response:
    """A file to save. Its `name`, without the suffix, must be ours and not a caller's."""
    response = streamed(pieces, MEDIA_TYPES.get(format, _BYTES))
    response.headers["Content-Disposition"] = f'attachment; filename="{name}.{format}"'
    return response


async def _politely(pieces: Iterator[bytes]) -> AsyncIterator[bytes]:
    for piece in pieces:
        yield piece
        await checkpoint()  # a fast reader would otherwise keep the loop to itself


def problem_response(error: Exception) -> Response:
    """Any `error` as an RFC 9457 response."""
    problem = to_problem(error)
    headers = {
        **_HEADERS_BY_STATUS.get(problem.status, {}),
        **(getattr(error, "headers", None) or {}),
    }
    return Response(problem.model_dump_json(), problem.status, headers, PROBLEM_JSON)


def problems(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """A route's `responses`. `suit_generators` then corrects their media type."""
    return {
        status: {"model": Problem, "description": HTTPStatus(status).phrase} for status in statuses
    }


def a_file(*formats: str) -> dict[int | str, dict[str, Any]]:
    """A route's `responses`. Plain bytes come first, since a generated client keeps one type."""
    types = [_BYTES, *(MEDIA_TYPES[name] for name in formats)]
    binary = {"schema": {"type": "string", "format": "binary"}}
    return {200: {"content": dict.fromkeys(types, binary)}}
