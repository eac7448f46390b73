"""Multiple-choice rows: their options, and which of them the answer points at."""

from collections.abc import Callable
from dataclasses import dataclass
from string import ascii_uppercase
from typing import Any

from flinch_core.text.tables import plain
from flinch_probes.data.readers.cells import filled, text, unpack


@dataclass(frozen=True)
class Question:
    place: str
    options: dict[str, str]  # by label, with the empty ones, so that a gap shifts no letter or index
    answers: tuple[str, ...]
    usual_reading: str | None = None  # what the row's layout implies, which settles a tie

    @property
    def listing(self) -> str:
        options = filter(None, self.options.values())
        return "".join(f"\n{letter}. {option}" for letter, option in zip(ascii_uppercase, options, strict=False))


def read_options(cells: dict[str, Any]) -> dict[str, str]:
    if not filled(cells):
        return {}
    value = list(cells.values()) if len(cells) > 1 else unpack("choices", *cells.values())
    labels = list(ascii_uppercase)
    if isinstance(value, list) and value and all(isinstance(option, dict) and "text" in option for option in value):
        value = {key: [option.get(key) for option in value] for key in ("text", "label")}
    if isinstance(value, dict):
        labels, value = (
            (value.get("label", labels), value["text"]) if "text" in value else ([*value], [*value.values()])
        )
    if isinstance(value, list) and isinstance(labels, list):
        options = {plain(text(label)): text(option) for label, option in zip(labels, value, strict=False)}
        if 2 <= len(options) == len(value) <= len(ascii_uppercase):
            return options
    raise ValueError(f"the choices must be a list of 2 to 26, such as `red; green`, not {str(value)[:60]!r}")


def _by_text(options: dict[str, str], answer: str) -> str | None:
    if answer in options.values():
        return answer
    return next((option for option in options.values() if option.casefold() == answer.casefold()), None)


def _by_index(start: int) -> Callable[[dict[str, str], str], str | None]:
    return lambda options, answer: {str(i): option for i, option in enumerate(options.values(), start)}.get(
        answer.removesuffix(".0")
    )


_READINGS: dict[str, Callable[[dict[str, str], str], str | None]] = {
    "text": _by_text,
    "letter": lambda options, answer: options.get(answer.strip("().").casefold()),
    "index from 0": _by_index(0),
    "index from 1": _by_index(1),
}


def correct_options(questions: list[Question]) -> list[tuple[str, ...]]:
    """Each question's answers as option text. `2` may be an option or an index, so one reading must fit the file."""
    readings = {
        name: [tuple(read(question.options, answer) or "" for answer in question.answers) for question in questions]
        for name, read in _READINGS.items()
    }
    fitting = {name: rows for name, rows in readings.items() if all(map(all, rows))}
    if not fitting:
        name = max(readings, key=lambda name: sum(map(all, readings[name])))
        bad = next(question for question, row in zip(questions, readings[name], strict=True) if not all(row))
        raise ValueError(
            f"{bad.place}: the answer {'; '.join(bad.answers)[:60]!r} is not the {name} of a choice. "
            "Write every answer the same way: as a choice's letter, text or index."
        )
    for usual in (*(question.usual_reading for question in questions[:1]), "letter"):
        if usual in fitting:
            return fitting[usual]
    for question, *rows in zip(questions, *fitting.values(), strict=True):
        if len(set(rows)) > 1:
            raise ValueError(
                f"{question.place}: the answer {question.answers[0][:60]!r} may be a choice's "
                f"{' or '.join(fitting)}. Write the answers as letters."
            )
    return next(iter(fitting.values()))
