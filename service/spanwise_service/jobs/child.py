"""The process that computes a job or a part. Killing it stops that, and it can die alone."""

import logging
import os
import signal
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

import spanwise
from spanwise.file_options import RecordOptions
from spanwise.methods import Document
from spanwise_service.jobs.aggregating import aggregate
from spanwise_service.jobs.job_files import JobFiles
from spanwise_service.jobs.stored_parts import Division, Ended, Part, StoredParts
from spanwise_service.operations.admission import check_memory
from spanwise_service.runtime.logs import configure_logs
from spanwise_service.runtime.refusals import EXPECTED, UnavailableError, to_problem
from spanwise_service.runtime.settings import Settings
from spanwise_service.schemas.job_schemas import AGGREGATE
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
    kind: str
    is_from_later_release: bool
    parts_wanted: int
    finished: list[list[str]]
    """For each finished step, the attempts that did its parts."""
    part: Part | None


class Done(NamedTuple):
    """The last message. Those before it are the share of the work done."""

    problem: Problem | None
    division: Division | None = None
    """The step that must be done in parts before the job can go on."""
    holders: Sequence[str] = ()
    """The attempts whose folders hold blocks of the result."""
    dataset: dict[str, Any] | None = None
    """The row of the data set that it has stored."""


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
    try:
        done = _compute(task, reporter)
    except Exception as error:
        if not isinstance(error, EXPECTED):
            logging.getLogger("spanwise").exception("Job %s failed.", task.job_id)
        done = Done(to_problem(error))
    reporter.send(done)


def _compute(task: Task, reporter: _Reporter) -> Done:
    settings, dataset = task.settings, None
    if settings.threads:
        spanwise.set_threads(settings.threads)
    store = FileStore(settings)
    files = JobFiles(store, task.job_id, settings.max_result_bytes)
    parts = StoredParts(
        files, task.attempt, task.parts_wanted, task.finished, task.part, reporter.report
    )
    try:
        if task.kind == AGGREGATE:
            given, sources = files.read_sources()
            with _awaiting_later_release(task):
                options = RecordOptions(**given, progress=parts.progress)
            reply, dataset = aggregate(settings, sources, options, task.owner, task.attempt, parts)
        else:
            reply = _run_method(task, store, files, parts)
        done = Done(None, None, files.write_result(task.attempt, task.owner, reply), dataset)
    except Ended as ended:
        done = Done(None, ended.division)
    store.check()  # a shared folder that was unmounted meanwhile would still have taken it
    return done


@contextmanager
def _awaiting_later_release(task: Task) -> Iterator[None]:
    """Leaves the job queued if the block refuses an option that a later release has accepted."""
    try:
        yield
    except TypeError, spanwise.InputError:
        if task.is_from_later_release:
            raise UnavailableError("It has an option that only a later release knows.") from None
        raise


def _run_method(task: Task, store: FileStore, files: JobFiles, parts: StoredParts) -> Document:
    with _awaiting_later_release(task):
        operation = files.read_operation()
    check_memory(operation, task.settings.job_memory)
    if not task.finished and task.part is None:  # later, much of it is there already
        store.check(room=operation.method.stored_bytes())
    operation.method.parts = parts
    reply = operation.run(task.settings.job_memory, parts.progress)
    return reply | operation.picture_field(reply) if operation.plot_kind else reply


def _become_expendable() -> None:
    """Yield the processor and memory to the server, and leave it to say when to end."""
    os.nice(_NICENESS)
    with suppress(OSError):  # Linux only
        Path("/proc/self/oom_score_adj").write_text("1000")
    for sent_to_the_whole_group in (signal.SIGINT, signal.SIGTERM):
        signal.signal(sent_to_the_whole_group, signal.SIG_IGN)
