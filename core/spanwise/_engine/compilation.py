"""How this package compiles its kernels: without the GIL, and cached on disk.

Hot loops have two habits. They cast an index to `np.uint64`, which spares Numba's test for a
negative one. And they add or multiply by a comparison in place of an `if`, since a branch stops a
loop from vectorising, and is slow when it cannot be predicted.
"""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, cast

from numba import njit, types
from numba.core.ccallback import CFunc
from numba.core.datamodel import models, register_default
from numba.extending import register_jitable

from spanwise._engine.kernel_cache import cache_on_disk

# Input is validated, so no NaN arises. Everything else keeps IEEE rounding and order.
_EXACT = {"nnan", "nsz"}
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": _EXACT}


class _Subroutine(types.Dispatcher):  # type: ignore[misc]
    """Numba would compile a function again for each constant that it is given."""

    def get_call_type(self, context: Any, arguments: Any, keywords: Any) -> Any:
        return super().get_call_type(context, tuple(map(types.unliteral, arguments)), keywords)


register_default(_Subroutine)(models.OpaqueModel)


def _compile[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    compiled = njit(nogil=True, no_cfunc_wrapper=True, **_OPTIONS | options)(function)
    cache_on_disk(compiled)
    return cast(Function, compiled)


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compiles a function on its first call."""
    return _compile(function)


def subroutine[Function: Callable[..., Any]](
    function: Function, fastmath: set[str] = _EXACT
) -> Function:
    """Compiles a function that only kernels call, and that allocates no array.

    It then needs no reference counting, which is slow to run, and no wrapper for Python, which is
    slow to compile.
    """
    compiled = _compile(function, _nrt=False, no_cpython_wrapper=True, fastmath=fastmath)
    # Not the function itself, which would crash Python if it were called there. Its type holds
    # it only weakly, so `compiled` keeps it alive.
    return cast(Function, SimpleNamespace(_numba_type_=_Subroutine(compiled), compiled=compiled))


def reduction[Function: Callable[..., Any]](function: Function) -> Function:
    """Compiles a `subroutine` whose sums and minima may be regrouped, so that they vectorise."""
    return subroutine(function, _EXACT | {"reassoc", "contract"})


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """Compiles a small function into each kernel that calls it."""
    options = _OPTIONS | {"fastmath": _EXACT | {"contract"}, "forceinline": True, "_nrt": False}
    return cast(Function, register_jitable(**options)(function))


def callback(function: Callable[..., None], signature: Any) -> Any:
    """Compiles a function now, to be called through its `address`."""
    options = _OPTIONS | {"fastmath": _EXACT | {"contract"}}
    compiled = CFunc(function, (signature.args, signature.return_type), {}, options)
    cache_on_disk(compiled)
    compiled.compile()
    return compiled
