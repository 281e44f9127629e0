"""One go at a job or at one of its parts, on the worker's side: claim it, run it, record its end.

The same work can be started twice, as when a worker that was thought dead is only slow. `claims`
sees to it that only the latest attempt counts.
"""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial

import sqlalchemy as sa

from spanwise_service.jobs.child import Done, Task
from spanwise_service.jobs.claims import Claim, Claimed, JobClaim, LeftAlone, PartClaim
from spanwise_service.jobs.clearing import clear_up
from spanwise_service.jobs.queue import Queue
from spanwise_service.jobs.releases import is_newer
from spanwise_service.jobs.stored_parts import Part
from spanwise_service.jobs.supervision import supervise
from spanwise_service.runtime.monitoring import JOB_SECONDS, JOB_WAIT_SECONDS, PART_SECONDS
from spanwise_service.runtime.refusals import RefusalError, UnavailableError, to_problem
from spanwise_service.runtime.settings import Settings
from spanwise_service.schemas.job_schemas import AGGREGATE
from spanwise_service.schemas.problem import Problem
from spanwise_service.storage.catalogue import Catalogue
from spanwise_service.storage.drafts import DraftLostError
from spanwise_service.storage.ids import new_id
from spanwise_service.storage.opening import Stores

_log = logging.getLogger("spanwise")

MOST_CRASHES = 3
MOST_STARTS = 10
_RETRY_SECONDS = 0.5
_LONGEST_WAIT_FOR_THE_STORE = 60


class Interrupted(BaseException):
    """The worker is stopping. Not an `Exception`, so DBOS leaves the job for another to recover."""


class _SupersededError(Exception):
    """The job was canceled or deleted, or another attempt has it."""


class Attempt:
    """One go at the job `job_id`, or at a `part` of it. It gives up once `stopping` is set."""

    def __init__(
        self,
        job_id: str,
        part: Part | None,
        settings: Settings,
        stores: Stores,
        queue: Queue,
        stopping: threading.Event,
    ) -> None:
        self._id, self._job_id, self._stopping = new_id(), job_id, stopping
        self._settings, self._stores, self._datasets = settings, stores, Catalogue(stores)
        own = job_id, self._id, queue
        self._claim: Claim = JobClaim(*own) if part is None else PartClaim(*own, part)
        self._has_failed_the_job = False

    def run(self) -> tuple[str, list[Part]] | None:
        """Does the work in another process. Returns the job's owner, and any parts to queue."""
        claimed = self._insist(self._claim.take)
        if isinstance(claimed, LeftAlone):
            return None
        began, outcome, parts = time.time(), "stopped", list[Part]()
        try:
            if claimed is not None:
                done = self._outcome(claimed)
                parts = self._conclude(claimed, done)
                outcome = _outcome_of(done)
        except _SupersededError:
            pass
        finally:
            if claimed is not None:
                self._report(claimed, outcome, began)
            if claimed is not None and self._makes_a_dataset(claimed):
                self._datasets.abandon(self._id)  # unless it was added
            is_plain = claimed and not claimed.job.step and claimed.job.kind != AGGREGATE
            if outcome != "succeeded" or not is_plain:
                with suppress(UnavailableError):  # what is left goes when the job is deleted
                    clear_up(self._stores, self._job_id)
        return claimed and (claimed.job.owner, parts)

    def _makes_a_dataset(self, claimed: Claimed) -> bool:
        return claimed.job.kind == AGGREGATE and self._claim.part is None

    def _outcome(self, claimed: Claimed) -> Done | None:
        """None if the process died or froze."""
        job = claimed.job
        if not job.step:
            JOB_WAIT_SECONDS.labels(job.kind).observe(job.started_at - job.created_at)
        if claimed.starts > MOST_STARTS:
            return Done(_crashed(MOST_STARTS))
        own = self._job_id, self._id, job.owner, job.kind, is_newer(job.release)
        task = Task(self._settings, *own, job.parts_wanted, claimed.finished, self._claim.part)
        try:
            clear_up(self._stores, self._job_id)  # a killed attempt's blocks may fill the room
            if self._makes_a_dataset(claimed):
                self._datasets.begin(job.owner, self._id)
            return supervise(task, partial(self._advance, claimed))
        except Interrupted:
            with suppress(UnavailableError), self._stores.database.transaction() as connection:
                note = "Its worker was stopped. It will start again."
                self._claim.give_back(connection, claimed, note, crashed=False)
            raise
        except RefusalError as error:
            return Done(to_problem(error))
        except (EOFError, OSError) as error:
            _log.warning("No process could be started for job %s: %r", self._job_id, error)
            return Done(to_problem(UnavailableError("The worker cannot start a process for now.")))

    def _advance(self, claimed: Claimed, share: float) -> None:
        if self._stopping.is_set():
            raise Interrupted
        # The work goes on while the database is away.
        with suppress(UnavailableError), self._stores.database.transaction() as connection:
            if not self._claim.advance(connection, claimed, share):
                raise _SupersededError

    def _conclude(self, claimed: Claimed, done: Done | None) -> list[Part]:
        """Records the outcome, and returns the parts that it calls for."""
        claim = self._claim
        if done is None and claimed.crashes + 1 < MOST_CRASHES:
            note = "Its process died or froze. It will start again."
            self._insist(partial(self._retry, claimed, note, 0, crashed=True))
        elif done is None or done.problem is not None:
            self._fail(claimed, (done and done.problem) or _crashed(MOST_CRASHES))
        elif isinstance(claim, PartClaim):
            self._insist(lambda connection: claim.finish(connection, claimed))
        elif isinstance(claim, JobClaim) and (division := done.division) is not None:
            return self._insist(lambda connection: claim.divide(connection, claimed, division))
        elif isinstance(claim, JobClaim):
            self._succeed(claim, claimed, done)
        return []

    def _succeed(self, claim: JobClaim, claimed: Claimed, done: Done) -> None:
        def record(connection: sa.Connection) -> None:
            if not claim.succeed(connection, done.holders):
                raise _SupersededError
            if done.dataset is not None:
                self._datasets.record(connection, done.dataset)

        try:
            with ExitStack() as stack:
                if done.dataset is not None:
                    size = done.dataset["stored_bytes"]
                    stack.enter_context(self._stores.quota.claim(claimed.job.owner, size))
                self._insist(record)
        except RefusalError as error:
            self._fail(claimed, to_problem(error))

    def _fail(self, claimed: Claimed, problem: Problem) -> None:
        if problem.code != "unavailable":
            self._has_failed_the_job = self._insist(partial(self._claim.fail, problem=problem))
            return
        # That is no fault of the job's, so it waits as long as it takes.
        delay = min(1 + (time.time() - claimed.job.created_at) / 10, _LONGEST_WAIT_FOR_THE_STORE)
        self._insist(partial(self._retry, claimed, f"Waiting. {problem.detail}", delay))

    def _retry(
        self,
        claimed: Claimed,
        note: str,
        delay: float,
        connection: sa.Connection,
        crashed: bool = False,
    ) -> None:
        if self._claim.give_back(connection, claimed, note, crashed):
            self._claim.retry(connection, claimed.job, delay)

    def _insist[T](self, change: Callable[[sa.Connection], T]) -> T:
        """Makes the `change` in a transaction, as soon as the database allows."""
        while True:
            try:
                with self._stores.database.transaction() as connection:
                    return change(connection)
            except DraftLostError:
                raise
            except UnavailableError:
                if self._stopping.wait(_RETRY_SECONDS):
                    raise Interrupted from None

    def _report(self, claimed: Claimed, outcome: str, began: float) -> None:
        job, part = claimed.job, self._claim.part
        fields = {"job_id": job.id, "owner": job.owner, "kind": job.kind, "outcome": outcome}
        if part:
            seconds = round(time.time() - began, 3)
            PART_SECONDS.labels(job.kind, outcome).observe(seconds)
            _log.info("part", extra=fields | {"seconds": seconds, **part._asdict()})
        if not part or self._has_failed_the_job:
            seconds = round(time.time() - job.started_at, 3)
            if outcome != "divided":
                JOB_SECONDS.labels(job.kind, outcome).observe(seconds)
            _log.info("job", extra=fields | {"seconds": seconds})


def _outcome_of(done: Done | None) -> str:
    if done is None:
        return "crashed"
    return "failed" if done.problem else "divided" if done.division else "succeeded"


def _crashed(times: int) -> Problem:
    detail = (
        f"The process that ran this job died {times} times, most likely for want of memory. Send "
        "fewer objects, give the workers more memory, or lower SPANWISE_MAX_MEMORY_BYTES."
    )
    return to_problem(RefusalError("crashed", detail))
