"""Spares callers the wait for a server that is known to be away."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from spanwise_service.runtime.refusals import UnavailableError

_TRIAL_SECONDS = 1  # enough to see a trial succeed, once the server is back


class Outage:
    """After a `failure`, one caller at a time tries again, and the rest soon get `detail`.

    Or they would all wait for their time-outs, in slots that other calls need.
    """

    def __init__(self, failure: type[Exception], detail: str) -> None:
        self._failure, self._detail = failure, detail
        self._is_away, self._trying = False, threading.Lock()

    @contextmanager
    def contact(self) -> Iterator[None]:
        """Goes around a first, quick call to the server."""
        is_trial = self._is_away
        if is_trial and not self._trying.acquire(timeout=_TRIAL_SECONDS):
            raise UnavailableError(self._detail)
        failed = False
        try:
            yield
        except self._failure:
            failed = True
            raise
        finally:
            self._is_away = failed
            if is_trial:
                self._trying.release()
