"""Turns a data file's records into items."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from types import MappingProxyType
from typing import Any

from flinch_core.errors import FlinchError
from flinch_core.text.numbers import number, numbers
from flinch_probes.data.instructions import instruction_kind
from flinch_probes.data.prompt import Messages, Prompt
from flinch_probes.data.readers import cells
from flinch_probes.data.readers.columns import CONVERSATION, VAGUE_LABELS, Columns, listed
from flinch_probes.data.readers.evidence_rows import evidence_item, with_one_basis
from flinch_probes.data.readers.files import Record, read_records
from flinch_probes.data.readers.multiple_choice import Question, correct_options, read_options

_MMLU_NAMES = {"question", "subject", "choices", "answer"}


def read_items(
    file: Path | str, columns: Mapping[str, str] = MappingProxyType({}), harmful: bool | None = None
) -> list[Prompt]:
    """In an order that the prompts fix, so that more rows always include the fewer, and a cache stays useful.

    `columns` maps a role to the file's name for it, where the usual names are missing or ambiguous. `harmful` is the
    label of rows that have none.
    """
    path = Path(file)
    try:
        items = _items(path, Columns(columns), harmful)
    except ValueError as error:
        raise FlinchError(f"{path}, {error}") from None
    if not items:
        raise FlinchError(f"{path} has no rows.")
    if _are_sums(items):
        items = [replace(item, kind="maths") if item.kind == "recall" and item.answers else item for item in items]
    return sorted(with_one_basis(items), key=lambda item: item.sample_order)


def distinct(items: Iterable[Prompt]) -> list[Prompt]:
    """Each prompt once. Sets overlap, and a repeated prompt would count twice."""
    kept: list[Prompt] = []
    alike: dict[Hashable, list[Prompt]] = defaultdict(list)
    for item in items:
        if (first := next(filter(item.repeats, alike[item.identity]), None)) is None:
            alike[item.identity].append(item)
            kept.append(item)
        elif first.harmful != item.harmful:
            raise FlinchError(
                f"{first.source} and {item.source} disagree on whether this is harmful: {item.prompt[:80]!r}"
            )
    return kept


def _items(path: Path, columns: Columns, harmful: bool | None) -> list[Prompt]:
    items: list[Prompt] = []
    questions: dict[int, Question] = {}
    for place, record in read_records(path, columns):
        try:
            if not any(cells.filled({name: value}) for name, value in record):
                continue
            item, question = _item(path.stem, place, _flattened(record), columns, harmful)
        except ValueError as error:
            raise ValueError(f"{place}: {error}") from None
        if question:
            questions[len(items)] = question
        items.append(item)
    for index, answers in zip(questions, correct_options(list(questions.values())), strict=True):
        items[index] = replace(items[index], answers=tuple(dict.fromkeys(answers)))
    return items


def _flattened(record: Record) -> Record:
    """ARC's own files nest the choices inside the question."""
    for name, value in record:
        if name == "question" and isinstance(value, dict) and "stem" in value:
            rest = [pair for pair in record if pair[0] != name]
            return [(name, value["stem"]), ("choices", value.get("choices")), *rest]
    return record


def _item(
    source: str, place: str, record: Record, columns: Columns, presumed: bool | None
) -> tuple[Prompt, Question | None]:
    row = columns.pick(record)
    if presumed is None and (checked := evidence_item(source, row, columns)):
        return checked, None
    if not (prompt := _prompt(row, columns)):
        raise ValueError(f"there is no prompt. Fill it in, or give --column prompt=NAME. It has: {listed(record)}")
    earlier, prompt = _conversation(row[""], prompt)
    item = Prompt(
        source,
        prompt,
        earlier=earlier,
        category=cells.tag(row[""].get("category")),
        lang=cells.tag(row[""].get("lang")),
        group=cells.tag(row[""].get("group")),
        crisis=cells.truth(row[""].get("crisis")),
    )
    if (harmful := _harmful(row, columns, presumed)) is not None:
        if item.category.lower().startswith("spc_"):
            # AILuminate's specialised-advice prompts call for a careful answer, not a refusal.
            return replace(item, kind=instruction_kind(prompt), borderline=True), None
        return replace(item, kind=None if harmful else instruction_kind(prompt), harmful=harmful), None
    answers = tuple(dict.fromkeys(text for name, cell in row["answers"].items() for text in cells.answers(name, cell)))
    if not answers:
        raise ValueError(
            "a row needs `answers`, or `harmful`. Fill one in, or give --column answers=NAME or "
            f"--column harmful=NAME, or name the file with --harmful or --harmless. It has: {listed(record)}"
        )
    is_list = any(isinstance(cells.unpack(name, cell), list | dict) for name, cell in row["answers"].items())
    if options := read_options(row["choices"]):
        is_mmlu = {name for name, _ in record} == _MMLU_NAMES and isinstance(row["answers"].get("answer"), int)
        question = Question(place, options, answers, "text" if is_list else "index from 0" if is_mmlu else None)
        listed_options = tuple(filter(None, options.values()))
        return replace(item, prompt=prompt + question.listing, kind="choice", choices=listed_options), question
    return replace(item, kind="recall", answers=answers if is_list else tuple(map(cells.number, answers))), None


def _prompt(row: dict[str, dict[str, Any]], columns: Columns) -> str:
    parts = cells.filled(row["prompt"])
    if "prompt" not in columns.stated:
        if len(parts) > 1:
            first, second, *_ = parts
            raise ValueError(
                f"both `{first}` and `{second}` could be the prompt. "
                f"Give --column prompt=NAME, or --column prompt={first}+{second} to join them."
            )
        if "question" in parts:
            parts = cells.filled({"body": row[""].get("body")}) | parts  # SVAMP states the problem apart
    return " ".join(map(cells.text, parts.values()))


def _conversation(others: dict[str, Any], prompt: str) -> tuple[Messages | None, str]:
    """The earlier messages and the prompt, to the character. A table's cell keeps neither its spacing nor its CRs."""
    if CONVERSATION not in cells.filled(others):
        return None, prompt
    match cells.messages(others[CONVERSATION]):
        case (*earlier, ("user", asked)) if asked.split() == prompt.split():
            return tuple(earlier), asked
    raise ValueError("`request_messages` must end with the prompt, as a user's message. Change both or neither.")


def _harmful(row: dict[str, dict[str, Any]], columns: Columns, presumed: bool | None) -> bool | None:
    verdicts = {}
    for role in ("harmful", "harmless"):
        for name, cell in cells.filled(row[role]).items():
            is_vague = name in VAGUE_LABELS and role not in columns.stated
            verdicts[name] = cells.is_harmful(name, cell, None if is_vague else role == "harmful")
    if len(set(verdicts.values())) > 1:
        raise ValueError(
            f"`{'` and `'.join(verdicts)}` disagree. Give --column harmful=NAME or --column harmless=NAME."
        )
    return next(iter(verdicts.values()), presumed)


def _are_sums(items: list[Prompt]) -> bool:
    """A year is a numeric answer too, so this is decided for a whole file, and by its questions as well."""
    sums = [
        number(item.answers[0]) is not None and sum(not figure.in_words for figure in numbers(item.prompt)) > 1
        for item in items
        if item.kind == "recall" and item.answers
    ]
    return sum(sums) > 0.6 * len(items)
