"""Reads a request's body into an operation, without stalling the event loop."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine
from functools import partial
from typing import Annotated, Any

from fastapi import Body, Request, Response
from fastapi.openapi.models import Example
from fastapi.routing import APIRoute

from spanwise_service.api.calls import Call
from spanwise_service.operations.operation import MethodType
from spanwise_service.operations.parsing import Parsed, parse
from spanwise_service.runtime.refusals import RefusalError
from spanwise_service.runtime.settings import Settings
from spanwise_service.schemas.method_schemas import EXAMPLE_DATA, request_schema

# Parsing holds the GIL, for about 10 ms a megabyte: past a few, only another process helps.
_READ_IN_PLACE = 1_000_000
_READ_IN_THREAD = 4_000_000
_SLOWEST_BYTES_PER_SECOND = 1000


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


def documented_body(kind: MethodType) -> Any:
    """The annotation that shows an operation's request, with an example that runs."""
    example = Example(summary="Four oils and fats", value={"data": EXAMPLE_DATA, **kind.example})
    return Annotated[request_schema(kind), Body(openapi_examples={"oils": example})]


async def limited(request: Request, settings: Settings, setting: str) -> AsyncIterator[bytes]:
    """The body's chunks, up to the limit of that name. One that says it is longer is not read."""
    size, limit = int(request.headers.get("content-length", 0)), getattr(settings, setting)
    if size <= limit:
        size = 0
        async for chunk in _without_stalls(request.stream(), settings.body_timeout_seconds):
            size += len(chunk)
            if size > limit:
                break
            yield chunk
    if size > limit:
        raise RefusalError(
            "body_too_large",
            f"The body is over the limit of {limit:,} bytes. Send less, upload the data to "
            f"/datasets as Parquet, or raise SPANWISE_{setting.upper()}.",
        )


async def _without_stalls(chunks: AsyncIterator[bytes], seconds: float) -> AsyncIterator[bytes]:
    """A caller that has gone silent, or nearly, would hold its slot for ever."""
    clock = asyncio.get_running_loop().time
    deadline = clock() + seconds
    while True:
        try:
            async with asyncio.timeout_at(deadline):
                chunk = await anext(chunks, None)
        except TimeoutError:
            raise RefusalError(
                "body_timeout", f"Little or none of the body came for {seconds:g} s. Send it again."
            ) from None
        if chunk is None:
            return
        yield chunk
        deadline = min(clock() + seconds, deadline + len(chunk) / _SLOWEST_BYTES_PER_SECOND)


async def read_request(kind: MethodType, call: Call) -> Parsed:
    """The call's body, checked as far as that takes no real work."""
    settings = call.settings
    body = b"".join([chunk async for chunk in limited(call.request, settings, "max_body_bytes")])
    if len(body) <= _READ_IN_PLACE:
        return parse(kind, body, settings)
    if len(body) <= _READ_IN_THREAD:
        return await call.on_thread(call.capacity.parsing, partial(parse, kind, body, settings))
    return await call.in_process_pool(parse, kind, body, settings)
