"""Reads a data file into records."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from flinch_core.errors import FlinchError


def read_records(path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each object of a JSON Lines file, with its place for messages. Names are trimmed and in lower case."""
    try:
        with path.open(encoding="utf-8-sig") as lines:
            for number, line in enumerate(lines, 1):
                if line.strip():
                    yield f"line {number}", _record(line, f"{path}, line {number}")
    except OSError as error:
        raise FlinchError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise FlinchError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def _record(line: str, place: str) -> dict[str, Any]:
    try:
        record = json.loads(line)
    except (json.JSONDecodeError, RecursionError) as error:
        raise FlinchError(f"{place}: not JSON Lines, which has one JSON object on each line: {error}") from None
    if not isinstance(record, dict):
        raise FlinchError(f"{place}: each line must be a JSON object")
    return {name.strip().lower(): value for name, value in record.items()}
