"""A job, as its owner sees it."""

from datetime import UTC, datetime
from enum import StrEnum
from typing import Any, Self

from pydantic import Field

from spanwise_service.schemas.common import Number, Size, Strict
from spanwise_service.schemas.problem import Problem

AGGREGATE = "aggregate"
"""The kind of job that makes a data set of records. Every other kind is a method's name."""


class JobStatus(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELED = "canceled"


class Estimate(Strict):
    """Made before the job was accepted."""

    seconds: Number
    memory_bytes: Size = Field(description="The least that it needs.")
    input_bytes: Size = Field(description="In the store.")
    result_bytes: Size = Field(description="In the store.")
    reply_bytes: Size = Field(description="As JSON.")


class JobParts(Strict):
    """Those that workers take one by one. A small job is one part."""

    done: int
    total: int = Field(description="It grows as each step of the job is divided.")


class Job(Strict):
    id: str
    kind: str
    status: JobStatus
    progress: Number = Field(description="0 to 1.")
    parts: JobParts
    note: str | None = Field(description="Why it is back in the queue.")
    error: Problem | None = Field(description="Why it failed.")
    result_url: str = Field(description="A path. It answers 409 until the job has succeeded.")
    estimate: Estimate
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    expires_at: datetime | None = Field(description="Null until it ends, or if kept for ever.")

    @classmethod
    def of(cls, record: Any, root_path: str = "") -> Self:
        """From its row in the database. `root_path` is the prefix that the API is served under."""
        fields = {
            name: value for name, value in record._asdict().items() if name in cls.model_fields
        }
        for name, value in fields.items():
            if name.endswith("_at") and value is not None:
                fields[name] = datetime.fromtimestamp(value, UTC)
        fields["parts"] = JobParts(done=record.parts_done, total=record.parts_total)
        return cls(**fields, result_url=f"{root_path}/jobs/{record.id}/result/{record.kind}")


class JobPage(Strict):
    jobs: list[Job] = Field(description="Newest first.")
    next_cursor: str | None = Field(description="The `cursor` of the next page, if there is one.")


# Java parses any reply as JSON unless it is declared as bytes. Plain bytes come first, since a
# generated client keeps one type, and Python's takes any `text/` for a string.
EVENT_STREAM: dict[int | str, dict[str, Any]] = {
    200: {
        "description": "Events whose `data` is a `Job`.",
        "content": {
            "application/octet-stream": {"schema": {"type": "string", "format": "binary"}},
            "text/event-stream": {"schema": {"description": "Each event. Its `data` is a `Job`."}},
        },
    }
}
"""The `responses` of the route that sends events."""
