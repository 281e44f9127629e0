"""Keeps compiled kernels on disk, where several processes may read and write them at once."""

import atexit
import hashlib
import os
import pickle
import shutil
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import IndexDataCacheFile


@cache
def _fingerprint() -> str:
    """A hash of the whole package, since a kernel may take in code or a constant from any module.

    Numba expires a kernel only when its own file changes.
    """
    digest = hashlib.sha256(numba.__version__.encode())
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()


class _SelfContainedFiles(IndexDataCacheFile):  # type: ignore[misc]
    """One file for each signature and processor, which is replaced in one step.

    Numba writes an index and then the code. A process that read between the two would run an old
    kernel, or that of another signature.
    """

    def _name(self, key: Any) -> str:
        signature_and_processor = str(key[:2]).encode()
        digest = hashlib.sha256(signature_and_processor).hexdigest()[:16]
        return f"{self._index_name.removesuffix('.nbi')}.{digest}.nbc"

    def save(self, key: Any, data: Any) -> None:
        self._save_data(self._name(key), (_fingerprint(), self._dump(data)))

    def load(self, key: Any) -> Any:
        try:
            fingerprint, data = self._load_data(self._name(key))
        except OSError:
            return None
        return pickle.loads(data) if fingerprint == _fingerprint() else None


def cache_on_disk(compiled: Any) -> None:
    """Has a Numba function, `compiled`, look on disk before it compiles, and save itself there."""
    try:
        compiled.enable_caching()
    except RuntimeError:  # none of Numba's places can be written. Child processes share this one
        folder = tempfile.mkdtemp(prefix="spanwise-")
        numba.config.CACHE_DIR = os.environ["NUMBA_CACHE_DIR"] = folder
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        compiled.enable_caching()
    compiled._cache._cache_file.__class__ = _SelfContainedFiles
