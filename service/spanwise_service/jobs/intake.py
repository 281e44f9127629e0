"""Accepts a job: its input is in the store, and it is in the queue, before the caller is told."""

import time
from hashlib import sha256
from typing import Any

import sqlalchemy as sa

from spanwise_service.errors import RefusalError
from spanwise_service.jobs.files import JobFiles, input_archive
from spanwise_service.jobs.queue import Queue
from spanwise_service.jobs.records import Record, find_by_key
from spanwise_service.operations.base import Operation
from spanwise_service.schemas.jobs import Estimate, JobStatus
from spanwise_service.settings import Settings
from spanwise_service.storage.ids import new_id
from spanwise_service.storage.opening import Stores
from spanwise_service.storage.tables import JOBS, WORKERS

_DAY = 86_400


class Intake:
    def __init__(self, settings: Settings, stores: Stores, queue: Queue) -> None:
        self._settings, self._queue = settings, queue
        self._database, self._files = stores

    def submit(self, owner: str, operation: Operation[Any], key: str | None) -> Record:
        """The new job, or the one that `key` made earlier."""
        archive, cost = input_archive(owner, operation), operation.cost()
        estimate = Estimate(
            seconds=cost.seconds,
            memory_bytes=cost.memory,
            result_bytes=operation.stored_bytes(),
            reply_bytes=operation.reply_bytes(),
        )
        job = {
            "id": new_id(),
            "owner": owner,
            "kind": operation.name,
            "status": JobStatus.QUEUED,
            "estimate": estimate.model_dump(),
            "created_at": time.time(),
            "keep_seconds": self._settings.job_retention_days * _DAY or None,
            "idempotency_key": sha256(key.encode()).hexdigest() if key else None,
            "request_hash": archive.fingerprint() if key else None,
        }
        with self._database.transaction() as connection:
            if earlier := self._admit(connection, job):
                return earlier
            self._check_size(connection, estimate)
        files = JobFiles(self._files, str(job["id"]))
        files.write_input(archive)
        try:
            record = self._record(job)
        except RefusalError as refusal:
            if refusal.code != "unavailable":  # then the job may have been recorded after all
                files.delete()
            raise
        if record.id != job["id"]:
            files.delete()
        return record

    def _record(self, job: dict[str, Any]) -> Record:
        with self._database.turn() as connection:
            if earlier := self._admit(connection, job):  # it came in while we wrote the input
                return earlier
            if job["idempotency_key"]:  # an expired job may hold the key until it is cleared away
                same = (
                    JOBS.c.owner == job["owner"],
                    JOBS.c.idempotency_key == job["idempotency_key"],
                )
                connection.execute(JOBS.update().where(*same).values(idempotency_key=None))
            self._queue.add(connection, job["id"])
            return connection.execute(JOBS.insert().values(job).returning(JOBS)).one()

    def _admit(self, connection: sa.Connection, job: dict[str, Any]) -> Record | None:
        """The earlier job with this key, or None if there is room for a new one."""
        if earlier := find_by_key(connection, job["owner"], job["idempotency_key"]):
            if earlier.request_hash != job["request_hash"]:
                raise RefusalError(
                    "idempotency_conflict",
                    f"This Idempotency-Key belongs to job {earlier.id}, which had another request. "
                    "Use a new key for a new request.",
                )
            return earlier
        queued = sa.select(sa.func.count()).where(JOBS.c.status == JobStatus.QUEUED)
        if (connection.scalar(queued) or 0) >= self._settings.max_queued_jobs:
            raise RefusalError(
                "queue_full",
                f"The queue holds its limit of {self._settings.max_queued_jobs:,} jobs. "
                "Try again later.",
            )
        return None

    def _check_size(self, connection: sa.Connection, estimate: Estimate) -> None:
        settings = self._settings
        # Any worker may take the job, and theirs may not be this machine's memory.
        memory = connection.scalar(sa.select(sa.func.min(WORKERS.c.memory))) or settings.job_memory
        for code, needed, limit, unit, setting in (
            ("memory_limit", estimate.memory_bytes, memory, "bytes of memory", "MAX_MEMORY_BYTES"),
            (
                "result_too_large",
                estimate.result_bytes,
                settings.max_result_bytes,
                "bytes of storage",
                "MAX_RESULT_BYTES",
            ),
            ("too_slow", estimate.seconds, settings.job_seconds, "s", "JOB_SECONDS"),
        ):
            if needed > limit:
                raise RefusalError(
                    code,
                    f"The job would take about {needed:,.0f} {unit}, over the limit of "
                    f"{limit:,.0f}. Send less, or raise SPANWISE_{setting}.",
                )
