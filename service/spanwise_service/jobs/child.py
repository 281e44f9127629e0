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
from spanwise_service.jobs.job_files import JobFiles
from spanwise_service.operations.admission import check_memory
from spanwise_service.runtime.logs import configure_logs
from spanwise_service.runtime.refusals import EXPECTED, to_problem
from spanwise_service.runtime.settings import Settings
from spanwise_service.schemas.problem import Problem
from spanwise_service.storage.file_store import FileStore

_REPORT_SECONDS = 0.05
_BEAT_SECONDS = 1
_NICENESS = 10


class Task(NamedTuple):
    """What a job's process is told."""

    settings: Settings
    job_id: str
    attempt: str
    owner: str


class Done(NamedTuple):
    """The last message. Those before it are the share of the work done."""

    problem: Problem | None


class _Reporter:
    """Tells the worker how far the work is, even while it waits; and ends with the worker."""

    def __init__(self, parent: Connection) -> None:
        self._parent, self._sending = parent, threading.Lock()
        self._share = self._reported = 0.0
        threading.Thread(target=self._beat, daemon=True).start()

    def report(self, share: float) -> None:
        if time.monotonic() > self._reported + _REPORT_SECONDS:
            self._share, self._reported = float(share), time.monotonic()
            self.send(self._share)

    def send(self, message: float | Done) -> None:
        with self._sending:
            self._parent.send(message)

    def _beat(self) -> None:
        with suppress(OSError):
            while not self._parent.poll(_BEAT_SECONDS):  # it sends nothing, but its end may close
                self.send(self._share)
        os._exit(1)


def compute(task: Task, parent: Connection) -> None:
    """Computes the `task` and stores its result. It reports to `parent`, last with `Done`."""
    _become_expendable()
    configure_logs(task.settings.log_level)
    reporter = _Reporter(parent)
    problem = None
    try:
        if task.settings.threads:
            spanwise.set_threads(task.settings.threads)
        store = FileStore(task.settings)
        files = JobFiles(store, task.job_id)
        operation = files.read_operation()
        check_memory(operation, task.settings.job_memory)
        store.check(room=operation.method.stored_bytes())
        reply = operation.run(task.settings.job_memory, reporter.report)
        if operation.plot_kind:
            reply |= operation.picture_field(reply)
        files.write_result(task.attempt, task.owner, reply)
        store.check()  # a shared folder that was unmounted meanwhile would still have taken it
    except Exception as error:
        if not isinstance(error, EXPECTED):
            logging.getLogger("spanwise").exception("Job %s failed.", task.job_id)
        problem = to_problem(error)
    reporter.send(Done(problem))


def _become_expendable() -> None:
    """Yield the processor and memory to the server, and leave it to say when to end."""
    os.nice(_NICENESS)
    with suppress(OSError):  # Linux only
        Path("/proc/self/oom_score_adj").write_text("1000")
    for sent_to_the_whole_group in (signal.SIGINT, signal.SIGTERM):
        signal.signal(sent_to_the_whole_group, signal.SIG_IGN)
