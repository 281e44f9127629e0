"""Lets a request keep what it holds, such as its slot, until its reply has been sent."""

from contextlib import ExitStack

from starlette.types import ASGIApp, Message, Receive, Scope, Send

_SMALL_BYTES = 2**16  # what the server buffers for any connection


class Holding:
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
