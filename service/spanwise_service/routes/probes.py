"""For load balancers and container runtimes."""

from anyio import move_on_after, to_thread
from fastapi import APIRouter
from fastapi.responses import RedirectResponse

from spanwise_service.context import TheService
from spanwise_service.errors import UnavailableError
from spanwise_service.http.replies import problems
from spanwise_service.schemas.replies import Status

router = APIRouter(tags=["probes"])

_PATIENCE_SECONDS = 4


@router.get("/health", operation_id="health", summary="Whether the process is alive")
async def health() -> Status:
    return Status(status="ok")


@router.get(
    "/ready", operation_id="ready", summary="Whether it can take work", responses=problems(503)
)
async def ready(service: TheService) -> Status:
    """The database and the store can be written. The kernels load before the port opens."""
    with move_on_after(_PATIENCE_SECONDS):
        await to_thread.run_sync(service.stores.check, abandon_on_cancel=True)
        return Status(status="ready")
    raise UnavailableError("The database or the store is not answering. Try again shortly.")


@router.get("/", include_in_schema=False)
async def home() -> RedirectResponse:
    return RedirectResponse("docs")
