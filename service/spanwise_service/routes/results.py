"""What a finished job gives."""

from typing import Annotated, Any

from anyio import to_thread
from fastapi import APIRouter, Query, Request, Response

from spanwise.errors import invalid_parameter
from spanwise_service.context import Owner, TheService
from spanwise_service.encoding import json_pieces
from spanwise_service.errors import RefusalError
from spanwise_service.http.replies import json_response, problems, streamed
from spanwise_service.jobs.finished import Finished
from spanwise_service.operations import OPERATIONS
from spanwise_service.operations.base import Operation
from spanwise_service.operations.hierarchical import Hierarchical, Recut
from spanwise_service.schemas.common import Double
from spanwise_service.schemas.replies import TreeReply

router = APIRouter(prefix="/jobs", tags=["results"], responses=problems(404, 409, 413, 422, 503))

_K = Annotated[int | None, Query(description="Exactly this many clusters.")]
_Height = Annotated[Double | None, Query(description="Or the merges up to this height.")]


def _add_result_route(kind: type[Operation[Any]]) -> None:
    @router.get(
        f"/{{job_id}}/result/{kind.name}",
        operation_id=f"get_{kind.name}_result",
        summary=f"{kind.summary}: a job's result",
        response_model=kind.reply_type,
    )
    def get_result(job_id: str, service: TheService, owner: Owner) -> Response:
        """The same body as the synchronous reply."""
        job = Finished(service.records.get(owner, job_id), service.stores.files)
        if job.kind != kind.name:
            raise RefusalError("not_found", f"This job's result is at {job.result_url}.")
        size, limit = job.estimate.reply_bytes, service.settings.max_reply_bytes
        if job.result.block_counts and size > limit:
            raise RefusalError(
                "reply_too_large",
                f"As JSON the result is about {size:,} bytes, over the limit of {limit:,}. "
                f"Download it from /jobs/{job_id}/download?format=npy.",
            )
        return streamed(job.result.json_pieces())


for each in OPERATIONS.values():
    _add_result_route(each)


@router.get(
    "/{job_id}/cut",
    operation_id="cut_tree",
    summary="Another cut of a finished tree",
    response_model=TreeReply,
    responses=problems(429),
)
async def cut_tree(
    job_id: str,
    request: Request,
    service: TheService,
    owner: Owner,
    k: _K = None,
    height: _Height = None,
) -> Response:
    """The reply that the job would have had with this `k` or `height`. Nothing is built again."""
    if k is None and height is None:
        raise invalid_parameter("k", "is missing. Give k or height.")

    def load() -> Recut:
        job = Finished(service.records.get(owner, job_id), service.stores.files)
        if job.kind != Hierarchical.name:
            raise RefusalError(
                "no_result", f"Only a tree can be cut. Submit one to /jobs{Hierarchical.path}."
            )
        return Recut(job.files.read_data(), job.result.document(), k, height)

    with service.synchronous.slot():
        reply = await service.synchronous.run(await to_thread.run_sync(load), request)
    return json_response(json_pieces(reply))
