"""The fork server from which each job's process starts, with its kernels loaded."""

import logging
import multiprocessing
import tempfile
from contextlib import suppress
from multiprocessing import forkserver
from pathlib import Path
from typing import Any

import psutil

PROCESSES = multiprocessing.get_context("forkserver")


def start_fork_server() -> None:
    """Starts it, without waiting for it to load."""
    # The command line's module too, since each new process would import it again.
    modules = ("cli", "jobs.child", "jobs.preload")
    PROCESSES.set_forkserver_preload([f"spanwise_service.{name}" for name in modules])
    forkserver.ensure_running()  # it loads them while the rest of this process starts


def tend_fork_server() -> None:
    """Kills one that is frozen, or whose socket was cleaned away. The next job starts another.

    `multiprocessing` replaces only a dead one, and has no public way to say which it is.
    """
    server: Any = forkserver._forkserver
    pid, address = server._forkserver_pid, server._forkserver_address
    if pid is None or address is None:
        return
    is_lost = not address.startswith("\0") and not Path(address).exists()
    if is_lost:
        Path(tempfile.gettempdir()).mkdir(parents=True, exist_ok=True)
        multiprocessing.current_process()._config["tempdir"] = None  # type: ignore[attr-defined]
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        status = process.status()
        if status == psutil.STATUS_STOPPED or (is_lost and status != psutil.STATUS_ZOMBIE):
            logging.getLogger("spanwise").warning("The fork server is out of reach, and replaced.")
            process.kill()


def processor_seconds(pid: int) -> float:
    """What a process has used so far, or 0 if it is gone."""
    with suppress(psutil.NoSuchProcess):
        return sum(psutil.Process(pid).cpu_times()[:2])
    return 0
