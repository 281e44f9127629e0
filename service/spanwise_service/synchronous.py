"""Runs an operation while its caller waits: within a budget, and only so many at once."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from anyio import CapacityLimiter, to_thread
from starlette.requests import ClientDisconnect, Request

from spanwise.parallel import no_progress
from spanwise_service.errors import RefusalError
from spanwise_service.operations.base import Document, Operation
from spanwise_service.settings import Settings

# Work this short costs less than handing it to a thread.
_IN_PLACE_SECONDS = 0.002
# And work this short delays nobody much, if no other computation is waiting.
_ALONE_SECONDS = 0.01
# An estimate can be wrong, above all for k-means, whose iterations depend on the data.
_OVERRUN = 3


class Synchronous:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._taken = 0
        self._workers = CapacityLimiter(settings.sync_workers)

    @contextmanager
    def slot(self) -> Iterator[None]:
        """A place for one request, from before its body is read until its reply is ready."""
        if self._taken >= self._settings.sync_slots:
            raise RefusalError(
                "busy", f"All {self._settings.sync_slots} slots are in use. Try again shortly."
            )
        self._taken += 1
        try:
            yield
        finally:
            self._taken -= 1

    async def run(self, operation: Operation[Any], request: Request) -> Document:
        if self.admit(operation) <= (_ALONE_SECONDS if self._taken == 1 else _IN_PLACE_SECONDS):
            reply = operation.run_in_full(self._settings.sync_memory, no_progress)
        else:
            reply = await self._run_on_a_thread(operation, request)
        self._check_reply(operation)  # the work may have shown it to be larger
        return reply

    async def _run_on_a_thread(self, operation: Operation[Any], request: Request) -> Document:
        left = asyncio.ensure_future(_departure(request))

        def work() -> Document:
            # This thread's own processor time, so that a busy server does not count against it.
            deadline = time.thread_time() + _OVERRUN * self._settings.sync_seconds

            def watch(share: float) -> None:
                if left.done():
                    raise ClientDisconnect
                if time.thread_time() > deadline:
                    raise self._too_slow(operation, "ran far past its estimate and was stopped")

            watch(0)
            return operation.run_in_full(self._settings.sync_memory, watch)

        try:
            return await to_thread.run_sync(work, limiter=self._workers)
        finally:
            left.cancel()

    def _check_reply(self, operation: Operation[Any]) -> None:
        settings, size = self._settings, operation.reply_bytes()
        if size > settings.max_reply_bytes:
            raise RefusalError(
                "reply_too_large",
                f"The reply would be about {size:,} bytes, over the limit of "
                f"{settings.max_reply_bytes:,}. {_remedy(operation)}",
            )

    def admit(self, operation: Operation[Any]) -> float:
        """The estimated seconds, if the work may go ahead."""
        self._check_reply(operation)
        settings, (seconds, memory) = self._settings, operation.cost()
        if seconds > settings.sync_seconds:
            raise self._too_slow(operation, f"would take about {seconds:,.3g} s")
        if memory > settings.sync_memory:
            raise RefusalError(
                "memory_limit",
                f"The work needs about {memory:,} bytes of memory, over the limit of "
                f"{settings.sync_memory:,}. {_remedy(operation)}",
            )
        return seconds

    def _too_slow(self, operation: Operation[Any], finding: str) -> RefusalError:
        return RefusalError(
            "too_slow",
            f"The work {finding}; the limit for a synchronous call is "
            f"{self._settings.sync_seconds:g} s. {_remedy(operation)}",
        )


async def _departure(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass


def _remedy(operation: Operation[Any]) -> str:
    return f"Run it as a job: POST the same body to /jobs{operation.path}."
