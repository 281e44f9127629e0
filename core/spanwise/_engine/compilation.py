"""How this package compiles its kernels: without the GIL, and cached on disk.

Hot loops have two habits. They cast an index to `np.uint64`, which spares Numba's test for a
negative one. And they add or multiply by a comparison in place of an `if`, since a branch stops a
loop from vectorising, and is slow when it cannot be predicted.
"""

import atexit
import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import config, njit
from numba.core.ccallback import CFunc
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# Input is validated, so no NaN arises. Everything else keeps IEEE rounding and order.
_EXACT = {"nnan", "nsz"}
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": _EXACT}


@cache
def _fingerprint() -> str:
    """A hash of the whole package, since a kernel may take in a constant from any module."""
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()


def _cache_on_disk(compiled: Any) -> None:
    # Numba expires a kernel only when its own file changes, and so would keep running an old
    # copy of a kernel that it calls in another file.
    try:
        compiled.enable_caching()
    except RuntimeError:  # none of Numba's places can be written. Child processes share this one
        config.CACHE_DIR = os.environ["NUMBA_CACHE_DIR"] = tempfile.mkdtemp(prefix="spanwise-")
        atexit.register(shutil.rmtree, config.CACHE_DIR, ignore_errors=True)
        compiled.enable_caching()
    compiled._cache._cache_file._source_stamp = _fingerprint()


def _compile(function: Function, **options: Any) -> Function:
    compiled = njit(nogil=True, **_OPTIONS | options)(function)
    _cache_on_disk(compiled)
    return cast(Function, compiled)


def kernel(function: Function) -> Function:
    """Compiles a function on its first call."""
    return _compile(function)


def no_refcount(function: Function) -> Function:
    """Compiles a kernel without reference counting, which is quicker. It may allocate no array."""
    return _compile(function, _nrt=False)


def reduction(function: Function) -> Function:
    """Compiles as `no_refcount`, and lets sums and minima be regrouped so that they vectorise."""
    return _compile(function, _nrt=False, fastmath=_EXACT | {"reassoc", "contract"})


def inlined(function: Function) -> Function:
    """Compiles a small function into each kernel that calls it."""
    options = _OPTIONS | {"fastmath": _EXACT | {"contract"}, "forceinline": True, "_nrt": False}
    return cast(Function, register_jitable(**options)(function))


def callback(function: Callable[..., None], signature: Any) -> Any:
    """Compiles a function now, to be called through its `address`."""
    options = _OPTIONS | {"fastmath": _EXACT | {"contract"}}
    compiled = CFunc(function, (signature.args, signature.return_type), {}, options)
    _cache_on_disk(compiled)
    compiled.compile()
    return compiled
