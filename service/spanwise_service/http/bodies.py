"""Reads a request's body into an operation, without stalling the event loop."""

from collections.abc import Callable, Coroutine
from typing import Annotated, Any, TypeVar

from anyio import BrokenWorkerProcess, to_process, to_thread
from fastapi import Body, Request, Response
from fastapi.openapi.models import Example
from fastapi.routing import APIRoute

from spanwise_service.errors import RefusalError, UnavailableError
from spanwise_service.operations.base import Operation
from spanwise_service.schemas.requests import SOME_OILS

# Parsing holds the GIL, for about 10 ms a megabyte: past a few, only another process helps.
_READ_IN_PLACE = 250_000
_READ_IN_THREAD = 4_000_000

OperationT = TypeVar("OperationT", bound=Operation[Any])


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


async def read_body(request: Request, limit: int) -> bytes:
    chunks, size = [], 0
    declared = int(request.headers.get("content-length", 0))
    if declared <= limit:
        async for chunk in request.stream():
            chunks.append(chunk)
            size += len(chunk)
            if size > limit:
                break
    if max(declared, size) > limit:
        raise RefusalError(
            "body_too_large",
            f"The body is over the limit of {limit:,} bytes. Send fewer objects or fewer digits, "
            "or raise SPANWISE_MAX_BODY_BYTES.",
        )
    return b"".join(chunks)


async def read_operation(kind: type[OperationT], body: bytes) -> OperationT:
    if len(body) <= _READ_IN_PLACE:
        return kind.from_body(body)
    if len(body) <= _READ_IN_THREAD:
        return await to_thread.run_sync(kind.from_body, body)
    try:
        return await to_process.run_sync(kind.from_body, body)
    except BrokenWorkerProcess:
        raise UnavailableError(
            "The process that read the body died, perhaps out of memory. Try again."
        ) from None


async def start_reader() -> None:
    """Start a reading process, so that the first large body does not wait for its imports."""
    await to_process.run_sync(_nothing)


def _nothing() -> None:
    """Unpickling this imports the package."""
