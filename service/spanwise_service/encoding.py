"""Writes a reply as JSON, in pieces, so that a large one is never held whole."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import orjson

_NUMBERS_PER_PIECE = 2**14
_BYTES_PER_PIECE = 2**18


def json_pieces(document: Mapping[str, Any]) -> Iterator[bytes]:
    pending, size = [], 0
    for fragment in _fragments(document):
        pending.append(fragment)
        size += len(fragment)
        if size >= _BYTES_PER_PIECE:
            yield b"".join(pending)
            pending, size = [], 0
    if pending:
        yield b"".join(pending)


def to_json(value: Any) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY)


def _fragments(document: Mapping[str, Any]) -> Iterator[bytes]:
    for place, (name, value) in enumerate(document.items()):
        yield b'%s"%s":' % (b"," if place else b"{", name.encode())
        step = _items_per_piece(value)
        if not step or len(value) <= step:
            yield to_json(value)
            continue
        for start in range(0, len(value), step):
            yield b"," if start else b"["
            yield to_json(value[start : start + step])[1:-1]
        yield b"]"
    yield b"}"


def _items_per_piece(value: Any) -> int:
    """0 for what is not a list."""
    if isinstance(value, np.ndarray) and value.size:
        return max(1, _NUMBERS_PER_PIECE * len(value) // value.size)
    return 1024 if isinstance(value, list | tuple) else 0
