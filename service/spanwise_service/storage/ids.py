"""Ids of stored things: not guessable, and in the order in which they were made."""

import re
import secrets
import time

ID_PATTERN = r"^[0-9a-f]{32}$"


def new_id() -> str:
    return f"{time.time_ns():016x}{secrets.token_hex(8)}"


def is_id(text: str) -> bool:
    return re.fullmatch(ID_PATTERN, text) is not None
