"""What the routes that make jobs share."""

from typing import Annotated

from fastapi import Header, Response

from spanwise_service.api.context import Service
from spanwise_service.api.responses import JSON
from spanwise_service.jobs.job_records import Record
from spanwise_service.jobs.worker import wake

IdempotencyKey = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key", description="Sent again with the same body, it makes no new job."
    ),
]


def accepted(service: Service, record: Record) -> Response:
    """The 202 for the job that has this `record`."""
    wake()
    location = f"{service.settings.root_path}/jobs/{record.id}"
    return Response(service.job(record).model_dump_json(), 202, {"Location": location}, JSON)
