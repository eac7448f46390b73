"""Writes users' text as CSV in which a spreadsheet finds no formula, and gives the text back unchanged.

A spreadsheet may split on another separator than the comma, and then ignores the quotes around a cell. So a cell can
begin after any separator or line break in the text, and an apostrophe goes before each sign that could open a formula.
"""

import csv
import io
import re
from collections.abc import Iterable, Sequence

_BREAKS = r",;|\t-\r\x1c-\x1f\x85\u2028\u2029\uff0c\uff1b\uff5c"
_IGNORED = rf'(?:(?![{_BREAKS}])[\s"\x00-\x1f\u200b-\u200f\u2060\ufeff])*+'
_OPENING = rf"((?<![^{_BREAKS}]){_IGNORED})"
_SIGN = r"(?='*+[=+\-@\uff1d\uff0b\uff0d\uff20])"  # apostrophes that were there get one more, so that it can be undone
_UNESCAPED, _ESCAPED = re.compile(_OPENING + _SIGN), re.compile(f"{_OPENING}'{_SIGN}")
_NEGATIVE = re.compile(r"-[0-9.]+")


def escape(text: str) -> str:
    return _UNESCAPED.sub(r"\1'", text)


def unescape(cell: str) -> str:
    return _ESCAPED.sub(r"\1", cell)


def write_rows(rows: Iterable[Sequence[str]]) -> bytes:
    """A negative number stays a number, except at the start of a line, where the rest of the line may join it."""
    writer = csv.writer(file := io.StringIO())
    for first, *rest in rows:
        writer.writerow([escape(first), *(cell if _NEGATIVE.fullmatch(cell) else escape(cell) for cell in rest)])
    return file.getvalue().encode()
