"""Runs kernels on every core, from a pool of plain threads.

Numba's own threading layers either abort on concurrent callers or do not survive a fork.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache

from numba import config

from spanwise.errors import check_whole
from spanwise.resources import cores

Progress = Callable[[float], None]
"""A callback that gets the share done, 0 to 1, many times a second. Raising stops the work."""

# Work is counted in terms: one feature of one pair of objects, a fraction of a nanosecond.
_WORTH_A_THREAD = 400_000
_LARGEST_PIECE = 40_000_000
_PIECES_PER_THREAD = 4

_threads: int = config.NUMBA_NUM_THREADS
if "NUMBA_NUM_THREADS" not in os.environ:
    _threads = cores(_threads)


def no_progress(share: float) -> None:
    """Ignores a report of progress. It is the default of every `progress` parameter.

    Args:
        share: The share of the work done, from 0 to 1.

    Examples:
        >>> from spanwise.methods import no_progress
        >>> no_progress(0.5)
    """


def stage(progress: Progress, start: float, stop: float) -> Progress:
    """Makes the progress callback for one step of a longer computation.

    Args:
        progress: The callback of the whole computation.
        start: The share of the whole that is done when the step begins.
        stop: The share that is done when it ends.

    Returns:
        A callback that takes the step's own share, from 0 to 1.

    Examples:
        >>> from spanwise.methods import stage
        >>> second_half = stage(print, 0.5, 1.0)
        >>> second_half(0.5)
        0.75
    """
    return lambda share: progress(start + (stop - start) * share)


def stages(progress: Progress, count: int) -> list[Progress]:
    """Splits `progress` into a callback for each of `count` equal steps."""
    return [stage(progress, step / count, (step + 1) / count) for step in range(count)]


def paused_at(progress: Progress, share: float) -> Progress:
    """Makes a callback that always reports `share`, so that a small step can still be stopped."""
    return stage(progress, share, share)


def get_threads() -> int:
    """Returns the number of threads that one computation may use.

    Returns:
        The count from `set_threads`, or by default one for each core.

    Examples:
        >>> sw.get_threads() >= 1
        True
    """
    return _threads


def set_threads(count: int) -> None:
    """Limits the threads of each computation. Results do not depend on their number.

    Args:
        count: The most threads, at least 1.

    Examples:
        >>> before = sw.get_threads()
        >>> sw.set_threads(1)
        >>> sw.get_threads()
        1
        >>> sw.set_threads(before)
    """
    global _threads
    check_whole("threads", count, 1)
    _threads = count


@cache
def _pool(size: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(size, thread_name_prefix="spanwise")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def in_parallel(
    work: Callable[[int, int], object], count: int, terms: float, progress: Progress = no_progress
) -> None:
    """Calls `work(start, stop)` on pieces of `range(count)`; `terms` is the cost of them all.

    The caller works too, and waits only for pieces that have begun, so a busy pool delays nobody.
    """
    threads = _threads
    shared = min(threads * _PIECES_PER_THREAD, terms // _WORTH_A_THREAD) if threads > 1 else 1
    pieces = int(min(count, max(1, shared, terms // _LARGEST_PIECE)))
    waiting = iter(range(pieces))

    def take_pieces(report: Progress) -> None:
        for piece in waiting:
            work(count * piece // pieces, count * (piece + 1) // pieces)
            report((piece + 1) / pieces)

    futures = [
        _pool(threads - 1).submit(take_pieces, no_progress) for _ in range(min(threads, pieces) - 1)
    ]
    try:
        take_pieces(progress)
    finally:
        for _ in waiting:  # leaves the other threads nothing more to begin
            pass
        for future in futures:
            if not future.cancel():
                future.result()
    progress(1.0)


def map_in_parallel[ItemT, ResultT](
    function: Callable[[ItemT], ResultT], items: Sequence[ItemT], terms: float
) -> list[ResultT]:
    """Applies `function` to each of `items`, and keeps their order. `terms` is the total cost."""
    results: dict[int, ResultT] = {}

    def work(start: int, stop: int) -> None:
        for at in range(start, stop):
            results[at] = function(items[at])

    in_parallel(work, len(items), terms)
    return [results[at] for at in range(len(items))]


def read_ahead[ItemT](items: Iterator[ItemT]) -> Iterator[ItemT]:
    """Yields `items`, none of which is None. Another thread makes each next one meanwhile."""
    if _threads == 1:
        yield from items
        return
    with ThreadPoolExecutor(1, thread_name_prefix="spanwise") as reader:
        following = reader.submit(next, items, None)
        while (item := following.result()) is not None:
            following = reader.submit(next, items, None)
            yield item
