"""Ids of stored things: not guessable, and in the order in which they were made."""

import re
import secrets
import time

ID_PATTERN = r"^[0-9a-f]{32}$"


def new_id() -> str:
    """The time, and 64 random bits, as 32 hexadecimal digits."""
    return f"{time.time_ns():016x}{secrets.token_hex(8)}"


def is_id(text: str) -> bool:
    """Whether `text` could have come from `new_id`."""
    return re.fullmatch(ID_PATTERN, text) is not None
