"""Reads CSV and TSV as people and spreadsheets save them: training data, audit questions and the audit sheet."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from itertools import islice, pairwise, zip_longest
from typing import NamedTuple

from flinch_core.errors import FlinchError

HEADER_ROWS = 50  # how far down the header may be

_SEPARATORS = "\t,;|"  # tab first, so that a table of one column keeps its commas
# A quoted cell under any of the separators, so that it is known before the table's own separator is.
_QUOTED = re.compile(rf'(?<![^\n{_SEPARATORS}]) *+"(?:[^"]++|"")*+"(?= *(?:[\n{_SEPARATORS}]|\Z))')
_ROW = re.compile(rf"(?:{_QUOTED.pattern}|.)++")
_MASK = str.maketrans(dict.fromkeys(_SEPARATORS, " "))

csv.field_size_limit(2**31 - 1)  # the default of 128 kB would refuse a long prompt

Record = list[tuple[str, str]]  # each cell with its column's name: pairs, because a table may repeat a name


class TableError(FlinchError):
    """The file cannot be read. The message names the line, and the caller adds the file."""


class NoHeader(TableError):
    def __init__(self, line: int, cells: list[str]) -> None:
        super().__init__(f"line {line}: there is no header.")
        self.line, self.cells = line, cells  # of the row that looks most like one


class _Start(NamedTuple):
    """A row near the top, split by one separator."""

    offset: int
    separator: str
    cells: list[str]


def plain(name: str) -> str:
    """A name without its case, spacing and punctuation."""
    return "".join(filter(str.isalnum, name.casefold())) or name.strip()


def decode(data: bytes | bytearray) -> str:
    """UTF-8, with or without a byte-order mark, and with any line ending."""
    try:
        text = io.TextIOWrapper(io.BytesIO(data), "utf-8-sig").read()
    except UnicodeError:
        raise TableError('the file is not UTF-8 text. Save it as UTF-8. In Excel, that is "CSV UTF-8".') from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise TableError(f"line {line}: there is a NUL character, so this is not UTF-8 text. Save it as UTF-8.")
    return text


def read_table(
    text: str,
    is_header: Callable[[list[str]], bool],
    implied_names: Callable[[list[str]], list[str] | None] = lambda cells: None,
) -> Iterator[tuple[int, Record]]:
    """Each row with its line. Titles above the header, empty rows and repeats of the header are skipped.

    `implied_names` knows a layout that needs no header by its first row, and gives the names of its columns.
    """
    top = [_split(row) for row in islice((row for row in _ROW.finditer(text) if _has_text(row[0])), HEADER_ROWS)]
    if not top:
        raise NoHeader(1, [])
    wide = next((splits for splits in top if any(len(split.cells) > 2 for split in splits)), [])
    start = next((split for split in wide if implied_names(split.cells)), None)
    names, header = start and implied_names(start.cells), _header(top, is_header)
    if header and (not start or header.offset < start.offset):
        start, names = header, None
    if not start:
        likeliest = max((split for splits in top for split in splits), key=lambda split: len(split.cells) > 1)
        raise NoHeader(_line(text, likeliest), likeliest.cells)
    for line, cells in _rows(text, start):
        names = names or cells
        if len(cells) > len(names):
            raise TableError(
                f"line {line}: {cells[-1][:60]!r} is past the last of {len(names)} columns. "
                f"Put double quotes around a value that contains {start.separator!r}."
            )
        if cells != names:
            yield line, list(zip_longest(names, cells, fillvalue=""))


def _has_text(row: str) -> bool:
    return bool(row.strip(f' "{_SEPARATORS}'))


def _split(row: re.Match[str]) -> list[_Start]:
    """By each separator, the commonest first. Nothing inside a quoted cell separates."""
    masked = _QUOTED.sub(lambda cell: cell[0].strip(' "').translate(_MASK), row[0])
    separators = sorted(_SEPARATORS, key=masked.count, reverse=True)
    return [_Start(row.start(), separator, _trimmed(masked.split(separator))) for separator in separators]


def _header(top: list[list[_Start]], is_header: Callable[[list[str]], bool]) -> _Start | None:
    """The first row that can be one. A lone name is only a title if a wider header follows, with a row to match."""
    lone = None
    for splits, below in pairwise([*top, []]):
        if found := next((split for split in splits if is_header(split.cells)), None):
            is_matched = any(split.separator == found.separator and len(split.cells) > 1 for split in below)
            if len(found.cells) > 1 and (is_matched or not lone):
                return found
            lone = lone or found
    return lone


def _rows(text: str, start: _Start) -> Iterator[tuple[int, list[str]]]:
    lines = io.StringIO(text[start.offset :]).readlines()
    reader = csv.reader(lines, delimiter=start.separator, skipinitialspace=True, strict=True)
    first, done = _line(text, start), 0
    try:
        for row in reader:
            if cells := _trimmed(row):
                yield first + done, cells
            done = reader.line_num
    except csv.Error:
        raise TableError(
            f"line {first + done}: the quotes do not pair up in {lines[done].strip()[:60]!r}. "
            'Put the whole value in double quotes, and write a quote inside it as "".'
        ) from None


def _trimmed(row: list[str]) -> list[str]:
    cells = [cell.strip() for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _line(text: str, start: _Start) -> int:
    return text.count("\n", 0, start.offset) + 1
