"""Accepts a job: its input is in the store, and it is in the queue, before the caller is told."""

import time
from collections.abc import Callable
from functools import partial
from hashlib import file_digest, sha256
from pathlib import Path
from typing import Any

import orjson
import sqlalchemy as sa

from spanwise.file_options import RecordOptions
from spanwise_service.jobs.aggregating import SECONDS_PER_BYTE
from spanwise_service.jobs.job_files import JobFiles, input_archive
from spanwise_service.jobs.job_records import Record, count_jobs, find_by_key
from spanwise_service.jobs.queue import Queue
from spanwise_service.jobs.releases import RELEASE
from spanwise_service.operations.admission import check_memory, too_much
from spanwise_service.operations.operation import MethodType, Operation
from spanwise_service.operations.parsing import Parsed
from spanwise_service.runtime.refusals import RefusalError
from spanwise_service.runtime.settings import Settings
from spanwise_service.runtime.sharing import has_room
from spanwise_service.schemas.job_schemas import AGGREGATE, Estimate, JobStatus
from spanwise_service.storage import FORMAT
from spanwise_service.storage.archive import Archive
from spanwise_service.storage.catalogue import Catalogue
from spanwise_service.storage.ids import new_id
from spanwise_service.storage.opening import Stores
from spanwise_service.storage.sql_tables import JOBS, WORKERS

_DAY = 86_400
_MOST_PARTS = 1000  # in a step
_SECONDS_TO_LOAD_A_BYTE, _SECONDS_TO_WRITE_A_BYTE, _TIMES_THE_LOADING = 5e-9, 1e-9, 10


def _fingerprint(owner: str, kind: str, request: Parsed) -> str | None:
    try:
        return input_archive(owner, kind, request).fingerprint()
    except orjson.JSONEncodeError:  # a number beyond 64 bits, which the checks will name
        return None


def _fingerprint_of_files(archive: Archive, paths: list[Path]) -> str:
    digest = sha256(archive.fingerprint().encode())
    for path in paths:
        with path.open("rb") as file:
            digest.update(file_digest(file, sha256).digest())
    return digest.hexdigest()


class Intake:
    """Checks, stores and queues new jobs."""

    def __init__(
        self, settings: Settings, stores: Stores, queue: Queue, datasets: Catalogue
    ) -> None:
        self._settings, self._queue, self._datasets = settings, queue, datasets
        self._database, self._files, self._quota, self._drafts = stores

    def submit(self, owner: str, kind: MethodType, request: Parsed, key: str | None) -> Record:
        """The new job, or the one that `key` made earlier."""
        job = self._new_job(owner, kind.name, key, partial(_fingerprint, owner, kind.name, request))
        # Before anything is loaded, since an earlier job outlives the data set that it was given.
        with self._database.transaction() as connection:
            if earlier := self._admit(connection, job):
                return earlier
        if not request.is_at_hand:
            request.check_outline(kind, partial(self._datasets.outline, owner), self._estimate)
        reading = None
        if "data" in request.stored:
            summary = self._datasets.get(owner, request.stored["data"])
            reading = summary.model_dump(mode="json", exclude={"features", "keys"})
        operation = request.complete(kind, self._datasets.load)
        estimate = self._estimate(operation)
        whole = Parsed(request.options, dict(operation.sets), {})
        archive = input_archive(owner, kind.name, whole, reading)
        job["estimate"] = estimate.model_dump() | {"input_bytes": archive.size}
        job["parts_wanted"] = self._parts_wanted(
            estimate.seconds + estimate.result_bytes * _SECONDS_TO_WRITE_A_BYTE,
            archive.size * _SECONDS_TO_LOAD_A_BYTE,
        )
        with self._quota.claim(owner, archive.size + estimate.result_bytes):
            return self._store(job, lambda files: files.write_input(archive))

    def submit_records(
        self,
        owner: str,
        files: list[tuple[str, Path]],
        options: dict[str, Any],
        unpacked: int,
        key: str | None,
    ) -> Record:
        """As `submit`, to aggregate `files`: names and paths, of about so many bytes `unpacked`."""
        RecordOptions(**options)
        sizes = [(name, path.stat().st_size) for name, path in files]
        archive = Archive(
            {"owner": owner, "kind": AGGREGATE, "options": options, "files": sizes}, {}
        )
        paths, size = [path for _, path in files], sum(size for _, size in sizes)
        job = self._new_job(owner, AGGREGATE, key, partial(_fingerprint_of_files, archive, paths))
        with self._database.transaction() as connection:
            if earlier := self._admit(connection, job):
                return earlier
        seconds = self._seconds_allowed(unpacked * SECONDS_PER_BYTE)
        job["estimate"] = Estimate(
            seconds=seconds,
            memory_bytes=0,
            input_bytes=size,
            result_bytes=unpacked // 2,
            reply_bytes=0,
        ).model_dump()
        job["parts_wanted"] = self._parts_wanted(seconds, 0)
        with self._quota.claim(owner, size + unpacked // 2):
            return self._store(job, lambda stored: stored.write_sources(archive, paths))

    def _seconds_allowed(self, estimate: float) -> float:
        """The `estimate` for this machine. It refuses one that is over the limit."""
        seconds, most = self._settings.seconds_here(estimate), self._settings.job_seconds
        if seconds > most:
            raise too_much("too_slow", seconds, most, "s", "raise SPANWISE_JOB_SECONDS")
        return seconds

    def _new_job(
        self, owner: str, kind: str, key: str | None, fingerprint: Callable[[], str | None]
    ) -> dict[str, Any]:
        return {
            "id": new_id(),
            "owner": owner,
            "kind": kind,
            "format": FORMAT,
            "release": RELEASE,
            "status": JobStatus.QUEUED,
            "created_at": time.time(),
            "keep_seconds": self._settings.job_retention_days * _DAY or None,
            "idempotency_key": sha256(key.encode()).hexdigest() if key else None,
            "request_hash": fingerprint() if key else None,
        }

    def _parts_wanted(self, seconds: float, seconds_to_load: float) -> int:
        """For work of so many `seconds`. Each part loads the input again, which must be little."""
        each = max(self._settings.part_seconds, _TIMES_THE_LOADING * seconds_to_load)
        return max(1, min(int(seconds / each), _MOST_PARTS))

    def _store(self, job: dict[str, Any], write: Callable[[JobFiles], None]) -> Record:
        files = JobFiles(self._files, job["id"])
        record = None
        self._drafts.begin(files.folder)
        try:
            write(files)
            record = self._record(job, files.folder)
            return record
        finally:
            if record is None or record.id != job["id"]:
                self._drafts.discard(files.folder)

    def _record(self, job: dict[str, Any], folder: str) -> Record:
        with self._database.turn() as connection:
            if earlier := self._admit(connection, job):  # it came in while we wrote the input
                return earlier
            if job["idempotency_key"]:  # an expired job may hold the key until it is cleared away
                same = (
                    JOBS.c.owner == job["owner"],
                    JOBS.c.idempotency_key == job["idempotency_key"],
                )
                connection.execute(JOBS.update().where(*same).values(idempotency_key=None))
            self._drafts.adopt(connection, folder)
            self._queue.add(connection, job["id"], job["owner"])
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
        queued, limit = count_jobs(connection, JobStatus.QUEUED), self._settings.max_queued_jobs
        is_shared = self._settings.has_several_owners
        if not has_room(queued[job["owner"]], limit - queued.total(), is_shared):
            share = "your share of its" if is_shared else "its"
            raise RefusalError(
                "queue_full", f"The queue holds {share} limit of {limit:,} jobs. Try again later."
            )
        return None

    def _estimate(self, operation: Operation) -> Estimate:
        """Refuses what no worker could finish."""
        settings, cost, size = self._settings, operation.cost, operation.method.stored_bytes()
        with self._database.transaction() as connection:
            # Any worker may take the job, and theirs may not be this machine's memory.
            memory = connection.scalar(sa.select(sa.func.min(WORKERS.c.memory)))
        check_memory(operation, memory or settings.job_memory)
        room = min(settings.max_result_bytes, self._files.capacity())
        if size > room:
            remedy = "give the store more room, and SPANWISE_MAX_RESULT_BYTES with it"
            raise too_much("result_too_large", size, room, "bytes of storage", remedy)
        return Estimate(
            seconds=self._seconds_allowed(cost.seconds),
            memory_bytes=cost.memory,
            input_bytes=0,  # it is known once the input has been packed
            result_bytes=size,
            reply_bytes=operation.method.reply_bytes(),
        )
