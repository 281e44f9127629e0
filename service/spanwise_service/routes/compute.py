"""For each operation, a route that computes it at once and one that makes it a job."""

from typing import Annotated, Any

from anyio import to_thread
from fastapi import APIRouter, Header, Request, Response

from spanwise_service.context import owner_of, service_of
from spanwise_service.encoding import json_pieces
from spanwise_service.helpers import in_helper
from spanwise_service.http.bodies import OwnBodyRoute, documented_body, read_request, to_operation
from spanwise_service.http.replies import JSON, json_response, problems
from spanwise_service.jobs.worker import wake
from spanwise_service.operations import OPERATIONS
from spanwise_service.operations.base import Operation
from spanwise_service.operations.pictures import picture_field
from spanwise_service.schemas.jobs import Job

router = APIRouter(route_class=OwnBodyRoute)

_IdempotencyKey = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key", description="Sent again with the same body, it makes no new job."
    ),
]


def _add_routes(kind: type[Operation[Any]]) -> None:
    documented = documented_body(kind)

    @router.post(
        kind.path,
        operation_id=kind.name,
        summary=kind.summary,
        tags=["compute"],
        response_model=kind.reply_type,
        responses=problems(404, 408, 413, 422, 429, 503),
    )
    async def compute(request: Request, body: documented) -> Response:  # type: ignore[valid-type]
        service, owner = await service_of(request), await owner_of(request)
        with service.synchronous.slot():
            parsed = await read_request(kind, request, service.settings)
            stored, admit = service.datasets.of(owner), service.synchronous.admit
            operation = await to_operation(kind, parsed, stored, admit)
            reply = await service.synchronous.run(operation, request)
            if operation.plot_kind:
                reply |= await in_helper(picture_field, operation.sets, reply, operation.plot_kind)
        return json_response(json_pieces(reply))

    @router.post(
        f"/jobs{kind.path}",
        operation_id=f"submit_{kind.name}",
        summary=f"{kind.summary}, as a job",
        tags=["jobs"],
        status_code=202,
        response_model=Job,
        responses=problems(404, 408, 409, 413, 422, 429, 503),
    )
    async def submit(
        request: Request,
        body: documented,  # type: ignore[valid-type]
        key: _IdempotencyKey = None,
    ) -> Response:
        service, owner = await service_of(request), await owner_of(request)
        key = request.headers.get("idempotency-key")
        with service.synchronous.slot():
            parsed = await read_request(kind, request, service.settings)
            job = Job.of(await to_thread.run_sync(service.intake.submit, owner, kind, parsed, key))
        wake()
        return Response(job.model_dump_json(), 202, {"Location": f"/jobs/{job.id}"}, JSON)


for each in OPERATIONS.values():
    _add_routes(each)
