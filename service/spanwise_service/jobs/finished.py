"""A job that has succeeded, and so has a result and pictures to give."""

from spanwise_service.jobs.job_files import JobFiles
from spanwise_service.jobs.job_records import Record, is_finished
from spanwise_service.operations.pictures import draw
from spanwise_service.runtime.refusals import RefusalError
from spanwise_service.runtime.settings import Settings
from spanwise_service.schemas.job_schemas import Job, JobStatus
from spanwise_service.storage.file_store import FileStore


class Finished:
    def __init__(self, record: Record, store: FileStore) -> None:
        job, attempt = Job.of(record), result_attempt(record)
        self.kind, self.estimate = job.kind, job.estimate
        self.files = JobFiles(store, job.id)
        self.result = self.files.read_result(attempt)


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
    """This runs in a helper process, since Matplotlib holds the GIL and is not safe in threads."""
    files = JobFiles(FileStore(settings), job_id)
    reply, operation = files.read_result(attempt).document(), files.read_operation()
    return draw(operation.sets_to_draw(reply), reply, kind, format, features)
