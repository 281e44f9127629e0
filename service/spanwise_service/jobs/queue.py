"""The DBOS queue, with a partition for each owner. Only a job's id and part pass through it."""

from collections.abc import Sequence

import sqlalchemy as sa
from dbos import DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions

from spanwise_service.storage.database import Database

# Queued work is found again by these, so none of them may ever change.
APPLICATION, VERSION, QUEUE, WORKFLOW, STEP = "spanwise", "1", "jobs", "run_job", "attempt"
PART_WORKFLOW, PART_STEP = "run_part", "attempt_part"
PART_PRIORITY = 1
"""After a job's, so that a small job does not wait for all the parts of its owner's large one."""


class Queue:
    """Adds jobs to the queue in the `database`."""

    def __init__(self, database: Database) -> None:
        self._client = DBOSClient(
            system_database_engine=database.engine,
            serializer=DBOSPortableJSONSerializer(),
            application_name=APPLICATION,
            retry_connection_errors=False,
        )

    def add(
        self,
        connection: sa.Connection,
        job_id: str,
        owner: str,
        delay: float = 0,
        part: Sequence[int] | None = None,
    ) -> None:
        """In the caller's transaction, so that a job and its place in the queue come together."""
        name = PART_WORKFLOW if part else WORKFLOW
        options = EnqueueOptions(workflow_name=name, queue_name=QUEUE, app_version=VERSION)
        options["queue_partition_key"] = owner
        if part:
            options["priority"] = PART_PRIORITY
        if delay:
            options["delay_seconds"] = delay
        self._client.enqueue_in_transaction(connection, options, job_id, *(part or ()))
