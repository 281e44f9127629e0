"""The jobs' records, as their owners see and change them."""

import time
from collections import Counter
from collections.abc import Collection
from typing import Any

import sqlalchemy as sa

from spanwise_service.runtime.refusals import RefusalError
from spanwise_service.schemas.job_schemas import JobStatus
from spanwise_service.storage.database import Database
from spanwise_service.storage.ids import is_id
from spanwise_service.storage.sql_tables import JOBS, PARTS

Record = sa.Row[*tuple[Any, ...]]

UNFINISHED = JOBS.c.status.in_([JobStatus.QUEUED, JobStatus.RUNNING])


def ending(status: JobStatus) -> dict[str, Any]:
    """The values that finish a job, and start the time for which it is kept."""
    now = time.time()
    return {
        "status": status,
        "note": None,
        "finished_at": now,
        "expires_at": JOBS.c.keep_seconds + now,
    }


def is_finished(record: Record) -> bool:
    """Whether the job of this `record` has ended, in any way."""
    return record.status not in (JobStatus.QUEUED, JobStatus.RUNNING)


def no_such_job() -> RefusalError:
    """The refusal for a job that is gone, or is another owner's."""
    return RefusalError(
        "not_found", "There is no such job: it may have expired. GET /jobs lists yours."
    )


def _unexpired() -> sa.ColumnElement[bool]:
    return JOBS.c.expires_at.is_(None) | (JOBS.c.expires_at > time.time())


def _visible_to(owner: str) -> sa.ColumnElement[bool]:
    return (JOBS.c.owner == owner) & _unexpired()


def find_by_key(connection: sa.Connection, owner: str, key: str | None) -> Record | None:
    """The `owner`'s job that has this hashed idempotency `key`, if any."""
    if key is None:
        return None
    query = JOBS.select().where(_visible_to(owner), JOBS.c.idempotency_key == key)
    return connection.execute(query).first()


def count_jobs(connection: sa.Connection, status: JobStatus) -> Counter[str]:
    """How many each owner has."""
    query = sa.select(JOBS.c.owner, sa.func.count()).where(JOBS.c.status == status)
    return Counter(dict(connection.execute(query.group_by("owner")).all()))


class Records:
    """The table of jobs."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, owner: str, job_id: str) -> Record:
        """The record of an `owner`'s job, or else a 404."""
        record = None
        if is_id(job_id):
            with self._database.transaction() as connection:
                query = JOBS.select().where(_visible_to(owner), JOBS.c.id == job_id)
                record = connection.execute(query).first()
        if record is None:
            raise no_such_job()
        return record

    def by_id(self, job_ids: Collection[str]) -> dict[str, Record]:
        """Those of the jobs that are still there, whoever's they are."""
        with self._database.transaction() as connection:
            query = JOBS.select().where(_unexpired(), JOBS.c.id.in_(job_ids))
            return {record.id: record for record in connection.execute(query)}

    def page(
        self, owner: str, status: JobStatus | None, before: str | None, count: int
    ) -> list[Record]:
        """Newest first."""
        query = JOBS.select().where(_visible_to(owner)).order_by(JOBS.c.id.desc()).limit(count)
        if status:
            query = query.where(JOBS.c.status == status)
        if before:
            query = query.where(JOBS.c.id < before)
        with self._database.transaction() as connection:
            return list(connection.execute(query))

    def count(self, status: JobStatus) -> int:
        """Of every owner."""
        with self._database.transaction() as connection:
            return count_jobs(connection, status).total()

    def cancel(self, owner: str, job_id: str) -> Record:
        """Its worker notices when it next reports progress. A finished job stays as it is."""
        self.get(owner, job_id)
        with self._database.transaction() as connection:
            unfinished = JOBS.update().where(JOBS.c.id == job_id, UNFINISHED)
            connection.execute(unfinished.values(ending(JobStatus.CANCELED)))
        return self.get(owner, job_id)

    def expire(self, job_id: str) -> None:
        """Stops a job and hides it, as the first step of deleting it."""
        with self._database.transaction() as connection:
            values = {"status": JobStatus.CANCELED, "expires_at": 0}
            connection.execute(JOBS.update().where(JOBS.c.id == job_id).values(values))

    def expired(self, count: int) -> list[str]:
        """The ids of up to `count` jobs that are past their time."""
        query = sa.select(JOBS.c.id).where(JOBS.c.expires_at <= time.time()).limit(count)
        with self._database.transaction() as connection:
            return list(connection.scalars(query))

    def forget(self, job_id: str) -> None:
        """Deletes a job's record, once its files are gone."""
        with self._database.transaction() as connection:
            connection.execute(JOBS.delete().where(JOBS.c.id == job_id))
            connection.execute(PARTS.delete().where(PARTS.c.job_id == job_id))
