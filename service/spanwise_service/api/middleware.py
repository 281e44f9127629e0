"""Around every request: a path prefix, an id with its log line and metrics, and a held slot."""

import logging
import re
import time
from contextlib import ExitStack
from http import HTTPMethod
from secrets import token_hex
from typing import Any

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from spanwise_service.runtime.logs import REQUEST_ID
from spanwise_service.runtime.monitoring import REQUEST_SECONDS, REQUESTS
from spanwise_service.storage.ids import is_id


class UnderPrefix:
    """Every path then starts with `prefix`, which is the request's `root_path`, as ASGI has it."""

    def __init__(self, app: ASGIApp, prefix: str) -> None:
        self._app, self._prefix = app, prefix

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and self._prefix:
            path = f"{scope['path']}/" if scope["path"] == self._prefix else scope["path"]
            if not path.startswith(f"{self._prefix}/"):
                path = self._prefix + path
            scope.update(path=path, root_path=self._prefix)
        await self._app(scope, receive, send)


_log = logging.getLogger("spanwise")

_CALLERS_ID = re.compile(r"[A-Za-z0-9_.:-]{1,64}")
_NEW_THING = re.compile(r"/(job|dataset)s/(\w+)$")
_POLLED = ("/health", "/ready", "/serving", "/metrics")


class Observed:
    """Goes around the whole app, so that it sees the answer to an unexpected error too."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        given, start = Headers(scope=scope).get("x-request-id", ""), time.perf_counter()
        request_id = given if _CALLERS_ID.fullmatch(given) else token_hex(16)
        REQUEST_ID.set(request_id)  # and left, for the server's own report of a failure
        answer: dict[str, Any] = {"status": 500}

        async def send_with_id(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers["X-Request-ID"], answer["status"] = request_id, message["status"]
                if made := _NEW_THING.search(headers.get("location", "")):
                    answer[f"{made[1]}_id"] = made[2]
            await send(message)

        try:
            await self._app(scope, receive, send_with_id)
        finally:
            _record(scope, answer, time.perf_counter() - start)


def _record(scope: Scope, answer: dict[str, Any], seconds: float) -> None:
    route = getattr(scope.get("route"), "path", "other")
    method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "other"
    REQUESTS.labels(method, route, answer["status"]).inc()
    REQUEST_SECONDS.labels(method, route).observe(seconds)
    ids = {name: value for name, value in scope.get("path_params", {}).items() if is_id(value)}
    fields = {"method": method, "route": route, **answer, **ids, "seconds": round(seconds, 6)}
    level = logging.DEBUG if route in _POLLED and answer["status"] == 200 else logging.INFO
    _log.log(level, "request", extra=fields | {"owner": scope.get("state", {}).get("owner")})


_SMALL_BYTES = 2**16  # what the server buffers for any connection


class HoldUntilSent:
    """Puts an `ExitStack` into the request's state, as `until_sent`."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_in_full(message: Message) -> None:
            # The server takes any message at once, and waits for the caller only at the next.
            if len(message.get("body", b"")) > _SMALL_BYTES and not message.get("more_body"):
                await send({**message, "more_body": True})
                message = {"type": message["type"]}
            await send(message)

        with ExitStack() as stack:
            scope.setdefault("state", {})["until_sent"] = stack
            await self._app(scope, receive, send_in_full)
