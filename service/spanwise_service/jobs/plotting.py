"""A finished job as a picture."""

from spanwise_service.jobs.job_files import JobFiles
from spanwise_service.operations.pictures import draw
from spanwise_service.runtime.settings import Settings
from spanwise_service.storage.file_store import Files


def plot(
    settings: Settings,
    job_id: str,
    attempt: str,
    kind: str | None,
    format: str,
    features: list[str],
) -> bytes:
    """This runs in a helper process, since Matplotlib holds the GIL and is not safe in threads."""
    files = JobFiles(Files(settings), job_id)
    reply, operation = files.read_result(attempt).document(), files.read_operation()
    return draw(operation.sets_to_draw(reply), reply, kind, format, features)
