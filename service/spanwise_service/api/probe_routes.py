"""For load balancers, container runtimes and Prometheus."""

import math

from anyio import move_on_after, to_thread
from fastapi import APIRouter
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from spanwise_service.api.context import ServiceAtOnce
from spanwise_service.api.responses import problems
from spanwise_service.runtime.monitoring import QUEUE_DEPTH, RUNNING_JOBS
from spanwise_service.runtime.refusals import UnavailableError
from spanwise_service.schemas.common import Strict
from spanwise_service.schemas.job_schemas import JobStatus

router, monitoring = APIRouter(tags=["probes"]), APIRouter(tags=["probes"])

_PATIENCE_SECONDS = 4
_JOBS = {JobStatus.QUEUED: QUEUE_DEPTH, JobStatus.RUNNING: RUNNING_JOBS}


class Status(Strict):
    status: str


@router.get("/health", operation_id="health", summary="Whether the process is alive")
async def health() -> Status:
    return Status(status="ok")


@router.get(
    "/serving", operation_id="serving", summary="Whether it can compute", responses=problems(503)
)
async def serving(service: ServiceAtOnce) -> Status:
    """The kernels are loaded, and it is not stopping. Calls that bring their data need no more."""
    if not service.started.is_set():
        raise UnavailableError("The kernels are still loading. Try again shortly.")
    if service.is_draining:
        raise UnavailableError("This server is stopping. Call another.")
    return Status(status="serving")


@router.get(
    "/ready", operation_id="ready", summary="Whether it can take work", responses=problems(503)
)
async def ready(service: ServiceAtOnce) -> Status:
    """It is serving, and the database and the store can be written."""
    await serving(service)
    with move_on_after(_PATIENCE_SECONDS):
        await to_thread.run_sync(service.stores.check, abandon_on_cancel=True)
        return Status(status="ready")
    raise UnavailableError("The database or the store is not answering. Try again shortly.")


@monitoring.get(
    "/metrics",
    operation_id="metrics",
    summary="Prometheus metrics",
    response_class=PlainTextResponse,
)
def metrics(service: ServiceAtOnce) -> PlainTextResponse:
    """This process's, and the depth of the queue, which is NaN while the database is away."""
    for status, gauge in _JOBS.items():
        try:
            gauge.set(service.records.count(status))
        except UnavailableError:
            gauge.set(math.nan)
    return PlainTextResponse(generate_latest(), media_type=CONTENT_TYPE_PLAIN_0_0_4)
