"""For load balancers and container runtimes."""

from fastapi import APIRouter
from fastapi.responses import RedirectResponse

from spanwise_service.schemas.replies import Status


def probe_routes() -> APIRouter:
    router = APIRouter(tags=["probes"])

    @router.get("/health", operation_id="health", summary="Whether the process is alive")
    async def health() -> Status:
        return Status(status="ok")

    @router.get("/ready", operation_id="ready", summary="Whether it can take work")
    async def ready() -> Status:
        """The port opens only once the kernels are compiled."""
        return Status(status="ready")

    @router.get("/", include_in_schema=False)
    async def home() -> RedirectResponse:
        return RedirectResponse("docs")

    return router
