"""What an attempt writes in the database: to claim a job or one of its parts, and to end that.

Each change names its attempt, and only the latest attempt's changes apply. Each begins with the
job's own row, so that the changes to one job's parts take turns.
"""

import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import groupby
from typing import Any, NamedTuple

import sqlalchemy as sa

from spanwise_service.jobs.job_records import UNFINISHED, Record, ending
from spanwise_service.jobs.queue import Queue
from spanwise_service.jobs.releases import RELEASE, can_run, is_newer
from spanwise_service.jobs.stored_parts import Division, Part
from spanwise_service.schemas.job_schemas import JobStatus
from spanwise_service.schemas.problem import Problem
from spanwise_service.storage.sql_tables import JOBS, PARTS

_LEFT_FOR_SECONDS = 5


class LeftAlone:
    """Says that the job is for a worker of a later release."""


class Claimed(NamedTuple):
    """A `job` as it was claimed, and how often it or its part has been started or has crashed."""

    job: Record
    starts: int
    crashes: int
    finished: list[list[str]]
    """For each finished step, the attempts that did its parts."""


class Claim(ABC):
    """That of one `attempt` at the job `job_id`."""

    part: Part | None = None

    def __init__(self, job_id: str, attempt: str, queue: Queue) -> None:
        self._job_id, self._attempt, self._queue = job_id, attempt, queue
        self._its_parts = PARTS.c.job_id == job_id

    def take(self, connection: sa.Connection) -> Claimed | LeftAlone | None:
        """None if there is nothing left to do."""
        job = self._change_job(connection, {"status": JOBS.c.status})
        if job is None:
            return None
        if not can_run(job):
            self._change_job(connection, {"note": "Waiting for a worker of a later release."})
            self.retry(connection, job, _LEFT_FOR_SECONDS)
            return LeftAlone()
        if job.step and is_newer(RELEASE, job.step["release"]):
            # Another release may divide it otherwise, so it starts again.
            connection.execute(PARTS.delete().where(self._its_parts))
            self._change_job(connection, {"step": None, "parts_done": 0, "parts_total": 1})
            self._queue.add(connection, self._job_id, job.owner)
            return None
        return self._take(connection, job)

    @abstractmethod
    def _take(self, connection: sa.Connection, job: Record) -> Claimed | None: ...

    @abstractmethod
    def advance(self, connection: sa.Connection, claimed: Claimed, share: float) -> bool:
        """Records the `share` that is done. This and the next two say whether they applied."""

    @abstractmethod
    def give_back(
        self, connection: sa.Connection, claimed: Claimed, note: str, crashed: bool
    ) -> bool:
        """Leaves it for another attempt, with this start not held against it."""

    @abstractmethod
    def fail(self, connection: sa.Connection, problem: Problem) -> bool:
        """Ends the whole job."""

    def retry(self, connection: sa.Connection, job: Record, delay: float) -> None:
        """Puts the `job`, or this part of it, back in the queue."""
        self._queue.add(connection, self._job_id, job.owner, delay, self.part)

    def _change_job(
        self, connection: sa.Connection, values: dict[str, Any], only_if: Any = UNFINISHED
    ) -> Record | None:
        change = JOBS.update().where(JOBS.c.id == self._job_id, only_if).values(values)
        return connection.execute(change.returning(JOBS)).first()

    def _finished_steps(self, connection: sa.Connection, job: Record) -> list[list[str]]:
        if not job.step:
            return []
        rows = connection.execute(PARTS.select().where(self._its_parts).order_by("step", "place"))
        steps = [list(parts) for _, parts in groupby(rows, key=lambda row: row.step)]
        return [[row.attempt for row in step] for step in steps if all(row.is_done for row in step)]


def _failure(problem: Problem) -> dict[str, Any]:
    return ending(JobStatus.FAILED) | {"error": problem.model_dump()}


class JobClaim(Claim):
    """The claim of the attempt that gives a job's result, or else divides its next step."""

    def _take(self, connection: sa.Connection, job: Record) -> Claimed | None:
        values = {"status": JobStatus.RUNNING, "attempt": self._attempt, "note": None}
        if not job.step:
            values |= {"progress": 0, "started_at": time.time()}  # type: ignore[dict-item]
        taken = self._change_job(connection, values | {"starts": job.starts + 1})
        assert taken is not None
        return Claimed(taken, taken.starts, taken.crashes, self._finished_steps(connection, job))

    def _change(self, connection: sa.Connection, values: dict[str, Any]) -> Record | None:
        # Succeeded too: a commit may have been made although its answer was lost.
        is_ours = JOBS.c.status.in_([JobStatus.RUNNING, JobStatus.SUCCEEDED])
        return self._change_job(connection, values, is_ours & (JOBS.c.attempt == self._attempt))

    def advance(self, connection: sa.Connection, claimed: Claimed, share: float) -> bool:
        return bool(self._change(connection, {"progress": max(share, claimed.job.progress)}))

    def give_back(
        self, connection: sa.Connection, claimed: Claimed, note: str, crashed: bool
    ) -> bool:
        values = {"status": JobStatus.QUEUED, "progress": claimed.job.progress, "note": note}
        counts = {"starts": claimed.starts - 1, "crashes": claimed.crashes + crashed}
        return bool(self._change(connection, values | counts))

    def fail(self, connection: sa.Connection, problem: Problem) -> bool:
        return bool(self._change(connection, _failure(problem)))

    def succeed(self, connection: sa.Connection, holders: Sequence[str]) -> bool:
        """Ends the job. Only the attempts that are `holders` of its blocks keep their files."""
        done = {"progress": 1, "parts_done": JOBS.c.parts_total}
        job = self._change(connection, ending(JobStatus.SUCCEEDED) | done)
        if job and job.step:
            connection.execute(
                PARTS.delete().where(self._its_parts, PARTS.c.attempt.not_in(holders))
            )
        return bool(job)

    def divide(self, connection: sa.Connection, claimed: Claimed, division: Division) -> list[Part]:
        """Records the parts of a step, and returns those that are yet to be done."""
        step = {"span": division.span, "release": RELEASE}
        if not self._change(connection, {"step": step, "starts": claimed.starts - 1}):
            return []
        this_step = PARTS.select().where(self._its_parts, PARTS.c.step == division.step)
        if not connection.execute(this_step).first():  # else an earlier attempt got this far
            alone = range(len(claimed.finished), division.step)
            rows = [
                {"step": at, "place": 0, "attempt": self._attempt, "is_done": True} for at in alone
            ]
            rows += [
                {"step": division.step, "place": at, "attempt": None, "is_done": False}
                for at in range(division.count)
            ]
            connection.execute(PARTS.insert().values(job_id=self._job_id), rows)
            counts = {
                "parts_total": JOBS.c.parts_total + len(rows),
                "parts_done": JOBS.c.parts_done + len(alone),
            }
            self._change(
                connection, counts | {"progress": max(division.span[0], claimed.job.progress)}
            )
        return [
            Part(row.step, row.place)
            for row in connection.execute(this_step.order_by("place"))
            if not row.is_done
        ]


class PartClaim(Claim):
    """The claim of an attempt at one `part` of a job."""

    def __init__(self, job_id: str, attempt: str, queue: Queue, part: Part) -> None:
        super().__init__(job_id, attempt, queue)
        self.part, self._its_step = part, self._its_parts & (PARTS.c.step == part.step)
        self._is_open = self._its_step & (PARTS.c.place == part.place) & ~PARTS.c.is_done

    def _take(self, connection: sa.Connection, job: Record) -> Claimed | None:
        taking = PARTS.update().where(self._is_open)
        taking = taking.values(attempt=self._attempt, progress=0, starts=PARTS.c.starts + 1)
        row = connection.execute(taking.returning(PARTS)).first()
        if row is None:
            return None
        self._change_job(connection, {"note": None})
        return Claimed(job, row.starts, row.crashes, self._finished_steps(connection, job))

    def _change(self, connection: sa.Connection, values: dict[str, Any]) -> bool:
        if not self._change_job(connection, {"status": JOBS.c.status}):
            return False
        ours = PARTS.update().where(self._is_open, PARTS.c.attempt == self._attempt)
        return connection.execute(ours.values(values)).rowcount > 0

    def advance(self, connection: sa.Connection, claimed: Claimed, share: float) -> bool:
        return self._change(connection, {"progress": share}) and self._add_up(
            connection, claimed, 0
        )

    def _add_up(self, connection: sa.Connection, claimed: Claimed, more_done: int) -> bool:
        """Sets the job's progress from that of its parts."""
        start, stop = claimed.job.step["span"]
        share = sa.select(sa.func.avg(PARTS.c.progress)).where(self._its_step).scalar_subquery()
        values = {
            "progress": start + (stop - start) * share,
            "parts_done": JOBS.c.parts_done + more_done,
        }
        return bool(self._change_job(connection, values))

    def give_back(
        self, connection: sa.Connection, claimed: Claimed, note: str, crashed: bool
    ) -> bool:
        counts = {"starts": claimed.starts - 1, "crashes": claimed.crashes + crashed}
        return self._change(connection, counts) and bool(
            self._change_job(connection, {"note": note})
        )

    def fail(self, connection: sa.Connection, problem: Problem) -> bool:
        return self._change(connection, {"progress": 0}) and bool(
            self._change_job(connection, _failure(problem))
        )

    def finish(self, connection: sa.Connection, claimed: Claimed) -> None:
        """Ends the part. The last of its step puts the job back in the queue, to go on."""
        if self._change(connection, {"progress": 1, "is_done": True}):
            self._add_up(connection, claimed, 1)
            left = PARTS.select().where(self._its_step, ~PARTS.c.is_done).limit(1)
            if not connection.execute(left).first():
                self._queue.add(connection, self._job_id, claimed.job.owner)
