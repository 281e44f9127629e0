"""Follows jobs for the callers who wait on them, with one query for them all."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from contextvars import Context

from anyio import to_thread
from fastapi.sse import format_sse_event

from spanwise_service.jobs.job_records import Record, Records, is_finished, no_such_job
from spanwise_service.runtime.refusals import RefusalError, UnavailableError
from spanwise_service.schemas.job_schemas import Job

_FIRST_PAUSE, _LONGEST_PAUSE, _GROWTH = 0.01, 0.2, 1.2
_QUIET_SECONDS = 15


class _Follower:
    """`record` is the latest that was seen, or None once the job is gone."""

    def __init__(self, record: Record) -> None:
        self.job_id, self.changed = record.id, asyncio.Event()
        self.record: Record | None = record


class Watcher:
    """It polls only while someone follows a job, and until the server is `stopping`."""

    def __init__(self, records: Records, stopping: Callable[[], bool]) -> None:
        self._records, self._stopping = records, stopping
        self._followers: set[_Follower] = set()
        self._joined = asyncio.Event()
        self._polling: asyncio.Task[None] | None = None

    async def follow(self, record: Record) -> AsyncIterator[Record]:
        """`record`, and again at each change or after a quiet while, until the job ends."""
        yield record
        if is_finished(record):
            return
        self._followers.add(follower := _Follower(record))
        self._joined.set()
        try:
            while not (is_finished(record) or self._stopping()):
                if self._polling is None or self._polling.done():
                    self._polling = asyncio.create_task(self._poll(), context=Context())
                with suppress(TimeoutError):
                    async with asyncio.timeout(_QUIET_SECONDS):
                        await follower.changed.wait()
                follower.changed.clear()
                if follower.record is None:
                    raise no_such_job()
                yield (record := follower.record)
        finally:
            self._followers.remove(follower)

    async def _poll(self) -> None:
        """Quickly at first for a new follower, since most jobs are short."""
        pause = _FIRST_PAUSE
        while self._followers and not self._stopping():
            await asyncio.sleep(_FIRST_PAUSE)
            if not self._joined.is_set():
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._joined.wait(), pause - _FIRST_PAUSE)
            pause = _FIRST_PAUSE if self._joined.is_set() else min(pause * _GROWTH, _LONGEST_PAUSE)
            self._joined.clear()
            try:
                await self._tell(list(self._followers))
            except UnavailableError:  # they wait for the database to come back
                pause = _LONGEST_PAUSE
        for follower in self._followers:
            follower.changed.set()

    async def _tell(self, followers: list[_Follower]) -> None:
        job_ids = {follower.job_id for follower in followers}
        latest = await to_thread.run_sync(self._records.by_id, job_ids)
        for follower in followers:
            if (record := latest.get(follower.job_id)) != follower.record:
                follower.record = record
                follower.changed.set()


async def as_events(jobs: AsyncIterator[Job]) -> AsyncIterator[bytes]:
    """An event for each change, and a comment now and then, so that proxies keep the line open."""
    last = None
    try:
        async for job in jobs:
            if job == last:
                yield format_sse_event(comment="waiting")
            else:
                yield format_sse_event(data_str=job.model_dump_json())
            last = job
    except RefusalError:
        return  # it was deleted
