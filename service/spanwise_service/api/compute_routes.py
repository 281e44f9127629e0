"""For each method, a route that computes it at once and one that makes it a job."""

from functools import partial

from anyio import to_thread
from fastapi import APIRouter, Request, Response

from spanwise.methods import METHODS, Blocks, Document
from spanwise_service.api.bodies import OwnBodyRoute, documented_body, read_request
from spanwise_service.api.calls import Call
from spanwise_service.api.context import Service, begin_call, service_of
from spanwise_service.api.responses import json_response, problems
from spanwise_service.api.submitting import IdempotencyKey, accepted
from spanwise_service.operations.admission import admit
from spanwise_service.operations.operation import MethodType
from spanwise_service.runtime.encoding import json_pieces
from spanwise_service.schemas.job_schemas import Job
from spanwise_service.schemas.method_schemas import reply_schema

router = APIRouter(route_class=OwnBodyRoute)

_CHECKED_IN_PLACE = 5000


def _add_routes(kind: MethodType) -> None:
    documented = documented_body(kind)

    @router.post(
        kind.path,
        operation_id=kind.name,
        summary=kind.summary,
        tags=["compute"],
        response_model=reply_schema(kind),
        responses=problems(404, 408, 413, 422, 429, 503),
    )
    async def compute(request: Request, body: documented) -> Response:  # type: ignore[valid-type]
        reply = await _compute(kind, await service_of(request), await begin_call(request))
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
        key: IdempotencyKey = None,
    ) -> Response:
        service, call = await service_of(request), await begin_call(request)
        parsed, key = await read_request(kind, call), request.headers.get("idempotency-key")
        accept = partial(service.intake.submit, call.owner, kind, parsed, key)
        if parsed.is_at_hand:
            return accepted(service, await to_thread.run_sync(accept))
        return accepted(service, await call.on_thread(call.capacity.copying, accept))


async def _compute(kind: MethodType, service: Service, call: Call) -> Document:
    parsed = await read_request(kind, call)
    prepare = partial(parsed.complete, kind, service.datasets.load)
    if parsed.is_at_hand and len(parsed.sets["data"]) <= _CHECKED_IN_PLACE:
        reply = await call.compute_here_if_short(operation := prepare())
    elif parsed.is_at_hand:  # a refusal need not wait for a turn to compute
        checked = await call.on_thread(call.capacity.parsing, prepare)
        await call.on_thread(call.capacity.parsing, partial(admit, checked, call.settings))
        operation, reply = await call.compute(kind.path, lambda _: checked)
    else:
        outline_of = partial(service.datasets.outline, call.owner)
        check = partial(
            parsed.check_outline, kind, outline_of, partial(admit, settings=call.settings)
        )
        if parsed.stored:
            await to_thread.run_sync(check)
            for dataset_id in parsed.stored.values():
                await to_thread.run_sync(service.datasets.reach, dataset_id)
        else:
            await call.on_thread(call.capacity.parsing, check)
        operation, reply = await call.compute(kind.path, prepare)
    # Blocks come last, as in a job's result. No picture needs them.
    blocks = {name: value for name, value in reply.items() if isinstance(value, Blocks)}
    rest = {name: value for name, value in reply.items() if name not in blocks}
    if operation.plot_kind:
        rest |= await call.in_process_pool(operation.picture_field, rest)
    return rest | blocks


for each in METHODS.values():
    _add_routes(each)
