"""A file that holds a little of the disk, so that SQLite can be opened when the rest is full."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

_NAME = "reserve"
_BYTES, _FOR_ONE_START = 4 * 2**20, 2**20


def draw_on_reserve(folder: Path) -> None:
    """Frees enough of it for one start, if the disk of the data `folder` is full."""
    path = folder / _NAME
    if path.exists() and shutil.disk_usage(folder).free < _FOR_ONE_START:
        os.truncate(path, max(0, path.stat().st_size - _FOR_ONE_START))


def fill_reserve(folder: Path) -> None:
    """Makes it whole again, if the disk has room to spare."""
    path = folder / _NAME
    with suppress(OSError):
        lacking = _BYTES - (path.stat().st_size if path.exists() else 0)
        if 0 < lacking < shutil.disk_usage(folder).free - _BYTES:
            with path.open("ab") as file:
                file.write(os.urandom(lacking))  # zeros might be stored in no room at all
