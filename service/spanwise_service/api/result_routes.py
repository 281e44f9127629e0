"""What a finished job gives."""

from typing import Annotated, Any, Literal

from anyio import to_thread
from fastapi import APIRouter, Query, Response

from spanwise.errors import invalid_parameter
from spanwise.methods import METHODS, Progress, Recut
from spanwise_service.api.context import TheCall, TheService
from spanwise_service.api.responses import (
    MEDIA_TYPES,
    a_file,
    attachment,
    json_response,
    problems,
    streamed,
)
from spanwise_service.jobs.downloads import StoredPieces
from spanwise_service.jobs.finished import Finished, plot, report, result_attempt
from spanwise_service.jobs.job_records import Record
from spanwise_service.operations.admission import check_sync_memory
from spanwise_service.operations.operation import (
    TABLE_HELP,
    TABLES,
    Operation,
    download,
)
from spanwise_service.runtime.encoding import json_pieces
from spanwise_service.runtime.refusals import RefusalError
from spanwise_service.schemas.common import Double
from spanwise_service.schemas.dataset_schemas import Dataset
from spanwise_service.schemas.job_schemas import AGGREGATE
from spanwise_service.schemas.method_schemas import plot_kinds, reply_schema

router = APIRouter(
    prefix="/jobs", tags=["results"], responses=problems(404, 409, 413, 422, 429, 503)
)

_COPIES_TO_CUT = 3  # of the data, at the least: as they are stored, and two working ones

_K = Annotated[int | None, Query(description="Exactly this many clusters.")]
_Height = Annotated[Double | None, Query(description="Or the merges up to this height.")]


def _add_result_route(name: str, summary: str, schema: type) -> None:
    @router.get(
        f"/{{job_id}}/result/{name}",
        operation_id=f"get_{name}_result",
        summary=f"{summary}: a job's result",
        response_model=schema,
    )
    def get_result(job_id: str, service: TheService, call: TheCall) -> Response:
        """The same body as the synchronous reply."""
        record = service.records.get(call.owner, job_id)
        job = Finished(record, service.stores.files)
        if job.kind != name:
            place = service.job(record).result_url
            raise RefusalError("not_found", f"This job's result is at {place}.")
        size, limit = job.estimate.reply_bytes, service.settings.max_reply_bytes
        if job.result.block_counts and size > limit:
            raise RefusalError(
                "reply_too_large",
                f"As JSON the result is about {size:,} bytes, over the limit of {limit:,}. "
                f"Download it from /jobs/{job_id}/download?format=npy.",
            )
        return streamed(job.json_pieces())


for each in METHODS.values():
    _add_result_route(each.name, each.summary, reply_schema(each))
_add_result_route(AGGREGATE, "The new data set", Dataset)


@router.get(
    "/{job_id}/cut",
    operation_id="cut_tree",
    summary="Another cut of a finished tree",
    response_model=reply_schema(Recut),
)
async def cut_tree(
    job_id: str,
    service: TheService,
    call: TheCall,
    k: _K = None,
    height: _Height = None,
    explain: Annotated[bool, Query(description="Also explain the clusters.")] = False,
) -> Response:
    """The reply that the job would have had with this `k` or `height`. Nothing is built again."""
    if k is None and height is None:
        raise invalid_parameter("k", "is missing. Give k or height.")

    record = await to_thread.run_sync(service.records.get, call.owner, job_id)
    job = await to_thread.run_sync(Finished, record, service.stores.files)
    if job.kind != Recut.name:
        raise RefusalError("no_result", f"Only a tree can be cut. Submit one to /jobs{Recut.path}.")
    check_sync_memory(_COPIES_TO_CUT * job.estimate.input_bytes, Recut.path, call.settings)

    def load(progress: Progress) -> Operation:
        sets = job.files.read_sets()
        return Operation(Recut(sets["data"], job.reply(), k, height, explain), sets)

    _, reply = await call.compute(Recut.path, load)
    return json_response(json_pieces(reply))


def _of_a_method(service: TheService, call: TheCall, job_id: str) -> Record:
    """The record of a job whose result has files and pictures."""
    record = service.records.get(call.owner, job_id)
    if record.kind not in METHODS:
        raise RefusalError(
            "no_result",
            f"This job has only {service.job(record).result_url}. A data set that it has made is "
            "under /datasets.",
        )
    return record


_FORMATS = dict.fromkeys(format for method in METHODS.values() for format in method.formats)
_Format: Any = Literal[*_FORMATS]
_Table: Any = Literal[*TABLES.values]
_PlotKind: Any = plot_kinds()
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
    call: TheCall,
    format: _Format = "csv",
    table: Annotated[_Table, Query(description=TABLE_HELP)] = "objects",
) -> Response:
    """`npy` is for distances, and `newick` for trees."""
    job = Finished(_of_a_method(service, call, job_id), service.stores.files)
    pieces = download(METHODS[job.kind], StoredPieces(job), "format", format, table)
    return attachment(pieces, f"{job.kind}-{job_id}", format)


@router.get(
    "/{job_id}/plot",
    operation_id="plot_result",
    summary="A result as a picture",
    response_class=Response,
    responses=a_file("svg", "png"),
)
async def plot_result(
    job_id: str,
    service: TheService,
    call: TheCall,
    kind: _PlotKind | None = None,
    format: Literal["svg", "png"] = "svg",
    x: _Feature = None,
    y: _Feature = None,
) -> Response:
    """By default a tree's dendrogram, a partition's boxes, and the heat map of distances."""
    attempt = result_attempt(await to_thread.run_sync(_of_a_method, service, call, job_id))
    features = [name for name in (x, y) if name is not None]
    image = await call.in_process_pool(
        plot, service.settings, job_id, attempt, kind and kind.value, format, features
    )
    return Response(image, media_type=MEDIA_TYPES[format])


@router.get(
    "/{job_id}/report",
    operation_id="report_result",
    summary="A result as a page to hand on",
    response_class=Response,
    responses=a_file("html"),
)
async def report_result(job_id: str, service: TheService, call: TheCall) -> Response:
    """One HTML file that needs no network. The job need not have asked for `explain`."""
    attempt = result_attempt(await to_thread.run_sync(_of_a_method, service, call, job_id))
    page = await call.in_process_pool(report, service.settings, job_id, attempt)
    return Response(page, media_type=MEDIA_TYPES["html"])
