"""Notices workers that have died, which DBOS does not, and hands their jobs back to the queue."""

import logging
import time

from dbos import DBOS

from spanwise_service.runtime.settings import Settings
from spanwise_service.storage.database import Database
from spanwise_service.storage.ids import new_id
from spanwise_service.storage.sql_tables import WORKERS

_log = logging.getLogger("spanwise")


class Heartbeat:
    """Each worker counts its beats, and times the others' counts on its own clock."""

    def __init__(self, settings: Settings, database: Database) -> None:
        self.worker_id = new_id()
        self._settings, self._database = settings, database
        self._me = WORKERS.c.id == self.worker_id
        self._seen: dict[tuple[str, int], float] = {}
        self._looked = 0.0

    def beat(self) -> None:
        """Shows the other workers that this one is alive."""
        with self._database.transaction() as connection:
            counted = WORKERS.update().where(self._me).values(beats=WORKERS.c.beats + 1)
            if not connection.execute(counted).rowcount:
                row = {"id": self.worker_id, "beats": 0, "memory": self._settings.job_memory}
                connection.execute(WORKERS.insert().values(row))

    def leave(self) -> None:
        """Takes this worker off the record."""
        with self._database.transaction() as connection:
            connection.execute(WORKERS.delete().where(self._me))

    def patrol(self) -> None:
        """Recover the jobs of every worker that has stopped beating."""
        # Listed first, since a worker is on record before it takes any job.
        busy = DBOS.list_workflows(status="PENDING", load_input=False, load_output=False)
        with self._database.transaction() as connection:
            rows = connection.execute(WORKERS.select()).all()
            alive = self._alive([(row.id, row.beats) for row in rows])
            if silent := {row.id for row in rows} - alive:
                connection.execute(WORKERS.delete().where(WORKERS.c.id.in_(silent)))
        if dead := {str(workflow.executor_id) for workflow in busy} - alive:
            _log.info("Recovering the jobs of %d stopped workers.", len(dead))
            DBOS.recover_workflows(list(dead))

    def _alive(self, counts: list[tuple[str, int]]) -> set[str]:
        now, timeout = time.monotonic(), self._settings.worker_timeout_seconds
        if now - self._looked > timeout / 2:  # the database was away, so silence proves nothing
            self._seen = {}
        self._seen, self._looked = {count: self._seen.get(count, now) for count in counts}, now
        return {worker for (worker, _), since in self._seen.items() if now - since < timeout}
