"""Refuses work that is too much for a caller to wait for."""

from typing import Any

from spanwise_service.operations.base import Operation
from spanwise_service.runtime.refusals import RefusalError
from spanwise_service.runtime.settings import Settings

OVERRUN = 3
"""Work is stopped at this many times its limit. An estimate can be wrong, above all for k-means."""


def admit(operation: Operation[Any], settings: Settings) -> float:
    """The estimated seconds, if the work may go ahead."""
    check_reply(operation, settings)
    seconds, memory = operation.cost()
    if seconds > settings.sync_seconds:
        raise too_slow(operation.path, f"would take about {seconds:,.3g} s", settings)
    check_sync_memory(memory, operation.path, settings)
    return seconds


def check_reply(operation: Operation[Any], settings: Settings) -> None:
    if (size := operation.reply_bytes()) > settings.max_reply_bytes:
        raise RefusalError(
            "reply_too_large",
            f"The reply would be about {size:,} bytes, over the limit of "
            f"{settings.max_reply_bytes:,}. {_remedy(operation.path)}",
        )


def check_sync_memory(memory: int, path: str, settings: Settings) -> None:
    """`path` is the route of the work that needs `memory` bytes."""
    if memory > settings.sync_memory:
        raise RefusalError(
            "memory_limit",
            f"The work needs about {memory:,} bytes of memory, over the limit of "
            f"{settings.sync_memory:,}. {_remedy(path)}",
        )


def too_slow(path: str, finding: str, settings: Settings) -> RefusalError:
    return RefusalError(
        "too_slow",
        f"The work {finding}; the limit for a synchronous call is "
        f"{settings.sync_seconds:g} s. {_remedy(path)}",
    )


def _remedy(path: str) -> str:
    return f"Run it as a job: POST the same body to /jobs{path}."
