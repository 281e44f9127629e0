"""Bytes to text."""

from typing import NamedTuple

from bs4.dammit import UnicodeDammit

from spanwise.errors import invalid_data


class Text(NamedTuple):
    content: str
    encoding: str


def decode(content: bytes, whole: bool = True) -> Text:
    """By its byte-order mark; or else as UTF-8 if it is that, and as Windows-1252 if not."""
    found = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"])
    if whole and found.contains_replacement_characters:
        raise invalid_data("file", "has bytes that are no characters. Save it again, in UTF-8.")
    return Text(found.unicode_markup or "", found.original_encoding or "utf-8")
