"""Reads stored lists and arrays a piece at a time, so that memory does not grow with them."""

import math
import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import IO, Any

import ijson
import numpy as np
from numpy.typing import NDArray

BYTES_AT_ONCE = 2**20

Opener = Callable[[], IO[bytes]]

# Within a string a quote has a backslash before it, so no caller's text can pass for this.
_LIST = re.compile(rb'"(\w{1,32})":\[')
_OVERLAP = 64
_ROWS_AT_ONCE = 16


class JsonLists:
    """The lists in a JSON document that we wrote, by their names at any depth. The first counts."""

    def __init__(self, open_file: Opener) -> None:
        self._open, self._starts = open_file, dict[str, int]()
        with open_file() as file:
            text, end = b"", 0
            while more := file.read(BYTES_AT_ONCE):
                text, end = text[-_OVERLAP:] + more, end + len(more)
                for found in _LIST.finditer(text):
                    self._starts.setdefault(found[1].decode(), end - len(text) + found.end() - 1)

    def __contains__(self, name: str) -> bool:
        return name in self._starts

    def cursor(self, name: str) -> "Cursor":
        """At the start of a list."""
        file = self._open()
        file.seek(self._starts[name])
        return Cursor(file)

    def whole(self, name: str) -> list[Any] | None:
        """A short list, or None if there is none."""
        return list(self.cursor(name).items) if name in self else None

    def pieces(self, name: str) -> Iterator[tuple[Any, ...]]:
        """Consecutive parts of the list with that `name`."""
        return (piece for (piece,) in in_step(self.cursor(name)))


class Cursor:
    """The `items` of the JSON list that `file` is at."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file, events = file, ijson.basic_parse(file, use_float=True)
        next(events)
        self.items = _items(events)


def _items(events: Iterator[tuple[str, Any]]) -> Iterator[Any]:
    for event, value in events:
        if event == "end_array":
            return
        yield list(_items(events)) if event == "start_array" else value


def in_step(*cursors: Cursor, most: float = math.inf) -> Iterator[list[tuple[Any, ...]]]:
    """Equally long pieces of equally long lists, each of about `most` items or fewer."""
    rows = zip(*(cursor.items for cursor in cursors), strict=True)

    def bytes_read() -> int:
        return sum(cursor.file.tell() for cursor in cursors)

    while True:
        limit, piece, step = bytes_read() + BYTES_AT_ONCE, list[tuple[Any, ...]](), _ROWS_AT_ONCE
        while bytes_read() < limit and len(piece) < most and (more := list(islice(rows, step))):
            piece += more
            step = int(min(2 * step, 64 * _ROWS_AT_ONCE, most))
        if not piece:
            return
        yield list(zip(*piece, strict=True))


class Rows:
    """The array of floats in a `.npy` file, from its first row to its last."""

    def __init__(self, file: IO[bytes]) -> None:
        np.lib.format.read_magic(file)
        self.shape, _, self._dtype = np.lib.format.read_array_header_1_0(file)
        self._file, self._row_bytes = file, math.prod(self.shape[1:]) * self._dtype.itemsize
        self.at_once = max(1, BYTES_AT_ONCE // self._row_bytes)

    def take(self, count: int) -> NDArray[np.float64]:
        """The next `count` rows, or as many as are left."""
        content = self._file.read(count * self._row_bytes)
        return np.frombuffer(content, self._dtype).reshape(-1, *self.shape[1:])

    def __iter__(self) -> Iterator[NDArray[np.float64]]:
        while len(rows := self.take(self.at_once)):
            yield rows
