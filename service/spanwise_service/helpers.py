"""Helper processes, for work that would hold the GIL for long or could bring its process down."""

from collections.abc import Callable
from typing import TypeVar, TypeVarTuple

from anyio import BrokenWorkerProcess, CapacityLimiter, to_process

from spanwise_service.errors import RefusalError

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

_AT_ONCE = CapacityLimiter(4)


async def in_helper(function: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
    try:
        return await to_process.run_sync(function, *arguments, limiter=_AT_ONCE)
    except BrokenWorkerProcess:
        raise RefusalError(
            "unreadable",
            "The process that handled this died: the input is damaged, or too large for the "
            "server's memory. Save it again, or send less.",
        ) from None


def get_ready() -> None:
    """Load what helpers need, so that no request waits for imports or for compilation."""
    import pandas  # noqa: F401  (`tables` loads it only once it meets a date)

    import spanwise.plots
    import spanwise.tables

    spanwise.warm_up()
    spanwise.tables.warm_up()
