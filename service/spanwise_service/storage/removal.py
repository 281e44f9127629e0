"""The order in which a stored thing is deleted."""

from collections.abc import Callable
from contextlib import suppress

from spanwise_service.runtime.refusals import UnavailableError

Step = Callable[[], None]


def remove(hide_record: Step, delete_files: Step, delete_record: Step) -> None:
    """The hidden record stays until the files are gone, so that they are not forgotten."""
    try:
        hide_record()
    except UnavailableError:  # SQLite may share a full disk with them, and this makes room
        delete_files()
        hide_record()
    with suppress(UnavailableError):  # a worker will finish this
        delete_files()
        delete_record()
