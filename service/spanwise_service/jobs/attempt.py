"""One go at a job, on the worker's side: claim it, watch its process, and record how it ended.

A job can be started twice, as when a worker that was thought dead is only slow. Each change to the
record therefore names its attempt, and only the latest attempt's changes apply.
"""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

import sqlalchemy as sa

from spanwise_service.jobs.child import Done, Task, compute
from spanwise_service.jobs.job_files import JobFiles
from spanwise_service.jobs.job_records import UNFINISHED, Record, ending
from spanwise_service.jobs.processes import PROCESSES, processor_seconds
from spanwise_service.jobs.queue import Queue
from spanwise_service.operations.admission import OVERRUN
from spanwise_service.runtime.monitoring import JOB_SECONDS, JOB_WAIT_SECONDS
from spanwise_service.runtime.refusals import RefusalError, UnavailableError, to_problem
from spanwise_service.runtime.settings import Settings
from spanwise_service.schemas.job_schemas import JobStatus
from spanwise_service.schemas.problem import Problem
from spanwise_service.storage.ids import new_id
from spanwise_service.storage.opening import Stores
from spanwise_service.storage.sql_tables import JOBS

_log = logging.getLogger("spanwise")

MOST_CRASHES = 3
MOST_STARTS = 10
_WATCH_SECONDS = 0.2
_RETRY_SECONDS = 0.5
_LONGEST_WAIT_FOR_THE_STORE = 60


class Interrupted(BaseException):
    """The worker is stopping. Not an `Exception`, so DBOS leaves the job for another to recover."""


class _SupersededError(Exception):
    """The job was canceled or deleted, or another attempt has it."""


class Attempt:
    """One go at the job `job_id`. It gives up once `stopping` is set."""

    def __init__(
        self,
        job_id: str,
        settings: Settings,
        stores: Stores,
        queue: Queue,
        stopping: threading.Event,
    ) -> None:
        self._id, self._job_id, self._stopping = new_id(), job_id, stopping
        self._settings, self._database, self._queue = settings, stores.database, queue
        self._files = JobFiles(stores.files, job_id)

    def run(self) -> None:
        """Claims the job, computes it in another process, and records how that ended."""
        job, kept, outcome = self._insist(self._claim), False, "stopped"
        try:
            if job is not None:
                JOB_WAIT_SECONDS.labels(job.kind).observe(job.started_at - job.created_at)
                done = self._outcome(job)
                outcome = "crashed" if done is None else "failed" if done.problem else "succeeded"
                kept = self._insist(lambda: self._conclude(job, done))
        except _SupersededError:
            pass
        finally:
            if job is not None:
                _report(job, outcome)
            if not kept:
                with suppress(UnavailableError):  # what is left goes when the job is deleted
                    self._clear_up()

    def _claim(self) -> Record | None:
        with self._database.transaction() as connection:
            mine = JOBS.update().where(JOBS.c.id == self._job_id, UNFINISHED)
            claimed = mine.values(
                status=JobStatus.RUNNING,
                attempt=self._id,
                progress=0,
                note=None,
                started_at=time.time(),
                starts=JOBS.c.starts + 1,
            )
            return connection.execute(claimed.returning(JOBS)).first()

    def _clear_up(self) -> None:
        """Remove what attempts have written, but for a result and what a later one is writing."""
        written = self._files.attempts()  # listed first, so that none is newer than the record
        with self._database.transaction() as connection:
            job = connection.execute(JOBS.select().where(JOBS.c.id == self._job_id)).first()
        if job is None:
            self._files.delete()
            return
        in_use = job.attempt if job.status in (JobStatus.RUNNING, JobStatus.SUCCEEDED) else None
        for attempt in written:
            if attempt != in_use:
                self._files.delete_result(attempt)

    def _outcome(self, job: Record) -> Done | None:
        """None if the process died or froze."""
        if job.starts > MOST_STARTS:
            return Done(_crashed(MOST_STARTS))
        try:
            self._clear_up()  # a killed attempt's blocks may fill the room that this one needs
            return self._compute(job)
        except Interrupted:
            with suppress(UnavailableError):
                self._update(
                    job, self._waiting(job, "Its worker was stopped. It will start again.")
                )
            raise
        except UnavailableError as error:
            return Done(to_problem(error))
        except (EOFError, OSError) as error:
            _log.warning("No process could be started for job %s: %r", self._job_id, error)
            return Done(to_problem(UnavailableError("The worker cannot start a process for now.")))

    def _compute(self, job: Record) -> Done | None:
        ours, theirs = PROCESSES.Pipe()
        task = Task(self._settings, self._job_id, self._id, job.owner)
        process = PROCESSES.Process(target=compute, args=(task, theirs))
        with ours:
            with theirs:
                process.start()
            assert process.pid is not None
            try:
                return self._watch(job, ours, process.pid)
            except (EOFError, OSError) as error:
                _log.warning("The process of job %s died: %r", self._job_id, error)
                return None
            finally:
                process.kill()
                process.join()

    def _watch(self, job: Record, child: Connection, pid: int) -> Done | None:
        """None if the process froze: it says nothing, and uses no processor time either."""
        share, recorded, longest = 0.0, time.monotonic(), OVERRUN * self._settings.job_seconds
        deadline, used = recorded + longest, 0.0
        silence = 0.0  # counted in waits, since the clock also runs while this process is frozen
        while True:
            if child.poll(_WATCH_SECONDS):
                message = child.recv()
                if isinstance(message, Done):
                    return message
                share, silence = message, 0
            else:
                before, used = used, processor_seconds(pid)
                silence = silence + _WATCH_SECONDS if used == before else 0
            if self._stopping.is_set():
                raise Interrupted
            if silence > self._settings.worker_timeout_seconds:
                _log.warning("The process of job %s froze.", self._job_id)
                return None
            if time.monotonic() > deadline:
                return Done(_too_slow(longest))
            if time.monotonic() >= recorded + _WATCH_SECONDS:
                with suppress(UnavailableError):  # the work goes on while the database is away
                    if not self._update(job, {"progress": share}):
                        raise _SupersededError
                recorded = time.monotonic()

    def _conclude(self, job: Record, done: Done | None) -> bool:
        """Record the outcome. True if this attempt's result is now the job's."""
        if done is None and job.crashes + 1 < MOST_CRASHES:
            waiting = self._waiting(job, "Its process died or froze. It will start again.")
            self._update(job, waiting | {"crashes": job.crashes + 1}, retry_in=0)
            return False
        problem = _crashed(MOST_CRASHES) if done is None else done.problem
        if problem is None:
            return self._update(job, ending(JobStatus.SUCCEEDED) | {"progress": 1})
        if problem.code == "unavailable":  # no fault of the job's, so it waits as long as it takes
            delay = min(1 + (time.time() - job.created_at) / 10, _LONGEST_WAIT_FOR_THE_STORE)
            self._update(job, self._waiting(job, f"Waiting. {problem.detail}"), retry_in=delay)
        else:
            self._update(job, ending(JobStatus.FAILED) | {"error": problem.model_dump()})
        return False

    @staticmethod
    def _waiting(job: Record, note: str) -> dict[str, Any]:
        """Back to the queue, with this start not held against it."""
        return {"status": JobStatus.QUEUED, "progress": 0, "note": note, "starts": job.starts - 1}

    def _update(self, job: Record, values: dict[str, Any], retry_in: float | None = None) -> bool:
        # Succeeded too: a commit may have been made although its answer was lost.
        ours = JOBS.c.status.in_([JobStatus.RUNNING, JobStatus.SUCCEEDED])
        update = sa.update(JOBS).where(JOBS.c.id == self._job_id, JOBS.c.attempt == self._id, ours)
        with self._database.transaction() as connection:
            applied = connection.execute(update.values(values)).rowcount > 0
            if applied and retry_in is not None:
                self._queue.add(connection, self._job_id, job.owner, retry_in)
            return applied

    def _insist[T](self, change: Callable[[], T]) -> T:
        while True:
            with suppress(UnavailableError):
                return change()
            if self._stopping.wait(_RETRY_SECONDS):
                raise Interrupted


def _report(job: Record, outcome: str) -> None:
    seconds = round(time.time() - job.started_at, 3)
    JOB_SECONDS.labels(job.kind, outcome).observe(seconds)
    fields = {"job_id": job.id, "owner": job.owner, "kind": job.kind, "outcome": outcome}
    _log.info("job", extra=fields | {"seconds": seconds})


def _too_slow(seconds: float) -> Problem:
    detail = (
        f"The job ran far past its estimate, and was stopped after {seconds:,.0f} s. Send less, or "
        "raise SPANWISE_JOB_SECONDS."
    )
    return to_problem(RefusalError("too_slow", detail))


def _crashed(times: int) -> Problem:
    detail = (
        f"The process that ran this job died {times} times, most likely for want of memory. Send "
        "fewer objects, give the workers more memory, or lower SPANWISE_MAX_MEMORY_BYTES."
    )
    return to_problem(RefusalError("crashed", detail))
