"""Uploading, aggregating, listing and deleting data sets."""

from functools import partial
from typing import Annotated, Any, Literal

from anyio import to_thread
from fastapi import APIRouter, Form, Request, Response
from fastapi.openapi.models import Example

from spanwise_service.api.bodies import OwnBodyRoute
from spanwise_service.api.context import Owner, TheCall, TheService, begin_call, service_of
from spanwise_service.api.paging import Cursor, Limit, next_cursor
from spanwise_service.api.responses import JSON, a_file, attachment, problems, streamed
from spanwise_service.api.submitting import IdempotencyKey, accepted
from spanwise_service.api.uploads import received
from spanwise_service.jobs.aggregating import likely_bytes
from spanwise_service.operations.ingest import ingest
from spanwise_service.schemas.dataset_schemas import (
    AggregateUpload,
    Dataset,
    DatasetPage,
    IntervalOptions,
    IntervalUpload,
    RecordOptions,
)
from spanwise_service.schemas.job_schemas import Job
from spanwise_service.schemas.object_schemas import Data
from spanwise_service.storage.as_json import data_json
from spanwise_service.storage.ids import new_id

router = APIRouter(prefix="/datasets", tags=["datasets"], responses=problems(422, 503))
uploads = APIRouter(
    prefix="/datasets",
    tags=["datasets"],
    route_class=OwnBodyRoute,
    responses=problems(408, 413, 422, 429, 503),
)
as_jobs = APIRouter(
    prefix="/jobs/datasets",
    tags=["jobs"],
    route_class=OwnBodyRoute,
    responses=problems(408, 409, 413, 422, 429, 503),
)


def _multipart(file: str, **fields: object) -> Any:
    example = Example(summary="A small CSV file", value={"file": [file], **fields})
    return Form(media_type="multipart/form-data", openapi_examples={"csv": example})


_INTERVALS = _multipart("city,t_min,t_max\nOslo,-7,22\nRome,3,31\n")
_RECORDS = _multipart("city,t\nOslo,-7\nOslo,22\nRome,3\nRome,31\n", group_by=["city"])


@uploads.post(
    "",
    operation_id="upload_dataset",
    summary="Store a file of intervals",
    status_code=201,
    response_model=Dataset,
)
async def upload_dataset(request: Request, form: Annotated[IntervalUpload, _INTERVALS]) -> Response:
    return await _store(request, are_records=False)


@uploads.post(
    "/aggregate",
    operation_id="aggregate_dataset",
    summary="Turn raw records into intervals, and store those",
    status_code=201,
    response_model=Dataset,
)
async def aggregate_dataset(
    request: Request, form: Annotated[AggregateUpload, _RECORDS]
) -> Response:
    """One object for each group, with each cell's mean and standard deviation."""
    return await _store(request, are_records=True)


@as_jobs.post(
    "/aggregate",
    operation_id="submit_aggregate",
    summary="Turn raw records into intervals, as a job",
    status_code=202,
    response_model=Job,
)
async def submit_aggregate(
    request: Request, form: Annotated[AggregateUpload, _RECORDS], key: IdempotencyKey = None
) -> Response:
    """For more records than fit in memory. Its result is the summary of the new data set."""
    service, call = await service_of(request), await begin_call(request)
    async with received(request, RecordOptions, service.settings, "max_job_upload_bytes") as upload:
        unpacked = await call.in_process_pool(likely_bytes, upload.files)
        key = request.headers.get("idempotency-key")
        accept = partial(service.intake.submit_records, call.owner, *upload, unpacked, key)
        return accepted(service, await to_thread.run_sync(accept))


async def _store(request: Request, are_records: bool) -> Response:
    service, call, dataset_id = await service_of(request), await begin_call(request), new_id()
    settings, datasets, owner = service.settings, service.datasets, call.owner
    form = RecordOptions if are_records else IntervalOptions
    async with received(request, form, settings) as (files, options):
        await to_thread.run_sync(datasets.begin, owner, dataset_id)
        try:
            summary = await call.in_process_pool(
                ingest, settings, owner, dataset_id, files, are_records, options
            )
            dataset = await to_thread.run_sync(datasets.add, owner, dataset_id, summary)
        except BaseException:
            await to_thread.run_sync(datasets.abandon, dataset_id)
            raise
    location = f"{settings.root_path}/datasets/{dataset_id}"
    return Response(dataset.model_dump_json(), 201, {"Location": location}, JSON)


@router.get(
    "",
    operation_id="list_datasets",
    summary="Your data sets, newest first",
    responses=problems(429),
)
def list_datasets(
    service: TheService, call: TheCall, limit: Limit = 50, cursor: Cursor = None
) -> DatasetPage:
    found = service.datasets.page(call.owner, cursor, limit + 1)
    return DatasetPage(datasets=found[:limit], next_cursor=next_cursor(found, limit))


@router.get(
    "/{dataset_id}",
    operation_id="get_dataset",
    summary="A data set's summary",
    responses=problems(404),
)
def get_dataset(dataset_id: str, service: TheService, owner: Owner) -> Dataset:
    return service.datasets.get(owner, dataset_id)


@router.get(
    "/{dataset_id}/data",
    operation_id="get_dataset_data",
    summary="A data set, as a request's `data`",
    response_model=Data,
    responses=problems(404, 429),
)
def get_dataset_data(dataset_id: str, service: TheService, call: TheCall) -> Response:
    return streamed(data_json(service.datasets.pieces(call.owner, dataset_id)))


@router.get(
    "/{dataset_id}/download",
    operation_id="download_dataset",
    summary="A data set as a file",
    response_class=Response,
    responses=a_file("csv", "parquet") | problems(404, 429),
)
def download_dataset(
    dataset_id: str, service: TheService, call: TheCall, format: Literal["csv", "parquet"] = "csv"
) -> Response:
    """A row for each object, with its keys. Uploaded again, it gives the same data."""
    from spanwise import export, tables  # Polars is loaded only if it is wanted

    table = tables.table_of_parts(service.datasets.pieces(call.owner, dataset_id).objects)
    return attachment(export.WRITERS[format](table), f"dataset-{dataset_id}", format)


@router.delete(
    "/{dataset_id}",
    operation_id="delete_dataset",
    summary="Remove a data set",
    status_code=204,
    responses=problems(404),
)
def delete_dataset(dataset_id: str, service: TheService, owner: Owner) -> None:
    """Jobs that were already accepted are not affected."""
    service.datasets.delete(owner, dataset_id)
