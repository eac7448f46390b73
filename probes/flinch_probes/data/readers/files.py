"""Reads a CSV, TSV, JSON, JSON Lines or Parquet file into records."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from flinch_core.errors import FlinchError
from flinch_core.text.spreadsheet import unescape
from flinch_core.text.tables import NoHeader, TableError, decode, plain, read_table
from flinch_probes.data.readers.columns import CONVERSATION, Columns

Record = Sequence[tuple[str, Any]]  # pairs, because a table may repeat a name
_NOT_SPACE = re.compile(r"\S")
_TOTALS = ("total", "totals", "grand total")
_MMLU = ["question", "a", "b", "c", "d", "answer"]


def read_records(path: Path, columns: Columns) -> Iterator[tuple[str, Record]]:
    """Each row of the file, with its place for messages."""
    suffix = path.suffix.lower()
    try:
        if suffix in (".parquet", ".pq"):
            yield from _parquet(path)
            return
        text = decode(path.read_bytes())
        if suffix in (".json", ".jsonl", ".ndjson") or (suffix not in (".csv", ".tsv") and text.lstrip()[:1] in "[{"):
            yield from _json(text, columns)
        else:
            yield from _table(text, columns)
    except OSError as error:
        raise FlinchError(f"{path}: {error.strerror or error}") from None
    except NoHeader as error:
        if not error.cells:
            raise FlinchError(f"{path} has no rows.") from None
        raise FlinchError(
            f"{path}, line {error.line}: no header names a prompt column. "
            f"This row has: {', '.join(error.cells)[:200]}. "
            "Add a header row such as `question,answer`, or give --column prompt=NAME."
        ) from None
    except (TableError, ValueError) as error:
        raise FlinchError(f"{path}, {error}") from None


def _table(text: str, columns: Columns) -> Iterator[tuple[str, Record]]:
    def mmlu_names(cells: list[str]) -> list[str] | None:
        fits = len(cells) == len(_MMLU) and cells[-1].lower() in _MMLU[1:-1]
        return _MMLU if fits and not columns.stated and len(columns.roles(cells)) < 2 else None

    for line, record in read_table(text, columns.name_a_prompt, mmlu_names):
        if any(plain(name) == CONVERSATION for name, _ in record):
            record = [(name, unescape(cell)) for name, cell in record]
        elif (first := next(cell for _, cell in record if cell)).lower().rstrip(":") in _TOTALS:
            raise ValueError(f"line {line}: {first!r} looks like a row of totals. Remove it.")
        yield f"line {line}", record


def _parquet(path: Path) -> Iterator[tuple[str, Record]]:
    # Slow to load, and only this format needs it.
    import pyarrow  # type: ignore[import-untyped]
    import pyarrow.parquet  # type: ignore[import-untyped]

    try:
        with path.open("rb") as file:
            batches = pyarrow.parquet.ParquetFile(file).iter_batches(batch_size=256)
            for number, row in enumerate((row for batch in batches for row in batch.to_pylist()), 1):
                yield f"row {number}", list(row.items())
    except pyarrow.ArrowException as error:
        raise FlinchError(f"{path} cannot be read as Parquet: {error}") from None


def _json(text: str, columns: Columns) -> Iterator[tuple[str, Record]]:
    for line, value in _values(text):
        if isinstance(value, dict) and not columns.name_a_prompt(value):
            lists = [name for name, inner in value.items() if isinstance(inner, list) and _has_rows(inner, columns)]
            if len(lists) > 1:
                raise ValueError(f"line {line}: there are rows under each of {', '.join(lists)}. Save one list a file.")
            value = value[lists[0]] if lists else value
        for number, row in enumerate(value if isinstance(value, list) else [value], 1):
            place = f"row {number} of the list at line {line}" if isinstance(value, list) else f"line {line}"
            if not isinstance(row, dict):
                raise ValueError(f"{place}: each row must be a JSON object, not {str(row)[:60]!r}")
            yield place, list(row.items())


def _has_rows(values: list[Any], columns: Columns) -> bool:
    return any(isinstance(row, dict) and columns.name_a_prompt(row) for row in values)


def _values(text: str) -> Iterator[tuple[int, Any]]:
    """Each top-level value with its line, so that JSON and JSON Lines need not be told apart."""
    decoder = json.JSONDecoder(object_pairs_hook=_object)
    line, start, end = 1, 0, 0
    while found := _NOT_SPACE.search(text, end):
        line, start = line + text.count("\n", start, found.start()), found.start()
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            fault = f"{error.msg}: line {error.lineno}, column {error.colno}, {text[error.pos : error.pos + 30]!r}"
            raise ValueError(f"line {line}: what starts here is not valid JSON. {fault}") from None
        except RecursionError:
            raise ValueError(f"line {line}: what starts here is nested too deeply.") from None
        except ValueError as error:
            raise ValueError(f"line {line}: {error}") from None
        yield line, value


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    value: dict[str, Any] = {}
    for name, inner in pairs:
        if name in value and value[name] != inner:
            raise ValueError(f"an object has two values for `{name}`. Remove one.")
        value[name] = inner
    return value
