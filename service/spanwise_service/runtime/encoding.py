"""Writes a reply as JSON, in pieces, so that a large one is never held whole."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import orjson

from spanwise.methods import Blocks

_NUMBERS_PER_PIECE = 2**14
_ITEMS_PER_PIECE = 1024
BYTES_PER_PIECE = 2**18


def json_pieces(document: Mapping[str, Any]) -> Iterator[bytes]:
    """A field that is a function is called only once those before it have been written."""
    return joined(_fragments(document))


def joined(fragments: Iterable[bytes]) -> Iterator[bytes]:
    """The same bytes, in pieces that are worth sending."""
    pending, size = [], 0
    for fragment in fragments:
        pending.append(fragment)
        size += len(fragment)
        if size >= BYTES_PER_PIECE:
            yield b"".join(pending)
            pending, size = [], 0
    if pending:
        yield b"".join(pending)


def to_json(value: Any) -> bytes:
    """A `value`, which may hold NumPy arrays, as JSON."""
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY)


def _fragments(document: Mapping[str, Any]) -> Iterator[bytes]:
    for place, (name, value) in enumerate(document.items()):
        yield b"%s%s:" % (b"," if place else b"{", to_json(name))
        if isinstance(value, Blocks):
            yield from list_fragments(value.arrays)
        elif isinstance(value, dict) and _is_long(value):
            yield from _fragments(value)
        elif isinstance(value, np.ndarray | list | tuple):
            yield from list_fragments([value])
        else:
            yield to_json(value() if callable(value) else value)
    yield b"}"


def _is_long(value: Any) -> bool:
    if isinstance(value, dict):
        return any(map(_is_long, value.values()))
    is_large = isinstance(value, np.ndarray) and value.size > _NUMBERS_PER_PIECE
    return is_large or isinstance(value, Blocks)


def list_fragments(parts: Iterable[Any]) -> Iterator[bytes]:
    """The JSON of one list that holds the items of all `parts`."""
    yield b"["
    separator = b""
    for part in parts:
        step = _ITEMS_PER_PIECE
        if isinstance(part, np.ndarray) and part.size:
            step = max(1, _NUMBERS_PER_PIECE * len(part) // part.size)
        for start in range(0, len(part), step):
            yield separator
            items = part[start : start + step]
            yield to_json(np.ascontiguousarray(items) if isinstance(items, np.ndarray) else items)[
                1:-1
            ]
            separator = b","
    yield b"]"
