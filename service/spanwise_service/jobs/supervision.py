"""Starts the process of an attempt, and watches it until it ends, freezes or is not wanted."""

import logging
import time
from collections.abc import Callable
from multiprocessing.connection import Connection

from spanwise_service.jobs.child import Done, Task, compute
from spanwise_service.jobs.processes import PROCESSES, processor_seconds
from spanwise_service.operations.admission import OVERRUN
from spanwise_service.runtime.refusals import RefusalError, to_problem

_log = logging.getLogger("spanwise")

_WATCH_SECONDS = 0.2
_PART_PROGRESS_SECONDS = 1  # all parts of a job write to its one row


def supervise(task: Task, on_progress: Callable[[float], None]) -> Done | None:
    """Has a new process do the `task`. Returns None if that died or froze.

    `on_progress` is told the share done at least once a second, and raises to end the process.
    """
    ours, theirs = PROCESSES.Pipe()
    process = PROCESSES.Process(target=compute, args=(task, theirs))
    with ours:
        with theirs:
            process.start()
        assert process.pid is not None
        try:
            return _watch(task, ours, process.pid, on_progress)
        except (EOFError, OSError) as error:
            _log.warning("The process of job %s died: %r", task.job_id, error)
            return None
        finally:
            process.kill()
            process.join()


def _watch(
    task: Task, child: Connection, pid: int, on_progress: Callable[[float], None]
) -> Done | None:
    """None if the process froze: it says nothing, and uses no processor time either."""
    share, told, longest = 0.0, time.monotonic(), OVERRUN * task.settings.job_seconds
    deadline, used = told + longest, 0.0
    pause = _WATCH_SECONDS if task.part is None else _PART_PROGRESS_SECONDS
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
        if silence > task.settings.worker_timeout_seconds:
            _log.warning("The process of job %s froze.", task.job_id)
            return None
        if time.monotonic() > deadline:
            detail = (
                f"The job ran far past its estimate, and was stopped after {longest:,.0f} s. Send "
                "less, or raise SPANWISE_JOB_SECONDS."
            )
            return Done(to_problem(RefusalError("too_slow", detail)))
        if time.monotonic() >= told + pause:
            on_progress(share)
            told = time.monotonic()
