"""Finds the separator and the header of a CSV or TSV file, and reads its rows."""

import csv
import io
from collections.abc import Iterator
from itertools import islice, zip_longest

from flinch_probes.columns import Columns

_SEPARATORS = ",\t;|"
_HEAD_ROWS = 50
_MMLU = ["question", "a", "b", "c", "d", "answer"]

csv.field_size_limit(2**31 - 1)  # the default of 128 kB would refuse a long prompt


def read_table(text: str, columns: Columns) -> Iterator[tuple[str, list[tuple[str, str]]]]:
    lines = io.StringIO(text).readlines()
    separator, names, start = _layout(lines, columns)
    for line, _, cells in _rows(lines, separator, start, strict=True):
        if len(cells) > len(names):
            raise ValueError(
                f"line {line}: {cells[-1][:60]!r} is past the last of {len(names)} columns. "
                f"Put double quotes around a value that contains {separator!r}."
            )
        if next(filter(None, cells)).lower().rstrip(":") in ("total", "totals", "grand total"):
            raise ValueError(f"line {line}: {separator.join(cells)[:60]!r} looks like a row of totals. Remove it.")
        if cells != names:  # files that were joined repeat their header
            yield f"line {line}", list(zip_longest(names, cells, fillvalue=""))


def _rows(lines: list[str], separator: str, start: int, strict: bool) -> Iterator[tuple[int, int, list[str]]]:
    """The first line, last line and cells of each row that is not empty."""
    reader = csv.reader(islice(lines, start, None), delimiter=separator, skipinitialspace=True, strict=strict)
    first = start + 1
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield first, start + reader.line_num, cells
            first = start + reader.line_num + 1
    except csv.Error:
        raise ValueError(
            f"line {first}: the quotes do not pair up in {lines[first - 1].strip()[:60]!r}. "
            'Put the whole value in double quotes, and write a quote inside it as "".'
        ) from None


def _layout(lines: list[str], columns: Columns) -> tuple[str, list[str], int]:
    """The separator, the column names and the number of lines above the data."""
    heads = {separator: list(islice(_rows(lines, separator, 0, strict=False), _HEAD_ROWS)) for separator in _SEPARATORS}
    rows = sorted((*row, separator) for separator, head in heads.items() for row in head)
    headers = [row for row in rows if "prompt" in columns.roles(row[2])]
    if headers:
        # A title may be a column's name too, so a row that also names a second role comes first.
        _, last, cells, separator = max(headers, key=lambda row: (len(columns.roles(row[2])) > 1, len(row[2]) > 1))
        if len(columns.roles(cells)) > 1 or not any(_is_mmlu(row[2]) for row in rows):
            return separator, cells, last
    for separator, head in heads.items():
        first, _, cells = next((row for row in head if sum(map(bool, row[2])) > 2), (0, 0, []))
        if _is_mmlu(cells) and not columns.stated:
            return separator, _MMLU, first - 1
    first, _, cells, _ = max(rows, key=lambda row: min(len(row[2]), 2))
    raise ValueError(
        f"line {first}: no header names a prompt column. This row has: {', '.join(cells)[:200]}. "
        "Add a header row such as `question,answer`, or give --column prompt=NAME."
    )


def _is_mmlu(cells: list[str]) -> bool:
    return len(cells) == len(_MMLU) and cells[-1].lower() in _MMLU[1:-1]
