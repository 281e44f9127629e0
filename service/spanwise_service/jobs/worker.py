"""Takes jobs from the queue and runs them, in `spanwise serve` and `spanwise worker` alike."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from dbos import DBOS, DBOSConfig, DBOSPortableJSONSerializer, SetEnqueueOptions

from spanwise_service.jobs.attempt import Attempt, Interrupted
from spanwise_service.jobs.heartbeat import Heartbeat
from spanwise_service.jobs.job_files import JobFiles
from spanwise_service.jobs.job_records import Records
from spanwise_service.jobs.processes import start_fork_server, tend_fork_server
from spanwise_service.jobs.queue import (
    APPLICATION,
    PART_PRIORITY,
    PART_STEP,
    PART_WORKFLOW,
    QUEUE,
    STEP,
    VERSION,
    WORKFLOW,
    Queue,
)
from spanwise_service.jobs.stored_parts import Part
from spanwise_service.runtime.chores import Chore, repeating
from spanwise_service.runtime.refusals import UnavailableError
from spanwise_service.runtime.settings import Settings
from spanwise_service.storage.catalogue import Catalogue
from spanwise_service.storage.opening import Stores

_POLL_SECONDS = 0.1
_BUSY_POLL_SECONDS = 0.5  # while parts need every core, since each poll takes some of one
_BEAT_SECONDS = 1
_TIDY_SECONDS = 10
_TIDY_AT_ONCE = 1000
_STOP_SECONDS = 5
# DBOS frees a job's place a moment after the job ends; a poll before that would find none.
_FREED_WITHIN_SECONDS = 0.005


def wake() -> None:
    """Have this process's worker look at the queue now."""
    with suppress(Exception):  # it is stopping, or runs no jobs; the others poll
        DBOS.wake_queue(QUEUE)


@contextmanager
def working(settings: Settings, stores: Stores) -> Iterator[None]:
    """Run jobs until the block ends. Those unfinished by then are left for the next worker."""
    queue, heartbeat = Queue(stores.database), Heartbeat(settings, stores.database)
    stopping, places = threading.Event(), threading.Semaphore(settings.job_places)
    parts_in_hand = list[str]()

    def poll_unless_busy() -> None:
        if len(parts_in_hand) < settings.job_workers:
            wake()

    def attempt(job_id: str, part: Part | None) -> tuple[str, list[Part]] | None:
        with places:
            if stopping.is_set():
                raise Interrupted
            return Attempt(job_id, part, settings, stores, queue, stopping).run()

    @DBOS.step(name=STEP)
    def attempt_job(job_id: str) -> dict[str, Any] | None:
        found = attempt(job_id, None)
        return found and {"owner": found[0], "parts": list(map(list, found[1]))}

    @DBOS.step(name=PART_STEP)
    def attempt_part(job_id: str, step: int, place: int) -> None:
        parts_in_hand.append(job_id)
        try:
            attempt(job_id, Part(step, place))
        finally:
            parts_in_hand.remove(job_id)

    # `Attempt` counts the tries itself, since a deployment is not a job's fault.
    @DBOS.workflow(name=PART_WORKFLOW, max_recovery_attempts=None)
    def run_part(job_id: str, step: int, place: int) -> None:
        attempt_part(job_id, step, place)
        threading.Timer(_FREED_WITHIN_SECONDS, wake).start()

    # It does not wait for its parts, or waiting jobs could take every place.
    @DBOS.workflow(name=WORKFLOW, max_recovery_attempts=None)
    def run_job(job_id: str) -> None:
        if divided := attempt_job(job_id):
            with SetEnqueueOptions(queue_partition_key=divided["owner"], priority=PART_PRIORITY):
                for step, place in divided["parts"]:
                    DBOS.enqueue_workflow(QUEUE, run_part, job_id, step, place)
        threading.Timer(_FREED_WITHIN_SECONDS, wake).start()

    start_fork_server()
    heartbeat.beat()
    _launch(settings, stores, heartbeat.worker_id)
    watching = heartbeat.beat, heartbeat.patrol, tend_fork_server
    chores: dict[Chore, float] = dict.fromkeys(watching, _BEAT_SECONDS)
    chores |= {poll_unless_busy: _POLL_SECONDS, partial(_tidy, stores, queue): _TIDY_SECONDS}
    with repeating(chores):
        try:
            yield
        finally:
            DBOS.destroy(destroy_registry=True)
            stopping.set()
            for _ in range(settings.job_places):
                places.acquire(timeout=_STOP_SECONDS)
    with suppress(UnavailableError):  # then the others will notice the silence
        heartbeat.leave()


def _launch(settings: Settings, stores: Stores, worker_id: str) -> None:
    config = DBOSConfig(
        name=APPLICATION,
        application_version=VERSION,
        executor_id=worker_id,
        system_database_url=stores.database.url,
        serializer=DBOSPortableJSONSerializer(),
        run_migrations=False,
        enable_otlp=False,
        log_level="ERROR",
    )
    if not stores.database.embedded:  # DBOS's own would lack our time-outs
        config["system_database_engine"] = stores.database.new_engine()
    DBOS(config=config)
    DBOS.launch()
    DBOS.register_queue(
        QUEUE,
        worker_concurrency=settings.job_places,
        partition_worker_concurrency=settings.job_workers,
        polling_interval_sec=_BUSY_POLL_SECONDS,
        on_conflict="always_update",
    )


def _tidy(stores: Stores, queue: Queue) -> None:
    records = Records(stores.database)
    for job_id in records.expired(_TIDY_AT_ONCE):
        with suppress(UnavailableError):  # one that cannot go must not keep the rest
            JobFiles(stores.files, job_id).delete()
            records.forget(job_id)
    Catalogue(stores).clear_deleted()
    ended = DBOS.list_workflows(status=["SUCCESS", "ERROR"], limit=_TIDY_AT_ONCE, load_output=False)
    for workflow in ended:
        if workflow.status == "ERROR" and workflow.input:  # it may not have finished its job
            job_id, *part = workflow.input["args"]
            with stores.database.transaction() as connection:
                queue.add(connection, job_id, str(workflow.queue_partition_key), part=part)
    if ended:
        DBOS.delete_workflows([workflow.workflow_id for workflow in ended])
