"""Removes the files of a job that nothing needs any more."""

import sqlalchemy as sa

from spanwise_service.jobs.job_files import JobFiles
from spanwise_service.jobs.job_records import is_finished
from spanwise_service.schemas.job_schemas import AGGREGATE, JobStatus
from spanwise_service.storage.opening import Stores
from spanwise_service.storage.sql_tables import JOBS, PARTS


def clear_up(stores: Stores, job_id: str) -> None:
    """Leaves the job's input, its result, its finished parts, and what is now being written."""
    files = JobFiles(stores.files, job_id)
    written = files.attempts()  # listed first, so that none is newer than the records
    with stores.database.transaction() as connection:
        job = connection.execute(JOBS.select().where(JOBS.c.id == job_id)).first()
        of_parts = sa.select(PARTS.c.attempt).where(PARTS.c.job_id == job_id)
        in_use = set(connection.scalars(of_parts) if job and job.step else ())
    if job is None:
        files.delete()
        return
    if job.status in (JobStatus.RUNNING, JobStatus.SUCCEEDED):
        in_use.add(job.attempt)
    elif is_finished(job):
        in_use.clear()
    for attempt in set(written) - in_use:
        files.delete_result(attempt)
    if job.kind == AGGREGATE and is_finished(job):
        files.delete_sources()
