"""Upkeep that runs beside a process's real work, and its settings in the system."""

import ctypes
import gc
import logging
import os
import resource
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress

from spanwise_service.runtime.refusals import UnavailableError, first_line

_log = logging.getLogger("spanwise")

Chore = Callable[[], None]

_STOP_SECONDS, _LOOK_SECONDS = 5, 0.05
_DESCRIPTORS = 65_536
_OBJECTS_BETWEEN_COLLECTIONS = 100_000
_LIBC = ctypes.CDLL(None)
_M_ARENA_MAX, _ARENAS = -8, 2


@contextmanager
def repeating(chores: Mapping[Chore, float]) -> Iterator[None]:
    """Runs each chore at once, and then after its pause in seconds, until the block ends."""
    stopping = threading.Event()

    def loop(chore: Chore, seconds: float) -> None:
        while not stopping.is_set():
            try:
                chore()
            except UnavailableError:
                pass  # it has been logged
            except Exception as error:
                _log.warning("Upkeep failed: %s", first_line(error))
            stopping.wait(seconds)

    threads = [threading.Thread(target=loop, args=each, daemon=True) for each in chores.items()]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stopping.set()
        for thread in threads:
            thread.join(_STOP_SECONDS)


def limit_arenas() -> None:
    """glibc gives threads heaps of their own, each of which stays as large as it has ever been."""
    if "MALLOC_ARENA_MAX" not in os.environ and hasattr(_LIBC, "mallopt"):
        _LIBC.mallopt(_M_ARENA_MAX, _ARENAS)


def return_free_memory() -> None:
    """By itself, glibc returns only what is free at the very end of a heap."""
    if hasattr(_LIBC, "malloc_trim"):
        _LIBC.malloc_trim(0)


def allow_many_connections() -> None:
    """The usual soft limit of 1,024 descriptors is there only for programs that use `select`."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):  # macOS allows less than it says
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, _DESCRIPTORS)), hard))


@contextmanager
def rare_collections() -> Iterator[None]:
    """Collects garbage less often. Compiling makes so many objects that it saves a tenth."""
    thresholds = gc.get_threshold()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


def sleep_until(condition: Callable[[], bool]) -> None:
    """For the main thread. In a plain wait it would miss a signal that another thread received."""
    while not condition():
        time.sleep(_LOOK_SECONDS)
