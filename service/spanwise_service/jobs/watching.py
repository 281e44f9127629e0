"""Follows a job for a caller who waits on it."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable

from anyio import CapacityLimiter, to_thread
from fastapi.sse import format_sse_event

from spanwise_service.errors import RefusalError, UnavailableError
from spanwise_service.jobs.records import Record
from spanwise_service.schemas.jobs import Job

_FIRST_PAUSE = 0.01
_LONGEST_PAUSE = 0.1
_QUIET_SECONDS = 15
_POLLERS = CapacityLimiter(2)  # however many wait, they leave the common threads to others


async def follow(
    job: Job, read: Callable[[], Record], give_up: Callable[[], Awaitable[bool]]
) -> AsyncIterator[Job]:
    """The job as it is, again and again until it ends. The database may be away in between."""
    pause = _FIRST_PAUSE
    yield job
    while not job.finished and not await give_up():
        await asyncio.sleep(pause)
        pause = min(pause * 1.2, _LONGEST_PAUSE)
        try:
            job = Job.of(await to_thread.run_sync(read, limiter=_POLLERS))
        except UnavailableError:
            pause = _LONGEST_PAUSE
        yield job


async def as_events(jobs: AsyncIterator[Job]) -> AsyncIterator[bytes]:
    """An event for each change, and a comment now and then, so that proxies keep the line open."""
    clock = asyncio.get_running_loop().time
    last, sent = None, clock()
    try:
        async for job in jobs:
            if job != last:
                yield format_sse_event(data_str=job.model_dump_json())
            elif clock() > sent + _QUIET_SECONDS:
                yield format_sse_event(comment="waiting")
            else:
                continue
            last, sent = job, clock()
    except RefusalError:
        return  # it was deleted
