"""Bytes to text."""

from typing import NamedTuple

from bs4.dammit import UnicodeDammit


class Text(NamedTuple):
    content: str
    encoding: str


def decode(content: bytes) -> Text:
    """By its byte-order mark; or else as UTF-8 if it is that, and as Windows-1252 if not."""
    found = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"])
    return Text(found.unicode_markup or "", found.original_encoding or "utf-8")
