"""Refusals of a job that is too large."""

from typing import Any

from spanwise_service.operations.base import Operation
from spanwise_service.runtime.refusals import RefusalError


def too_much(code: str, needed: float, limit: float, unit: str, remedy: str) -> RefusalError:
    return RefusalError(
        code,
        f"The job would take about {needed:,.0f} {unit}, over the limit of {limit:,.0f}. "
        f"Send less, or {remedy}.",
    )


def check_memory(operation: Operation[Any], limit: int) -> None:
    """On submission, and again by the worker, which may have joined since."""
    if (needed := operation.cost().memory) > limit:
        remedy = "raise the workers' SPANWISE_MAX_MEMORY_BYTES"
        raise too_much("memory_limit", needed, limit, "bytes of memory", remedy)
