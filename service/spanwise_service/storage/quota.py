"""Holds each owner to a share of the store."""

import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa

from spanwise_service.runtime.refusals import RefusalError
from spanwise_service.schemas.job_schemas import AGGREGATE, JobStatus
from spanwise_service.storage.database import Database
from spanwise_service.storage.sql_tables import DATASETS, JOBS

_TRUSTED_SECONDS = 60


class Quota:
    """Adding up reads all an owner's records, so a total is kept, and checked before a refusal."""

    def __init__(self, database: Database, limit: int) -> None:
        self._database, self._limit, self._lock = database, limit, threading.Lock()
        self._used: dict[str, tuple[float, float]] = {}
        self._unrecorded = Counter[str]()

    @contextmanager
    def claim(self, owner: str, size: int) -> Iterator[None]:
        """Room for something that the block stores and records."""
        with self._lock:
            used, until = self._used.get(owner, (0, 0))
            if used + size > self._limit or time.monotonic() > until:
                used = self._add_up(owner) + self._unrecorded[owner]
                until = time.monotonic() + _TRUSTED_SECONDS
            if used + size > self._limit:
                raise RefusalError(
                    "quota_exceeded",
                    f"This would store about {size:,} bytes beside your {used:,.0f}, over the "
                    f"limit of {self._limit:,}. Delete jobs or data sets, or raise "
                    "SPANWISE_MAX_STORED_BYTES.",
                )
            self._used[owner] = used + size, until
            self._unrecorded[owner] += size
        try:
            yield
        finally:
            with self._lock:
                self._unrecorded[owner] -= size

    def _add_up(self, owner: str) -> float:
        has_result = JOBS.c.status.not_in([JobStatus.FAILED, JobStatus.CANCELED])
        # An aggregation's files go as it ends, and its data set counts by itself.
        has_files = (JOBS.c.kind != AGGREGATE) | JOBS.c.finished_at.is_(None)
        parts = (
            (DATASETS.c.stored_bytes, DATASETS.c.owner == owner, ~DATASETS.c.deleted),
            (JOBS.c.estimate["input_bytes"].as_float(), JOBS.c.owner == owner, has_files),
            (
                JOBS.c.estimate["result_bytes"].as_float(),
                JOBS.c.owner == owner,
                has_result,
                has_files,
            ),
        )
        with self._database.transaction() as connection:
            sums = (sa.select(sa.func.sum(size)).where(*whose) for size, *whose in parts)
            return sum(float(connection.scalar(query) or 0) for query in sums)
