"""What a finished job gives."""

from typing import Annotated, Any, Literal

from anyio import to_thread
from fastapi import APIRouter, Query, Request, Response

from spanwise.errors import invalid_parameter
from spanwise_service.context import Owner, TheService
from spanwise_service.encoding import json_pieces
from spanwise_service.errors import RefusalError
from spanwise_service.helpers import in_helper
from spanwise_service.http.replies import (
    MEDIA_TYPES,
    a_file,
    attachment,
    json_response,
    problems,
    streamed,
)
from spanwise_service.jobs import outputs
from spanwise_service.jobs.finished import Finished, result_attempt
from spanwise_service.operations import OPERATIONS
from spanwise_service.operations.base import Operation
from spanwise_service.operations.hierarchical import Hierarchical, Recut
from spanwise_service.schemas.common import Double, PlotKind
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
        return Recut(job.files.read_sets()["data"], job.result.document(), k, height)

    with service.synchronous.slot():
        reply = await service.synchronous.run(await to_thread.run_sync(load), request)
    return json_response(json_pieces(reply))


_Feature = Annotated[str | None, Query(description="`boxes`: a feature. Default: interval PCA.")]


@router.get(
    "/{job_id}/download",
    operation_id="download_result",
    summary="A result as a file",
    response_class=Response,
    responses=a_file("csv", "parquet", "newick"),
)
def download_result(
    job_id: str,
    service: TheService,
    owner: Owner,
    format: Literal["csv", "parquet", "npy", "newick"] = "csv",
) -> Response:
    """`npy` is for distances, and `newick` for trees."""
    job = Finished(service.records.get(owner, job_id), service.stores.files)
    return attachment(outputs.download(job, format), f"{job.kind}-{job_id}", format)


@router.get(
    "/{job_id}/plot",
    operation_id="plot_result",
    summary="A result as a picture",
    response_class=Response,
    responses=a_file("svg", "png") | problems(429),
)
async def plot_result(
    job_id: str,
    service: TheService,
    owner: Owner,
    kind: PlotKind | None = None,
    format: Literal["svg", "png"] = "svg",
    x: _Feature = None,
    y: _Feature = None,
) -> Response:
    """By default a tree's dendrogram, a partition's boxes, and the heat map of distances."""
    attempt = result_attempt(await to_thread.run_sync(service.records.get, owner, job_id))
    features = [name for name in (x, y) if name is not None]
    with service.synchronous.slot():
        image = await in_helper(
            outputs.plot, service.settings, job_id, attempt, kind, format, features
        )
    return Response(image, media_type=MEDIA_TYPES[format])
