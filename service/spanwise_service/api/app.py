"""Puts the routes together."""

from importlib.metadata import version

from fastapi import Depends, FastAPI, Request, Response
from fastapi.responses import RedirectResponse
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline
from starlette.requests import ClientDisconnect

from spanwise_service.api import (
    compute_routes,
    dataset_routes,
    job_routes,
    probe_routes,
    result_routes,
)
from spanwise_service.api.access import DOCS_FILES, Access
from spanwise_service.api.middleware import HoldUntilSent
from spanwise_service.api.openapi import suit_generators
from spanwise_service.api.responses import problem_response, problems
from spanwise_service.runtime.refusals import EXPECTED
from spanwise_service.runtime.settings import Settings

_CLIENT_CLOSED_REQUEST = 499
_DESCRIPTION = """Each cell of the data is a range, `[lower, upper]`. Every **compute** route
answers at once, and has a twin under **jobs** for larger work. Errors are RFC 9457 problems, whose
`detail` names the place and the remedy."""


def create_app(settings: Settings) -> FastAPI:
    """To serve it, put a `Service` in its `state.service`."""
    app = FastAPIOffline(
        title="Spanwise",
        summary="Distances and clustering for interval data.",
        description=_DESCRIPTION,
        version=version("spanwise"),
        redoc_url=None,
        static_url=DOCS_FILES,
        swagger_ui_parameters={"validatorUrl": None},
        separate_input_output_schemas=False,
    )
    # `Access` checks the key. This only tells the OpenAPI document about it.
    keyed = [Depends(HTTPBearer(auto_error=False, description="Needed if the server has keys."))]
    routers = (
        compute_routes.router,
        dataset_routes.uploads,
        dataset_routes.as_jobs,
        dataset_routes.router,
        job_routes.router,
        result_routes.router,
    )
    for router in (*routers, probe_routes.monitoring):
        app.include_router(router, dependencies=keyed, responses=problems(401, 403))
    app.include_router(probe_routes.router)
    app.add_route("/", _lead_to_the_docs, include_in_schema=False)
    app.add_middleware(HoldUntilSent)
    app.add_middleware(Access, settings=settings)
    _handle_errors(app)
    suit_generators(app.openapi())
    return app


def create_worker_app() -> FastAPI:
    """Only the probes and the metrics, which hold nothing of any owner's."""
    app = FastAPI(openapi_url=None)
    app.include_router(probe_routes.router)
    app.include_router(probe_routes.monitoring)
    _handle_errors(app)
    return app


def _handle_errors(app: FastAPI) -> None:
    for kind in (*EXPECTED, Exception):
        app.add_exception_handler(kind, _answer_with_problem)
    app.add_exception_handler(ClientDisconnect, _answer_nobody)


async def _lead_to_the_docs(request: Request) -> Response:
    return RedirectResponse(f"{request.scope['root_path']}/docs")


async def _answer_with_problem(request: Request, error: Exception) -> Response:
    return problem_response(error)


async def _answer_nobody(request: Request, error: Exception) -> Response:
    return Response(status_code=_CLIENT_CLOSED_REQUEST)
