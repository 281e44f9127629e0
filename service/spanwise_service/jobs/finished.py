"""A job that has succeeded, and so has a result and pictures to give."""

from collections.abc import Iterator

from spanwise.methods import Document
from spanwise_service.jobs.job_files import JobFiles
from spanwise_service.jobs.job_records import Record, is_finished
from spanwise_service.jobs.upgrading import FIELD_SINCE, KINDS_TO_UPGRADE, upgraded
from spanwise_service.runtime.encoding import json_pieces
from spanwise_service.runtime.refusals import RefusalError
from spanwise_service.runtime.settings import Settings
from spanwise_service.schemas.job_schemas import Job, JobStatus
from spanwise_service.storage.file_store import FileStore


class Finished:
    """The job that has this `record`. One that has not succeeded is refused."""

    def __init__(self, record: Record, store: FileStore) -> None:
        job, attempt = Job.of(record), result_attempt(record)
        self.kind, self.estimate = job.kind, job.estimate
        self.files = JobFiles(store, job.id)
        self.result = self.files.read_result(attempt)

    def reply(self) -> Document:
        """Its whole reply, as today's release would give it."""
        return _as_of_today(self.kind, self.result.document(), self.files)

    def json_pieces(self) -> Iterator[bytes]:
        """That reply as JSON. Only one that must be upgraded is held whole."""
        may_be_old = self.kind in KINDS_TO_UPGRADE and self.result.format == 1
        if may_be_old and not self.result.has_field(FIELD_SINCE):
            return json_pieces(self.reply())
        return self.result.json_pieces()


def _as_of_today(kind: str, reply: Document, files: JobFiles) -> Document:
    if kind in KINDS_TO_UPGRADE and FIELD_SINCE not in reply:
        return upgraded(reply, files.read_sets()["data"])
    return reply


def result_attempt(record: Record) -> str:
    """The attempt whose result is the job's."""
    if record.status != JobStatus.SUCCEEDED:
        raise RefusalError("no_result", _why_not(record))
    return str(record.attempt)


def _why_not(record: Record) -> str:
    job = Job.of(record)
    if job.error:
        return f"The job failed. {job.error.detail}"
    if is_finished(record):
        return "The job was canceled. Submit it again."
    return f"The job is {job.status}. GET /jobs/{job.id}?wait=60 answers when it ends."


def plot(
    settings: Settings,
    job_id: str,
    attempt: str,
    kind: str | None,
    format: str,
    features: list[str],
) -> bytes:
    """Draws the result of a job's `attempt`, as `Operation.draw` does. It runs in the pool."""
    files = JobFiles(FileStore(settings), job_id)
    reply, operation = files.read_result(attempt).document(), files.read_operation()
    return operation.draw(reply, kind, format, features)


def report(settings: Settings, job_id: str, attempt: str) -> bytes:
    """The page about the result of a job's `attempt`. It runs in the pool."""
    files = JobFiles(FileStore(settings), job_id)
    operation, reading = files.read_input()
    reply = _as_of_today(operation.method.name, files.read_result(attempt).document(), files)
    return operation.method.report(reply, reading).encode()
