"""Reads a request's body into an operation, without stalling the event loop."""

from collections.abc import AsyncIterator, Callable, Coroutine
from typing import Annotated, Any

from anyio import CapacityLimiter, to_thread
from fastapi import Body, Request, Response
from fastapi.openapi.models import Example
from fastapi.routing import APIRoute

from spanwise import Intervals
from spanwise_service.errors import RefusalError
from spanwise_service.helpers import in_helper
from spanwise_service.operations.base import Operation
from spanwise_service.operations.parsing import Parsed, parse
from spanwise_service.schemas.requests import SOME_OILS

# Parsing holds the GIL, for about 10 ms a megabyte: past a few, only another process helps.
_READ_IN_PLACE = 1_000_000
_READ_IN_THREAD = 4_000_000
_CHECKED_IN_PLACE = 5000
# Apart from the common threads, which a database that hangs can all take.
_READERS = CapacityLimiter(4)


class OwnBodyRoute(APIRoute):
    """A route whose endpoint takes the request alone, and reads the body itself.

    Its other parameters are there for the OpenAPI document. FastAPI's own reading is many times
    slower, has no size limit, and fails on NaN and on deep nesting.
    """

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        async def handle(request: Request) -> Response:
            response: Response = await self.endpoint(request, None)
            return response

        return handle


def documented_body(kind: type[Operation[Any]]) -> Any:
    """The annotation that shows an operation's request, with an example that runs."""
    example = Example(summary="Four oils and fats", value={"data": SOME_OILS, **kind.example})
    return Annotated[kind.request_type, Body(openapi_examples={"oils": example})]


async def limited(request: Request, limit: int, setting: str) -> AsyncIterator[bytes]:
    """The body's chunks. One that says it is too long is refused unread."""
    size = int(request.headers.get("content-length", 0))
    if size <= limit:
        size = 0
        async for chunk in request.stream():
            size += len(chunk)
            if size > limit:
                break
            yield chunk
    if size > limit:
        raise RefusalError(
            "body_too_large",
            f"The body is over the limit of {limit:,} bytes. Send less, upload the data to "
            f"/datasets as Parquet, or raise SPANWISE_{setting}.",
        )


async def read_request(kind: type[Operation[Any]], request: Request, limit: int) -> Parsed:
    body = b"".join([chunk async for chunk in limited(request, limit, "MAX_BODY_BYTES")])
    if len(body) <= _READ_IN_PLACE:
        return parse(kind, body)
    if len(body) <= _READ_IN_THREAD:
        return await to_thread.run_sync(parse, kind, body, limiter=_READERS)
    return await in_helper(parse, kind, body)


async def to_operation(
    kind: type[Operation[Any]], parsed: Parsed, load: Callable[[str], Intervals]
) -> Operation[Any]:
    if not parsed.stored and len(parsed.sets["data"]) <= _CHECKED_IN_PLACE:
        return parsed.complete(kind, load)
    return await to_thread.run_sync(
        parsed.complete, kind, load, limiter=None if parsed.stored else _READERS
    )
