"""A request that takes much time or memory. Only so many are in hand, and each step has an end."""

import asyncio
import resource
import threading
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from contextvars import copy_context

from starlette.requests import ClientDisconnect, Request

from spanwise.methods import Document, Progress
from spanwise_service.operations.admission import OVERRUN, admit, check_reply, too_slow
from spanwise_service.operations.operation import Operation
from spanwise_service.runtime.process_pool import in_process_pool
from spanwise_service.runtime.refusals import RefusalError
from spanwise_service.runtime.settings import Settings
from spanwise_service.runtime.sharing import Places

# Work this short costs less than handing it to a thread.
_IN_PLACE_SECONDS = 0.002
# And work this short delays nobody much, if no other call is in hand.
_ALONE_SECONDS = 0.01
_LONGEST_IN_PLACE_SECONDS = 0.03
_AT_ONCE = 4  # of each kind of step but computing
# A GET holds no body while it waits, so a burst of downloads need not be refused.
_WAIT_FOR_A_SLOT_SECONDS = 2
# A killed process of the pool takes seconds to replace, so short work in one may finish.
_POOL_GRACE_SECONDS = 2


class _OutgrownError(Exception):
    """Work that was thought short enough for the event loop has proved not to be."""


class Threads:
    """Threads that owners share. They are apart from the common ones, which a database can hang."""

    def __init__(self, count: int, is_shared: bool) -> None:
        self._places, self._pool = Places(count, is_shared), ThreadPoolExecutor(count)

    async def run[T](self, owner: str, work: Callable[[], T], stop: Callable[[], None]) -> T:
        """If this is cancelled it calls `stop`, and keeps its place until `work` has ended."""
        async with self._places.turn(owner):
            running = asyncio.wrap_future(self._pool.submit(copy_context().run, work))
            try:
                await asyncio.wait([running])  # `shield` would log the error that stops the work
            except asyncio.CancelledError:
                stop()
                with suppress(Exception):
                    await running
                raise
            return running.result()


class Capacity:
    """What a server has for its calls."""

    def __init__(self, settings: Settings) -> None:
        shared = settings.has_several_owners
        self.slots, self.pool_places = Places(settings.sync_slots, shared), Places(_AT_ONCE, shared)
        # Each takes a file descriptor, and half of those are left for everything else.
        descriptors, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        self.most_waiting = min(settings.max_waiting, descriptors // 2)
        self.waiting = Places(self.most_waiting, shared)
        self.computing = Threads(settings.sync_workers, shared)
        self.parsing, self.copying = Threads(_AT_ONCE, shared), Threads(_AT_ONCE, shared)


class Call:
    """Its steps wait for their owner's turn, and end when the caller hangs up."""

    def __init__(self, request: Request, settings: Settings, capacity: Capacity) -> None:
        self.request, self.settings, self.capacity = request, settings, capacity
        self.owner: str = request.state.owner
        self._abandoned = threading.Event()

    async def take_slot(self) -> None:
        """It is kept until the reply's last byte has been sent."""
        slots = self.capacity.slots
        if not slots.take_now(self.owner):
            patience = _WAIT_FOR_A_SLOT_SECONDS if self.request.method == "GET" else 0
            try:
                await asyncio.wait_for(slots.take(self.owner), patience)
            except TimeoutError:
                share = "Your share of the" if self.settings.has_several_owners else "Each of the"
                raise RefusalError(
                    "busy",
                    f"{share} {self.settings.sync_slots} slots is in use. Try again shortly.",
                ) from None
        self.request.state.until_sent.callback(slots.release, self.owner)

    def take_waiting_place(self) -> None:
        """In place of a slot, for a caller that only waits on a job."""
        waiting = self.capacity.waiting
        if not waiting.take_now(self.owner):
            refusal = RefusalError(
                "busy",
                f"Too many calls wait on jobs: the limit is {self.capacity.most_waiting:,}, or "
                "your share of that. Try again shortly, or ask without wait.",
            )
            refusal.headers = {"Connection": "close"}  # or it would keep its descriptor
            raise refusal
        self.request.state.until_sent.callback(waiting.release, self.owner)

    async def on_thread[T](self, threads: Threads, work: Callable[[], T]) -> T:
        """Runs `work` on one of `threads`, in its owner's turn."""
        async with while_connected(self.request):
            return await threads.run(self.owner, work, self._abandoned.set)

    async def in_process_pool[*Arguments, T](
        self, function: Callable[[*Arguments], T], *arguments: *Arguments
    ) -> T:
        """Calls `function` with `arguments` in another process, in its owner's turn."""
        async with (
            while_connected(self.request, _POOL_GRACE_SECONDS),
            self.capacity.pool_places.turn(self.owner),
        ):
            return await in_process_pool(self.settings.pool_seconds, function, *arguments)

    async def compute_here_if_short(self, operation: Operation) -> Document:
        """The reply, computed on the event loop for as long as that delays nobody."""
        longest = _ALONE_SECONDS if self.capacity.slots.taken == 1 else _IN_PLACE_SECONDS
        if admit(operation, self.settings) <= longest:
            deadline = time.monotonic() + _LONGEST_IN_PLACE_SECONDS

            def watch(share: float) -> None:
                if time.monotonic() > deadline:
                    raise _OutgrownError

            with suppress(_OutgrownError):  # then it starts again, on a thread
                return self._run(operation, watch)
        return (await self.compute(operation.method.path, lambda _: operation))[1]

    async def compute(
        self, path: str, prepare: Callable[[Progress], Operation]
    ) -> tuple[Operation, Document]:
        """The operation that `prepare` loads for the route `path`, and its reply.

        Both are made in one turn, so that calls which wait hold no stored data.
        """
        settings = self.settings

        def work() -> tuple[Operation, Document]:
            # This thread's own processor time, so that a busy server does not count against it.
            deadline = time.thread_time() + OVERRUN * settings.sync_seconds

            def watch(share: float) -> None:
                if self._abandoned.is_set():
                    raise ClientDisconnect
                if time.thread_time() > deadline:
                    raise too_slow(path, "ran far past its estimate and was stopped", settings)

            operation = prepare(watch)
            admit(operation, settings)
            return operation, self._run(operation, watch)

        return await self.on_thread(self.capacity.computing, work)

    def _run(self, operation: Operation, watch: Progress) -> Document:
        reply = operation.run_in_full(self.settings.sync_memory, watch)
        check_reply(operation, self.settings)  # the work may have shown it to be larger
        return reply


@asynccontextmanager
async def while_connected(request: Request, grace: float = 0) -> AsyncIterator[None]:
    """Cancels the block `grace` seconds after a hang-up. The request's body must have been read."""

    async def watch() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass
        limit.reschedule(asyncio.get_running_loop().time() + grace)

    try:
        async with asyncio.timeout(None) as limit:
            watching = asyncio.create_task(watch())
            try:
                yield
            finally:
                watching.cancel()
    except TimeoutError:
        if limit.expired():
            raise ClientDisconnect from None
        raise
