"""Shares a fixed number of places among owners, so that none can take them all."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

_HELD_PER_FREE = 3


def has_room(held: int, free: int, is_shared: bool) -> bool:
    """Whether an owner that has `held` places may have another of the `free` ones.

    Where there are several owners, one can take three quarters, the next as much of the rest, and
    so on. The last place is for an owner that has none.
    """
    if is_shared and held:
        return free > 1 and held < _HELD_PER_FREE * free
    return free > 0


class Places:
    """`count` places on one event loop. They are `is_shared` if the server has several owners."""

    def __init__(self, count: int, is_shared: bool) -> None:
        self._count, self._is_shared, self._held = count, is_shared, Counter[str]()
        self._waiting: dict[asyncio.Future[None], str] = {}

    @property
    def taken(self) -> int:
        """How many are held, by all owners."""
        return self._held.total()

    def take_now(self, owner: str) -> bool:
        """Takes a place if the owner has room. `release` must then follow."""
        if not has_room(self._held[owner], self._count - self.taken, self._is_shared):
            return False
        self._held[owner] += 1
        return True

    async def take(self, owner: str) -> None:
        """Waits for a place. `release` must follow."""
        if self.take_now(owner):
            return
        given = asyncio.get_running_loop().create_future()
        self._waiting[given] = owner
        try:
            await given
        except asyncio.CancelledError:
            if not given.cancelled():  # it came just as the wait was given up
                self.release(owner)
            raise
        finally:
            del self._waiting[given]

    def release(self, owner: str) -> None:
        """The place goes to the owner that has fewest, and of its calls to the earliest."""
        self._held[owner] -= 1
        for given, other in sorted(self._waiting.items(), key=lambda entry: self._held[entry[1]]):
            if not given.done() and self.take_now(other):
                given.set_result(None)

    @asynccontextmanager
    async def turn(self, owner: str) -> AsyncIterator[None]:
        """Holds a place for `owner` while the block runs, after waiting for one."""
        await self.take(owner)
        try:
            yield
        finally:
            self.release(owner)
