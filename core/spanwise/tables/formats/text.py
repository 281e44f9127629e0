"""Bytes to text."""

from bs4.dammit import UnicodeDammit

from spanwise.errors import invalid_data
from spanwise.tables.report import Notes


def decode(content: bytes, notes: Notes, whole: bool = True) -> str:
    """Decodes bytes by their byte-order mark, or else as UTF-8, or else as Windows-1252.

    Bytes that are no characters are refused only if `content` is the `whole` file.
    """
    found = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"])
    if whole and found.contains_replacement_characters:
        raise invalid_data("file", "has bytes that are no characters. Save it again, in UTF-8.")
    if found.original_encoding == "windows-1252":
        notes.warn("The file is not UTF-8, and was read as Windows-1252.")
    return found.unicode_markup or ""
