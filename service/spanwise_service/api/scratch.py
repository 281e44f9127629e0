"""Temporary folders for uploads. One that a killed server left behind is removed by the next."""

import fcntl
import os
import shutil
import tempfile
import time
from contextlib import suppress
from pathlib import Path

_PREFIX = "spanwise-upload-"
_TO_LOCK_SECONDS = 2  # a folder this new may be about to be locked


class Scratch:
    """A new folder in `TMPDIR`, locked for as long as it is in use."""

    def __init__(self) -> None:
        Path(tempfile.gettempdir()).mkdir(parents=True, exist_ok=True)  # it may have been cleaned
        self.name = tempfile.mkdtemp(prefix=_PREFIX)
        self._lock = os.open(self.name, os.O_RDONLY)
        fcntl.flock(self._lock, fcntl.LOCK_EX)

    def cleanup(self) -> None:
        shutil.rmtree(self.name, ignore_errors=True)
        os.close(self._lock)


def clear_scratch() -> None:
    """Removes the folders that no process has locked."""
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError):  # it is in use, another user's, or gone
            lock = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            try:
                if os.fstat(lock).st_mtime < time.time() - _TO_LOCK_SECONDS:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    shutil.rmtree(folder)
            finally:
                os.close(lock)
