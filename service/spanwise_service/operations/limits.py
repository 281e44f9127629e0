"""Limits on what a request may hold."""

from spanwise import Intervals
from spanwise.costs import filling_cost
from spanwise_service.runtime.refusals import RefusalError
from spanwise_service.runtime.settings import Settings

# As Python objects, while they are read.
_BYTES_PER_CONTAINER, _BYTES_PER_ITEM = 80, 32
_TOO_SHORT_TO_MATTER = 1_000_000


def check_size(data: Intervals, settings: Settings) -> None:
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
    if (seconds := filling_cost(data).seconds) > settings.sync_seconds:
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
