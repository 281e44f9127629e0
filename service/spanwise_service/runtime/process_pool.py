"""A pool of processes, for work that would hold the GIL for long or could crash its process."""

import asyncio
import math
import os
import threading
import time
from collections.abc import Callable
from functools import cache, partial
from itertools import count

from anyio import BrokenWorkerProcess, CapacityLimiter, to_process

from spanwise_service.runtime.chores import rare_collections, return_free_memory
from spanwise_service.runtime.refusals import RefusalError

_NO_LIMIT = CapacityLimiter(math.inf)  # callers take turns, by owner
_LOOK_SECONDS, _LOOKS_PER_TRIM = 0.5, 20


async def in_process_pool[*Arguments, T](
    seconds: float | None, function: Callable[[*Arguments], T], *arguments: *Arguments
) -> T:
    """Calls `function` in a process that is killed after `seconds`, or if this is cancelled."""
    try:
        async with asyncio.timeout(seconds):
            call = partial(_run_in_pool_process, os.getpid(), function, *arguments)
            return await to_process.run_sync(call, cancellable=True, limiter=_NO_LIMIT)
    except TimeoutError:
        raise RefusalError(
            "too_slow",
            f"Reading or drawing this was stopped at the limit of {seconds:g} s. Send less, or "
            "raise SPANWISE_POOL_SECONDS.",
        ) from None
    except BrokenWorkerProcess, ProcessLookupError:  # AnyIO may kill one that is gone already
        raise RefusalError(
            "unreadable",
            "The process that handled this died: the input is damaged, or too large for the "
            "server's memory. Save it again, or send less.",
        ) from None


def _run_in_pool_process[*Arguments, T](
    server: int, function: Callable[[*Arguments], T], *arguments: *Arguments
) -> T:
    _watch_server(server)
    return function(*arguments)


@cache
def _watch_server(server: int) -> None:
    """Has this process return the memory that it frees, and end when its `server` is killed."""

    def watch() -> None:
        for looks in count(1):
            time.sleep(_LOOK_SECONDS)
            if os.getppid() != server:
                os._exit(1)  # or it would go on, and store what nobody will record
            if looks % _LOOKS_PER_TRIM == 0:
                return_free_memory()

    threading.Thread(target=watch, daemon=True).start()


def get_ready() -> None:
    """Loads what the pool needs, so that no request waits for imports or for compilation."""
    with rare_collections():
        import pandas  # noqa: F401  (`tables` loads it only once it meets a date)

        import spanwise.plots
        import spanwise.tables

        spanwise.tables.warm_up()
        spanwise.warm_up(backwards=True)  # the server begins at the other end
