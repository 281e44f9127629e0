"""The synchronous routes: one for each operation."""

from typing import Any

from fastapi import APIRouter, Request, Response

from spanwise_service.encoding import json_pieces
from spanwise_service.http.bodies import OwnBodyRoute, documented_body, read_body, read_operation
from spanwise_service.http.replies import json_response, problems
from spanwise_service.operations import OPERATIONS
from spanwise_service.operations.base import Operation
from spanwise_service.settings import Settings
from spanwise_service.synchronous import Synchronous


def compute_routes(settings: Settings, synchronous: Synchronous) -> APIRouter:
    router = APIRouter(route_class=OwnBodyRoute, tags=["compute"])

    def add(kind: type[Operation[Any]]) -> None:
        @router.post(
            kind.path,
            operation_id=kind.name,
            summary=kind.summary,
            response_model=kind.reply_type,
            responses=problems(401, 413, 422, 429, 503),
        )
        async def compute(request: Request, body: documented_body(kind)) -> Response:  # type: ignore[valid-type]
            with synchronous.slot():
                content = await read_body(request, settings.max_body_bytes)
                operation = await read_operation(kind, content)
                # Once the body is read, the only message left to receive is the disconnection.
                reply = await synchronous.run(operation, request.receive)
            return json_response(json_pieces(reply))

    for kind in OPERATIONS.values():
        add(kind)
    return router
