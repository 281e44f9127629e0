"""The life of a server or worker process: what starts in which order, and how it stops."""

import gc
import logging
import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial

import spanwise
from spanwise_service.api.access import is_loopback
from spanwise_service.api.app import create_app, create_worker_app
from spanwise_service.api.uploads import clear_scratch
from spanwise_service.cli.listener import Listener, check_address
from spanwise_service.jobs.processes import start_fork_server
from spanwise_service.jobs.worker import working
from spanwise_service.operations.slowness import measure_slowness
from spanwise_service.runtime.chores import (
    Chore,
    allow_many_connections,
    limit_arenas,
    rare_collections,
    repeating,
    return_free_memory,
    sleep_until,
)
from spanwise_service.runtime.process_pool import get_ready, in_process_pool
from spanwise_service.runtime.refusals import RefusalError, StartupError
from spanwise_service.runtime.settings import Settings
from spanwise_service.storage.opening import Stores, open_stores
from spanwise_service.storage.reserve import fill_reserve

_log = logging.getLogger("spanwise")

_LINGER_SECONDS = 2
_RENEW_SECONDS, _UPKEEP_SECONDS = 1, 10


def serve(settings: Settings, host: str, port: int, metrics_port: int | None) -> None:
    """Serves the API on `host` and `port` until a signal to stop, and probes on `metrics_port`."""
    if not (is_loopback(host) or settings.owners_by_key or settings.allow_anonymous):
        raise StartupError(
            f"{host} is open to other machines, and there are no keys. Set "
            "SPANWISE_API_KEYS=owner:key, or SPANWISE_ALLOW_ANONYMOUS=true on a trusted network."
        )
    if not settings.run_jobs and settings.database_url is None:
        raise StartupError("on SQLite nobody else can run the jobs. Unset SPANWISE_RUN_JOBS.")
    apps = {port: create_app(settings)}
    if metrics_port == port:
        raise StartupError("--metrics-port is that of the API. Choose another.")
    if metrics_port is not None:
        apps[metrics_port] = create_worker_app()
    for each in apps:
        check_address(host, each)
    with _opened(settings) as stores, Listener(apps, settings, stores, host) as listener:
        pool = listener.portal.start_task_soon(in_process_pool, None, get_ready)
        _load_kernels(settings)
        sleep_until(pool.done)
        if isinstance(pool.exception(), RefusalError):
            raise StartupError(
                "a helper process died while it loaded. Allow the server more memory."
            )
        pool.result()
        settings.slowness = settings.slowness or measure_slowness()
        _log.info("Estimates are fitted to this machine.", extra={"slowness": settings.slowness})
        with _running(settings, stores, settings.run_jobs) as stop:
            listener.serve_until(stop, settings.drain_seconds)


def work(settings: Settings, host: str, port: int | None) -> None:
    """Runs jobs until a signal to stop. With a `port` on `host`, it also serves probes."""
    if settings.database_url is None:
        raise StartupError(
            "a worker needs SPANWISE_DATABASE_URL set to PostgreSQL. On SQLite, `spanwise serve` "
            "runs the jobs itself."
        )
    if port is not None:
        check_address(host, port)
    with _opened(settings) as stores, ExitStack() as stack:
        listener = None
        if port is not None:
            listener = Listener({port: create_worker_app()}, settings, stores, host)
            stack.enter_context(listener)
        start_fork_server()  # now, so that it shares the compiling
        _load_kernels(settings)
        with _running(settings, stores, run_jobs=True) as stop:
            _log.info("The worker is ready.")
            if listener is None:
                sleep_until(lambda: bool(stop))
            else:
                listener.serve_until(stop)


@contextmanager
def _opened(settings: Settings) -> Iterator[Stores]:
    """The stores, with their upkeep."""
    # There is nothing to put away yet; and a container's first process ignores unhandled signals.
    _on_a_signal_to_stop(lambda _: os._exit(0))
    limit_arenas()
    allow_many_connections()
    with open_stores(settings) as stores, repeating(_upkeep(settings, stores)):
        if stores.database.embedded:
            _log.info("Data are kept in %s.", settings.data_dir.resolve())
        yield stores
    # All is put away, but a DBOS thread may wait for ever on a job that another worker has taken.
    last_resort = threading.Timer(_LINGER_SECONDS, os._exit, [0])
    last_resort.daemon = True
    last_resort.start()


def _load_kernels(settings: Settings) -> None:
    if settings.threads:
        spanwise.set_threads(settings.threads)
    _log.info("Loading the kernels. Any that are not in the cache are compiled first.")
    with rare_collections():
        spanwise.warm_up()
    limits = {"job_memory": settings.job_memory, "sync_memory": settings.sync_memory}
    _log.info("Kernels loaded.", extra={"threads": spanwise.get_threads(), **limits})
    gc.freeze()  # Numba leaves so many objects that one full collection takes 100 ms


@contextmanager
def _running(settings: Settings, stores: Stores, run_jobs: bool) -> Iterator[list[int]]:
    """Runs the jobs, if it is to. Gives a list that each signal to stop is added to."""
    stop: list[int] = []
    _on_a_signal_to_stop(stop.append)
    with working(settings, stores) if run_jobs else nullcontext():
        yield stop


def _upkeep(settings: Settings, stores: Stores) -> dict[Chore, float]:
    """What every process does now and then, with the seconds in between."""
    chores: list[Chore] = [stores.drafts.clear, clear_scratch, return_free_memory]
    if stores.database.embedded:
        chores.append(partial(fill_reserve, settings.data_dir))
    return {stores.drafts.renew: _RENEW_SECONDS, **dict.fromkeys(chores, _UPKEEP_SECONDS)}


def _on_a_signal_to_stop(action: Callable[[int], None]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda sent, _: action(sent))
