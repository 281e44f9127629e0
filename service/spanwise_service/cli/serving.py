"""The life of a server or worker process: what starts in which order, and how it stops."""

import gc
import logging
import os
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial

import uvicorn
from fastapi import FastAPI

import spanwise
from spanwise_service.api.access import is_loopback
from spanwise_service.api.app import create_app, create_worker_app
from spanwise_service.api.connections import WatchedConnection
from spanwise_service.api.context import Service
from spanwise_service.api.middleware import Observed, UnderPrefix
from spanwise_service.api.uploads import clear_scratch
from spanwise_service.jobs.worker import working
from spanwise_service.runtime.chores import (
    Chore,
    allow_many_connections,
    limit_arenas,
    repeating,
    return_free_memory,
)
from spanwise_service.runtime.refusals import StartupError
from spanwise_service.runtime.settings import Settings
from spanwise_service.storage.opening import Stores, open_stores
from spanwise_service.storage.reserve import fill_reserve

_log = logging.getLogger("spanwise")

_GRACE_SECONDS = 60
_LINGER_SECONDS = 2
_RENEW_SECONDS, _UPKEEP_SECONDS = 1, 10


def serve(settings: Settings, host: str, port: int) -> None:
    """Serves the API on `host` and `port` until a signal to stop."""
    if not (is_loopback(host) or settings.owners_by_key or settings.allow_anonymous):
        raise StartupError(
            f"{host} is open to other machines, and there are no keys. Set "
            "SPANWISE_API_KEYS=owner:key, or SPANWISE_ALLOW_ANONYMOUS=true on a trusted network."
        )
    if not settings.run_jobs and settings.database_url is None:
        raise StartupError("on SQLite nobody else can run the jobs. Unset SPANWISE_RUN_JOBS.")
    _check_address(host, port)
    with _started(settings, settings.run_jobs) as (stores, stop):
        if not stop.is_set():
            _listen(create_app(settings), settings, stores, host, port)


def work(settings: Settings, host: str, port: int | None) -> None:
    """Runs jobs until a signal to stop. With a `port` on `host`, it also serves probes."""
    if settings.database_url is None:
        raise StartupError(
            "a worker needs SPANWISE_DATABASE_URL set to PostgreSQL. On SQLite, `spanwise serve` "
            "runs the jobs itself."
        )
    if port is not None:
        _check_address(host, port)
    with _started(settings, run_jobs=True) as (stores, stop):
        _log.info("The worker is ready.")
        if port is None or stop.is_set():
            stop.wait()
        else:
            _listen(create_worker_app(), settings, stores, host, port)


def _listen(app: FastAPI, settings: Settings, stores: Stores, host: str, port: int) -> None:
    """Until a signal to stop."""
    config = uvicorn.Config(
        Observed(UnderPrefix(app, settings.root_path)),
        host,
        port,
        log_config=None,
        access_log=False,
        http=partial(WatchedConnection, settings.body_timeout_seconds),  # type: ignore[arg-type]
        timeout_keep_alive=settings.keep_alive_seconds,
        ws="none",
        timeout_graceful_shutdown=_GRACE_SECONDS,
    )
    server = uvicorn.Server(config)
    app.state.service = Service(settings, stores, lambda: server.should_exit)
    server.run()


def _check_address(host: str, port: int) -> None:
    """Now, and not after the kernels have been compiled."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        raise StartupError(
            f"cannot listen on {host}, port {port}: {error.strerror}. "
            "Choose another --host or --port."
        ) from None


@contextmanager
def _started(settings: Settings, run_jobs: bool) -> Iterator[tuple[Stores, threading.Event]]:
    """The stores, and an event that a signal to stop sets."""
    # There is nothing to put away yet; and a container's first process ignores unhandled signals.
    _on_a_signal_to_stop(lambda: os._exit(0))
    limit_arenas()
    allow_many_connections()
    with open_stores(settings) as stores, repeating(_upkeep(settings, stores)):
        if stores.database.embedded:
            _log.info("Data are kept in %s.", settings.data_dir.resolve())
        if settings.threads:
            spanwise.set_threads(settings.threads)
        _log.info("Loading the kernels. A first start is compiling them, which takes about 40 s.")
        spanwise.warm_up()
        limits = {"job_memory": settings.job_memory, "sync_memory": settings.sync_memory}
        _log.info("Kernels loaded.", extra={"threads": spanwise.get_threads(), **limits})
        gc.freeze()  # Numba leaves so many objects that one full collection takes 100 ms
        # Uvicorn raises its signal again once it has stopped, which must not cut short the rest.
        stop = threading.Event()
        _on_a_signal_to_stop(stop.set)
        with working(settings, stores) if run_jobs else nullcontext():
            yield stores, stop
    # All is put away, but a DBOS thread may wait for ever on a job that another worker has taken.
    last_resort = threading.Timer(_LINGER_SECONDS, os._exit, [0])
    last_resort.daemon = True
    last_resort.start()


def _upkeep(settings: Settings, stores: Stores) -> dict[Chore, float]:
    """What every process does now and then, with the seconds in between."""
    chores: list[Chore] = [stores.drafts.clear, clear_scratch, return_free_memory]
    if stores.database.embedded:
        chores.append(partial(fill_reserve, settings.data_dir))
    return {stores.drafts.renew: _RENEW_SECONDS, **dict.fromkeys(chores, _UPKEEP_SECONDS)}


def _on_a_signal_to_stop(action: Callable[[], None]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: action())
