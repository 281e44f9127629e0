"""Puts the service together."""

import gc
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from anyio import create_task_group, to_thread
from fastapi import Depends, FastAPI, Request, Response
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline
from starlette.requests import ClientDisconnect

import spanwise
from spanwise_service.errors import EXPECTED
from spanwise_service.http.access import DOCS_FILES, Access
from spanwise_service.http.bodies import start_reader
from spanwise_service.http.replies import problem_response, use_problem_media_type
from spanwise_service.routes.compute import compute_routes
from spanwise_service.routes.probes import probe_routes
from spanwise_service.settings import Settings
from spanwise_service.synchronous import Synchronous

_log = logging.getLogger("spanwise")
_CLIENT_CLOSED_REQUEST = 499


def create_app(settings: Settings) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        if settings.threads:
            spanwise.set_threads(settings.threads)
        _log.info("Loading the kernels. A first start is compiling them, which takes about 20 s.")
        async with create_task_group() as starting:
            starting.start_soon(start_reader)
            starting.start_soon(to_thread.run_sync, spanwise.warm_up)
        gc.freeze()  # Numba leaves so many objects that one full collection takes 100 ms
        yield

    app = FastAPIOffline(
        title="Spanwise",
        summary="Distances and clustering for interval data.",
        version=version("spanwise"),
        lifespan=lifespan,
        redoc_url=None,
        static_url=DOCS_FILES,
        swagger_ui_parameters={"validatorUrl": None},
        separate_input_output_schemas=False,
    )
    # `Access` checks the key. This only tells the OpenAPI document about it.
    keyed = [Depends(HTTPBearer(auto_error=False, description="Needed if the server has keys."))]
    app.include_router(compute_routes(settings, Synchronous(settings)), dependencies=keyed)
    app.include_router(probe_routes())
    app.add_middleware(Access, settings=settings)
    for kind in (*EXPECTED, Exception):
        app.add_exception_handler(kind, _answer_with_problem)
    app.add_exception_handler(ClientDisconnect, _answer_nobody)
    use_problem_media_type(app.openapi())
    return app


async def _answer_with_problem(request: Request, error: Exception) -> Response:
    return problem_response(error)


async def _answer_nobody(request: Request, error: Exception) -> Response:
    return Response(status_code=_CLIENT_CLOSED_REQUEST)
