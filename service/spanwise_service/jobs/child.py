"""The process that computes one job. Killing it is how a job is stopped, and it can die alone."""

import logging
import os
import signal
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple

import spanwise
from spanwise_service.errors import EXPECTED, to_problem
from spanwise_service.jobs.files import JobFiles
from spanwise_service.jobs.limits import check_memory
from spanwise_service.logs import configure_logs
from spanwise_service.operations.pictures import picture_field
from spanwise_service.schemas.problem import Problem
from spanwise_service.settings import Settings
from spanwise_service.storage.files import Files

_REPORT_SECONDS = 0.05
_NICENESS = 10


class Task(NamedTuple):
    settings: Settings
    job_id: str
    attempt: str
    owner: str


class Done(NamedTuple):
    """The last message. Those before it are the share of the work done."""

    problem: Problem | None


def compute(task: Task, parent: Connection) -> None:
    _become_expendable(parent)
    configure_logs(task.settings.log_level)
    reported = 0.0

    def report(share: float) -> None:
        nonlocal reported
        if time.monotonic() > reported + _REPORT_SECONDS:
            reported = time.monotonic()
            parent.send(float(share))

    problem = None
    try:
        if task.settings.threads:
            spanwise.set_threads(task.settings.threads)
        store = Files(task.settings)
        files = JobFiles(store, task.job_id)
        operation = files.read_operation()
        check_memory(operation, task.settings.job_memory)
        store.check(room=operation.stored_bytes())
        reply = operation.run(task.settings.job_memory, report)
        if operation.plot_kind:
            reply |= picture_field(operation.sets, reply, operation.plot_kind)
        files.write_result(task.attempt, task.owner, reply)
        store.check()  # a shared folder that was unmounted meanwhile would still have taken it
    except Exception as error:
        if not isinstance(error, EXPECTED):
            logging.getLogger("spanwise").exception("Job %s failed.", task.job_id)
        problem = to_problem(error)
    parent.send(Done(problem))


def _become_expendable(parent: Connection) -> None:
    """Yield the processor and memory to the server, and end exactly when it says or dies."""
    os.nice(_NICENESS)
    with suppress(OSError):  # Linux only
        Path("/proc/self/oom_score_adj").write_text("1000")
    for sent_to_the_whole_group in (signal.SIGINT, signal.SIGTERM):
        signal.signal(sent_to_the_whole_group, signal.SIG_IGN)

    def end_with_parent() -> None:
        parent.poll(None)  # it sends nothing, so this returns when its end closes
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
