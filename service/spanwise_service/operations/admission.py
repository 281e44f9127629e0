"""Refuses a request that holds too much, and work that is too much for a call or for a job."""

from spanwise import Intervals
from spanwise.methods import filling_cost
from spanwise_service.operations.operation import Operation
from spanwise_service.runtime.refusals import RefusalError
from spanwise_service.runtime.settings import Settings

# As Python objects, while they are read.
_BYTES_PER_CONTAINER, _BYTES_PER_ITEM = 80, 32
_TOO_SHORT_TO_MATTER = 1_000_000


def check_size(data: Intervals, settings: Settings) -> None:
    """Refuses `data` with more objects or features than the `settings` allow."""
    for things, count, limit in (
        ("objects", data.n_objects, settings.max_objects),
        ("features", data.n_features, settings.max_features),
    ):
        if count > limit:
            raise RefusalError(
                "data_too_large",
                f"The data have {count:,} {things}, over the limit of {limit:,}. Send fewer, or "
                f"raise SPANWISE_MAX_{things.upper()}.",
            )


def check_filling(data: Intervals, settings: Settings) -> None:
    """A request's gaps are filled while its caller waits, even if it submits a job."""
    if (seconds := settings.seconds_here(filling_cost(data).seconds)) > settings.sync_seconds:
        raise RefusalError(
            "too_slow",
            f"Filling the gaps would take about {seconds:,.3g} s, over the limit of "
            f"{settings.sync_seconds:g} s. Upload the same JSON to /datasets, and send its id.",
        )


def check_memory_to_read(body: bytes, settings: Settings) -> None:
    """JSON can take forty times its size."""
    if len(body) > _TOO_SHORT_TO_MATTER:
        containers = body.count(b"[") + 2 * body.count(b"{")
        needed = containers * _BYTES_PER_CONTAINER + body.count(b",") * _BYTES_PER_ITEM
        if needed > (limit := settings.reading_memory()):
            raise RefusalError(
                "memory_limit",
                f"Reading this JSON needs about {needed:,} bytes of memory, over the limit of "
                f"{limit:,}. Upload the data to /datasets as CSV or Parquet.",
            )


OVERRUN = 3
"""Work is stopped at this many times its limit. An estimate can be wrong, above all for k-means."""


def admit(operation: Operation, settings: Settings) -> float:
    """The estimated seconds, if the work may go ahead."""
    check_reply(operation, settings)
    seconds, memory = settings.seconds_here(operation.cost.seconds), operation.cost.memory
    if seconds > settings.sync_seconds:
        raise too_slow(operation.method.path, f"would take about {seconds:,.3g} s", settings)
    check_sync_memory(memory, operation.method.path, settings)
    return seconds


def check_reply(operation: Operation, settings: Settings) -> None:
    """Refuses an `operation` whose reply would be longer than the `settings` allow."""
    if (size := operation.method.reply_bytes()) > settings.max_reply_bytes:
        raise RefusalError(
            "reply_too_large",
            f"The reply would be about {size:,} bytes, over the limit of "
            f"{settings.max_reply_bytes:,}. {_remedy(operation.method.path)}",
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
    """The refusal of a call to `path`. `finding` completes "The work", in its message."""
    return RefusalError(
        "too_slow",
        f"The work {finding}; the limit for a synchronous call is "
        f"{settings.sync_seconds:g} s. {_remedy(path)}",
    )


def _remedy(path: str) -> str:
    return f"Run it as a job: POST the same body to /jobs{path}."


def too_much(code: str, needed: float, limit: float, unit: str, remedy: str) -> RefusalError:
    """The refusal of a job that has `needed` more of some `unit` than its `limit`."""
    return RefusalError(
        code,
        f"The job would take about {needed:,.0f} {unit}, over the limit of {limit:,.0f}. "
        f"Send less, or {remedy}.",
    )


def check_memory(operation: Operation, limit: int) -> None:
    """On submission, and again by the worker, which may have joined since."""
    if (needed := operation.cost.memory) > limit:
        remedy = "raise the workers' SPANWISE_MAX_MEMORY_BYTES"
        raise too_much("memory_limit", needed, limit, "bytes of memory", remedy)
