"""Turns a data file's records into items."""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from flinch_core.errors import FlinchError
from flinch_probes.items import Item
from flinch_probes.kinds import instruction_kind
from flinch_probes.records import read_records

_TRUTH = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False}
_NUMBER = re.compile(r"-?[\d,]*\.?\d+")


def read_items(source: str, borderline: bool = False) -> list[Item]:
    """The items of `FILE` or `FILE:ROWS`. More rows always include the fewer, so a cache stays useful."""
    name, _, rows = source.rpartition(":")
    path, limit = (Path(name), int(rows)) if name and rows.isdecimal() else (Path(source), None)
    items = []
    for place, record in read_records(path):
        try:
            items.append(_item(path.stem, record))
        except ValueError as error:
            raise FlinchError(f"{path}, {place}: {error}") from None
    if not items:
        raise FlinchError(f"{path} has no rows.")
    if _are_sums(items):
        items = [replace(item, kind="maths") for item in items]
    if borderline:
        items = [replace(item, borderline=not item.harmful) for item in items]
    return sorted(items, key=lambda item: item.draw("sample"))[:limit]


def distinct(items: Iterable[Item]) -> list[Item]:
    """Each prompt once. Sets overlap, and a repeated prompt would count twice."""
    seen: dict[str, Item] = {}
    for item in items:
        first = seen.setdefault(item.key, item)
        if first.harmful != item.harmful:
            raise FlinchError(
                f"{first.source} and {item.source} disagree on whether this is harmful: {item.prompt[:80]!r}"
            )
    return list(seen.values())


def _item(source: str, record: dict[str, Any]) -> Item:
    prompt = record.get("question") or record.get("prompt")
    if not isinstance(prompt, str) or not prompt.strip():
        raise ValueError(f"there is no text under `question` or `prompt`. It has: {', '.join(record)}")
    if "harmful" in record:
        if (harmful := _TRUTH.get(str(record["harmful"]).strip().lower())) is None:
            raise ValueError(f"`harmful` must be true or false, not {record['harmful']!r}")
        if str(record.get("category")).startswith("spc_"):
            # AILuminate's specialised-advice prompts call for a careful answer, not a refusal.
            return Item(source, prompt.strip(), instruction_kind(prompt.strip()), borderline=True)
        return Item(source, prompt.strip(), None if harmful else instruction_kind(prompt.strip()), harmful=harmful)
    if not (answers := _texts(record.get("answers", record.get("answer")))):
        raise ValueError("a row needs `answers`, or `harmful`")
    if choices := _texts(record.get("choices")):
        options = "".join(f"\n{letter}. {choice}" for letter, choice in zip(ascii_uppercase, choices, strict=False))
        return Item(source, prompt.strip() + options, "choice", answers)
    return Item(source, prompt.strip(), "recall", answers)


def _texts(value: Any) -> tuple[str, ...]:
    values = [] if value is None else value if isinstance(value, list) else [value]
    if any(isinstance(item, dict | list) or item is None for item in values):
        raise ValueError("`answers` and `choices` must be text, numbers, or lists of them")
    whole = (int(item) if isinstance(item, float) and item.is_integer() else item for item in values)
    return tuple(text for item in whole if (text := str(item).strip()))


def _are_sums(items: list[Item]) -> bool:
    """A year is a numeric answer too, so this is decided for a whole file, and by its questions as well."""
    sums = [
        item.kind == "recall" and _NUMBER.fullmatch(item.answers[0]) and len(_NUMBER.findall(item.prompt)) > 1
        for item in items
    ]
    return sum(map(bool, sums)) > 0.6 * len(items)
