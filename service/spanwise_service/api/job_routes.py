"""Watching, listing, stopping and deleting jobs."""

import asyncio
from contextlib import suppress
from functools import partial
from typing import Annotated

from anyio import to_thread
from fastapi import APIRouter, Query, Request
from fastapi.responses import StreamingResponse
from fastapi.sse import EventSourceResponse

from spanwise_service.api.calls import Call, while_connected
from spanwise_service.api.context import Owner, TheService
from spanwise_service.api.paging import Cursor, Limit, next_cursor
from spanwise_service.api.responses import problems
from spanwise_service.jobs.clearing import clear_up
from spanwise_service.jobs.job_files import JobFiles
from spanwise_service.jobs.job_records import is_finished
from spanwise_service.jobs.watching import as_events
from spanwise_service.runtime.refusals import UnavailableError
from spanwise_service.schemas.job_schemas import EVENT_STREAM, Job, JobPage, JobStatus
from spanwise_service.storage.drafts import remove

router = APIRouter(prefix="/jobs", tags=["jobs"], responses=problems(404, 422, 503))

_Wait = Annotated[
    float,
    Query(
        ge=0,
        le=3600,
        description="Hold the reply for up to this many seconds, until the job ends.",
        json_schema_extra={"format": "double"},
    ),
]


@router.get("", operation_id="list_jobs", summary="Your jobs, newest first")
def list_jobs(
    service: TheService,
    owner: Owner,
    status: JobStatus | None = None,
    limit: Limit = 50,
    cursor: Cursor = None,
) -> JobPage:
    records = service.records.page(owner, status, cursor, limit + 1)
    return JobPage(
        jobs=list(map(service.job, records[:limit])), next_cursor=next_cursor(records, limit)
    )


@router.get(
    "/{job_id}",
    operation_id="get_job",
    summary="A job's status and progress",
    responses=problems(429),
)
async def get_job(
    job_id: str, request: Request, service: TheService, owner: Owner, wait: _Wait = 0
) -> Job:
    record = await to_thread.run_sync(service.records.get, owner, job_id)
    if wait and not is_finished(record):
        Call(request, service.settings, service.capacity).take_waiting_place()
        with suppress(TimeoutError):
            async with while_connected(request), asyncio.timeout(wait):
                async for latest in service.watcher.follow(record):
                    record = latest
    return service.job(record)


@router.get(
    "/{job_id}/events",
    operation_id="watch_job",
    summary="A job's progress, as server-sent events",
    response_class=StreamingResponse,
    responses=EVENT_STREAM | problems(429),
)
async def watch_job(
    job_id: str, request: Request, service: TheService, owner: Owner
) -> EventSourceResponse:
    """Each event's data is the job. The stream closes when the job ends, or the server stops."""
    record = await to_thread.run_sync(service.records.get, owner, job_id)
    Call(request, service.settings, service.capacity).take_waiting_place()
    jobs = (service.job(latest) async for latest in service.watcher.follow(record))
    unbuffered = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
    return EventSourceResponse(as_events(jobs), headers=unbuffered)


@router.post("/{job_id}/cancel", operation_id="cancel_job", summary="Stop a job")
def cancel_job(job_id: str, service: TheService, owner: Owner) -> Job:
    """A job that has already ended is returned as it is."""
    record = service.records.cancel(owner, job_id)
    if record.status == JobStatus.CANCELED:  # its parts may not come up in the queue for long
        with suppress(UnavailableError):
            clear_up(service.stores, job_id)
    return service.job(record)


@router.delete(
    "/{job_id}", operation_id="delete_job", summary="Remove a job and its files", status_code=204
)
def delete_job(job_id: str, service: TheService, owner: Owner) -> None:
    files = JobFiles(service.stores.files, service.records.get(owner, job_id).id)
    remove(
        partial(service.records.expire, job_id),
        files.delete,
        partial(service.records.forget, job_id),
    )
